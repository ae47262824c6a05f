// Call stacks. Unwinding takes as long as a tiny launch, so a thread remembers its stacks with the slot of each return
// address, and a stack is the same again if those slots still hold the same.
#include "tools/hip/places.h"

#include "support/hash.h"
#include "tools/hip/host_lines.h"
#include "tools/hip/runtime.h"

#include <unwind.h>

enum { MOST_FRAMES = 16, REMEMBERED = 16 };

struct host_place {
  json_t *description; // of a stack, NULL until a finding needs it
  u32 count;
  void *addresses[MOST_FRAMES];
};

struct unwound_stack {
  const void *frame; // of place_of_call
  u32 count;
  void *addresses[MOST_FRAMES];
  void *const *slots[MOST_FRAMES];
  u64 origin;
};

static VEC(struct host_place) places;
static struct map origins; // by hash

static struct host_place *place_with_hash(u64 hash, u64 *origin) {
  *origin = (uintptr_t)map_get(&origins, hash);
  if (*origin) return NULL;
  VEC_PUSH(&places, (struct host_place){0});
  map_put(&origins, hash, (void *)(*origin = places.count));
  return &places.items[places.count - 1];
}

u64 place_of_stack(void *const *addresses, u32 count) {
  u64 origin;
  count = MIN(count, MOST_FRAMES);
  struct host_place *place = place_with_hash(fnv1a((const void *)addresses, count * sizeof *addresses), &origin);
  if (place) memcpy((void *)place->addresses, (const void *)addresses, (place->count = count) * sizeof *addresses);
  return origin;
}

u64 place_described(const char *description) {
  u64 origin;
  struct host_place *place = place_with_hash(fnv1a(description, strlen(description)), &origin);
  if (place) place->description = json_loads(description, 0, NULL) ?: json_object();
  return origin;
}

// A frame's CFA is its stack pointer at its call, which has pushed the return address just below.
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
  struct unwound_stack *stack = data;
  void *const *slot = (void *const *)_Unwind_GetCFA(context) - 1;
  void *address = (void *)_Unwind_GetIP(context);
  if (!address || (const void *)slot < stack->frame) return _URC_NO_REASON;
  stack->slots[stack->count] = slot;
  stack->addresses[stack->count++] = address;
  return stack->count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

__attribute__((no_sanitize("address"))) static bool is_current(const struct unwound_stack *stack) {
  for (u32 i = 0; i < stack->count; i++)
    if (*stack->slots[i] != stack->addresses[i]) return false;
  return stack->count;
}

NOINLINE u64 place_of_call(void) {
  static _Thread_local struct unwound_stack stacks[REMEMBERED];
  static _Thread_local u32 oldest;
  if (caller.origin) return caller.origin;
  const void *frame = __builtin_frame_address(0);
  for (const struct unwound_stack *stack = stacks; stack < stacks + REMEMBERED; stack++)
    if (stack->frame == frame && is_current(stack)) return stack->origin;
  struct unwound_stack *stack = &stacks[oldest++ % REMEMBERED];
  *stack = (struct unwound_stack){.frame = frame};
  _Unwind_Backtrace(add_frame, stack);
  return stack->origin = place_of_stack(stack->addresses, stack->count);
}

// Takes the origin out of `object`.
static json_t *description_at(json_t *object, const char *key) {
  u64 origin = (u64)number_at(object, key);
  if (!origin) return NULL;
  json_object_del(object, key);
  struct host_place *place = &places.items[origin - 1];
  if (!place->description) place->description = json_pack("{so}", "host", host_frames(place->addresses, place->count));
  return place->description;
}

static void resolve_site(json_t *site) {
  json_t *description = description_at(site, "origin");
  if (!description) return;
  json_object_update(site, description);
  json_object_del(site, "arguments");
  if (json_object_get(site, "argument"))
    json_object_update(site,
                       json_array_get(json_object_get(description, "arguments"), (size_t)number_at(site, "argument")));
}

void places_resolve(json_t *findings) {
  static const char *const keys[] = {"allocated_at", "freed_at"};
  JSON_EACH (finding, findings) {
    JSON_EACH (site, json_object_get(finding, "sites")) resolve_site(site);
    JSON_EACH (site, json_object_get(finding, "chain")) {
      json_object_del(site, "origin");
      json_object_del(site, "stream");
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
      json_t *stack = json_object_get(description_at(finding, keys[i]), "host");
      if (json_array_size(stack)) json_object_set(finding, keys[i], stack);
    }
  }
}
