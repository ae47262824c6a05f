// Counted references to a program's own resources, which graphs can hold.
#include "tools/hip/graph.h"
#include "tools/hip/streams.h"

enum { NO_DESTRUCTOR_SYNC = 1, MOVES = 1, MOST_REFERENCES = 1 << 20 };

struct user_object {
  struct host_call destructor;
  u64 references;
  void *handle;
};

static struct user_object *find_object(const void *handle) { return map_get(&runtime.user_objects, (uintptr_t)handle); }

static hip_status create(void **handle, struct host_call destructor, u32 references, u32 flags) {
  if (!handle || !destructor.function || !references || flags != NO_DESTRUCTOR_SYNC) return hipErrorInvalidValue;
  struct user_object *object = NEW(struct user_object);
  *object = (struct user_object){destructor, references, new_handle(&runtime.user_objects, object)};
  return ANSWER(handle, object->handle);
}

hip_status count_references(const void *handle, u32 count, bool adds) {
  struct user_object *object = find_object(handle);
  if (!handle || !count) return hipErrorInvalidValue;
  if (!object || (!adds && count > object->references)) return hipSuccess; // as AMD's runtime answers
  object->references = adds ? object->references + count : object->references - count;
  if (object->references) return hipSuccess;
  map_remove(&runtime.user_objects, (uintptr_t)handle);
  object->destructor.function(object->destructor.data); // it may not call HIP, so the lock can stay
  free(object);
  return hipSuccess;
}

static hip_status give_to_graph(struct graph *graph, struct user_object *object, u32 count, u32 flags) {
  if (!graph || !object || !count || flags > MOVES) return hipErrorInvalidValue;
  if (count > MOST_REFERENCES) return hipErrorOutOfMemory;
  if (flags != MOVES) object->references += count;
  for (u32 i = 0; i < count; i++) VEC_PUSH(&graph->objects, object->handle);
  return hipSuccess;
}

static hip_status take_from_graph(struct graph *graph, void *handle, u32 count) {
  if (!graph || !handle || !count) return hipErrorInvalidValue;
  size_t kept = 0;
  VEC_EACH (held, &graph->objects)
    if (*held == handle && count) count--, count_references(handle, 1, false);
    else graph->objects.items[kept++] = *held;
  graph->objects.count = kept;
  return hipSuccess;
}

HIP_CALL(hipUserObjectCreate, (void **object, void *data, void (*destroy)(void *), u32 references, u32 flags),
         create(object, (struct host_call){destroy, data}, references, flags))
HIP_CALL(hipUserObjectRetain, (void *object, u32 count), count_references(object, count, true))
HIP_CALL(hipUserObjectRelease, (void *object, u32 count), count_references(object, count, false))
HIP_CALL(hipGraphRetainUserObject, (void *graph, void *object, u32 count, u32 flags),
         give_to_graph(find_graph(graph), find_object(object), count, flags))
HIP_CALL(hipGraphReleaseUserObject, (void *graph, void *object, u32 count),
         take_from_graph(find_graph(graph), object, count))
