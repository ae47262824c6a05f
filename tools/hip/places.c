// Call stacks. Unwinding takes as long as a tiny launch, so a thread remembers its stacks with the slot of each return
// address, and a stack is the same again if those slots still hold the same.
#include "tools/hip/places.h"

#include "support/hash.h"
#include "tools/hip/host_lines.h"
#include "tools/hip/runtime.h"

#include <unwind.h>

enum { MOST_FRAMES = 16, REMEMBERED = 16 };

struct known_place {
  struct host_place place; // of a stack, empty until a finding needs it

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

static VEC(struct known_place) places;
static struct map origins; // by hash
static struct arena arena;

static const struct layout label_layout =
    LAYOUT(argument_label, FIELD(argument_label, argument_name), FIELD(argument_label, tensor));
static const struct layout place_layout =
    LAYOUT(host_place, NESTED(host_place, host, FIELD_LIST, frame_layout), FIELD(host_place, configuration),
           NESTED(host_place, arguments, FIELD_LIST, label_layout));

static struct known_place *place_with_hash(u64 hash, u64 *origin) {
  *origin = (uintptr_t)map_get(&origins, hash);
  if (*origin) return NULL;
  VEC_PUSH(&places, (struct known_place){0});
  map_put(&origins, hash, (void *)(*origin = places.count));
  return &places.items[places.count - 1];
}

u64 place_of_stack(void *const *addresses, u32 count) {
  u64 origin;
  count = MIN(count, MOST_FRAMES);
  struct known_place *place = place_with_hash(fnv1a((const void *)addresses, count * sizeof *addresses), &origin);
  if (place) memcpy((void *)place->addresses, (const void *)addresses, (place->count = count) * sizeof *addresses);
  return origin;
}

u64 place_described(const char *description) {
  u64 origin;
  struct known_place *place = place_with_hash(fnv1a(description, strlen(description)), &origin);
  if (!place) return origin;
  json_t *object = json_loads(description, 0, NULL);
  if (!layout_from_json(&place->place, &arena, &place_layout, object, &(struct error){0}))
    place->place = (struct host_place){0};
  json_decref(object);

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

const struct host_place *place_at(u64 origin) {
  struct known_place *known = &places.items[origin - 1];
  if (!known->place.host.items) known->place.host = host_frames(&arena, known->addresses, known->count);
  return &known->place;
}
