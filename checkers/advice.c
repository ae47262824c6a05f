// The table of mends, by language.
#include "checkers/advice.h"

static const struct {
  const char *hip, *triton, *assembly;
} mends[] = {
    [ADVISE_BARRIER] = {"put a workgroup barrier between them", "put tl.debug_barrier() between them",
                        "put a workgroup barrier between them, after a wait for the first"},
    [ADVISE_HAND_OVER] =
        {"make both atomic, split the kernel in two, or hand over through a flag: __threadfence() and an "
         "atomic store after the first, an atomic load and __threadfence() before the second",
         "give each program elements of its own, use a tl.atomic_ operation, or split the kernel in two",
         "make both atomic, split the kernel in two, or hand over through a flag with a release and an acquire"},
    [ADVISE_STREAM_ORDER] =
        {"use one stream, or record an event after the first and wait for it with hipStreamWaitEvent",
         "use one stream, or let the second wait for the first with wait_stream or wait_event", NULL},
    [ADVISE_ATOMIC_UPDATE] = {"update it in one step, with atomicAdd or its kin",
                              "update it in one step, with tl.atomic_add or its kin",
                              "update it with one atomic instruction"},
    [ADVISE_ONE_WRITER] = {"let one lane store, give each lane a place of its own, or use an atomic",
                           "mask the store so that each address has one element, or use a tl.atomic_ operation", NULL},
    [ADVISE_SCALAR_INVALIDATE] =
        {"put s_dcache_inv after the synchronising read; in HIP, do not read this through a const "
         "__restrict__ pointer",
         "put s_dcache_inv after the synchronising read; in Triton, load it with volatile=True",
         "put s_dcache_inv after the synchronising read"},
    [ADVISE_FILL_BUFFER] = {"fill the buffer first, as with hipMemset, or read only the part that has been written",
                            "make the tensor with zeros and not empty, or mask the part that has not been written",
                            "fill the buffer first, or read only the part that has been written"},
    [ADVISE_DEVICE_SCOPE] = {"; in HIP, use __HIP_MEMORY_SCOPE_AGENT", "; in Triton, pass scope=\"gpu\"", ""},
    [ADVISE_SYSTEM_SCOPE] = {"; in HIP, use __HIP_MEMORY_SCOPE_SYSTEM", "; in Triton, pass scope=\"sys\"", ""},
    [ADVISE_ATOMIC_POLL] = {"; in HIP, use __hip_atomic_load with __HIP_MEMORY_SCOPE_AGENT",
                            "; in Triton, poll with tl.atomic_add(pointer, 0)", ""},
};

const char *advice(const struct program *program, enum advice advice) {
  enum language language = program ? program->object->language : LANGUAGE_C;
  const char *own = language == LANGUAGE_TRITON     ? mends[advice].triton
                    : language == LANGUAGE_ASSEMBLY ? mends[advice].assembly
                                                    : NULL;
  return own ?: mends[advice].hip;
}

const char *fence_advice(const struct program *program, struct arena *arena, bool releases, enum scope scope) {
  static const char *const names[] = {
      [SCOPE_GROUP] = "workgroup", [SCOPE_CLUSTER] = "cluster", [SCOPE_DEVICE] = "agent", [SCOPE_SYSTEM] = ""};
  if (program->object->language == LANGUAGE_ASSEMBLY) return "";
  if (program->object->language == LANGUAGE_TRITON)
    return scope == SCOPE_GROUP
               ? "; in Triton, tl.debug_barrier()"
               : arena_format(arena, "; in Triton, give the flag's atomic sem=\"%s\"%s, with tl.debug_barrier() %s it",
                              releases ? "release" : "acquire", scope == SCOPE_SYSTEM ? " and scope=\"sys\"" : "",
                              releases ? "before" : "after");
  return arena_format(arena, "; in HIP, __builtin_amdgcn_fence(__ATOMIC_%s, \"%s\") or %s",
                      releases ? "RELEASE" : "ACQUIRE", names[scope],
                      scope == SCOPE_GROUP    ? "__syncthreads()"
                      : scope == SCOPE_SYSTEM ? "__threadfence_system()"
                                              : "__threadfence()");
}
