// Joins and looks up flat clocks.
#include "checkers/race/clock.h"

void epoch_write_back(struct epoch *epoch, u32 queue) {
  if (queue < QUEUE_COUNT) epoch->done[queue] = epoch->issued[queue];
  for (u32 i = 0; i < 2; i++) {
    epoch->issued[QUEUE_COUNT + i] = MAX(epoch->issued[QUEUE_COUNT + i], epoch->done[QUEUE_LOAD + i]);
    epoch->done[QUEUE_COUNT + i] = MAX(epoch->done[QUEUE_COUNT + i], epoch->done[QUEUE_ASYNC + i]);
  }
}

static bool exceeds(u32x8 a, u32x8 b, u32 lanes) { return bits_from_chunk((u32x8)(a > b)) & low_bits(lanes); }

// The later place, or of two at one time the same whichever comes first.
static bool left_later(const struct epoch *a, const struct epoch *b) {
  if (!a->left_at || !b->left_at) return a->left_at;
  if (exceeds(a->issued, b->issued, QUEUE_COUNT)) return true;
  return !exceeds(b->issued, a->issued, QUEUE_COUNT) && a->left_at->address > b->left_at->address;
}

void epoch_join(struct epoch *into, const struct epoch *other) {
  if (left_later(other, into)) into->left_at = other->left_at;
  into->issued = chunk_max(into->issued, other->issued);
  into->done = chunk_max(into->done, other->done);
}

static bool leaf_holds(const struct clock *leaf, const struct clock *other) {
  const struct epoch *ours = epochs_of(leaf), *theirs = epochs_of(other);
  for (u32 wave = 0; wave < leaf->size; wave++, ours++, theirs++)
    if (exceeds(theirs->issued, ours->issued, CHUNK_LANES) || exceeds(theirs->done, ours->done, CHUNK_LANES) ||
        left_later(theirs, ours))
      return false;
  return true;
}

struct clock *clock_edit_leaf(struct heap_cursor *cursor, const struct clock *leaf, u64 group, u32 waves) {
  struct clock *copy = heap_take(cursor, leaf_bytes(waves));
  *copy = (struct clock){.group = group, .size = waves};
  if (leaf) memcpy(epochs_of(copy), epochs_of(leaf), waves * sizeof(struct epoch));
  else memset(epochs_of(copy), 0, waves * sizeof(struct epoch));
  return copy;
}

const struct clock *clock_keep(struct heap_cursor *cursor, const struct clock *leaf) {
  return leaf && leaf->is_local ? clock_edit_leaf(cursor, leaf, leaf->group, leaf->size) : leaf;
}

static const struct clock *holding(const struct clock *greater, const struct clock *lesser) {
  if (!greater->is_local && !lesser->is_local)
    atomic_store_explicit(&((struct clock *)greater)->memo, lesser, memory_order_relaxed);
  return greater;
}

static const struct clock *join_leaves(struct heap_cursor *cursor, const struct clock *a, const struct clock *b) {
  if (leaf_holds(a, b)) return holding(a, b);
  if (leaf_holds(b, a)) return holding(b, a);
  struct clock *both = clock_edit_leaf(cursor, a, a->group, a->size);
  for (u32 wave = 0; wave < a->size; wave++) epoch_join(&epochs_of(both)[wave], &epochs_of(b)[wave]);
  return both;
}

static u32 shift_of(const struct clock *clock) { return clock->kind == CLOCK_NODE ? clock->size : 0; }
static u32 digit_of(u64 group, u32 shift) { return group >> (shift - CLOCK_DIGIT) & (CLOCK_FAN - 1); }

// The child of a node at `shift` that `clock`, which is at that level or below, stands for.
static const struct clock *child_at(const struct clock *clock, u32 shift, u32 digit) {
  if (shift_of(clock) == shift) return ((const struct clock_node *)clock)->children[digit];
  return digit_of(clock->group, shift) == digit ? clock : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a serial number has digits
const struct clock *clock_join(struct heap_cursor *cursor, const struct clock *a, const struct clock *b) {
  if (!a || !b || a == b) return a ? a : b;
  // Of two that are equal, everyone keeps the same one, so that the next join finds them shared.
  if ((uintptr_t)b < (uintptr_t)a) {
    const struct clock *higher = a;
    a = b;
    b = higher;
  }
  if (atomic_load_explicit(&a->memo, memory_order_relaxed) == b) return a;
  if (atomic_load_explicit(&b->memo, memory_order_relaxed) == a) return b;
  u32 shift = MAX(shift_of(a), shift_of(b));
  while (((u64)a->group ^ (u64)b->group) >> shift) shift += CLOCK_DIGIT;
  if (!shift) return join_leaves(cursor, a, b);
  struct clock_node node = {.clock = {.group = a->group, .kind = CLOCK_NODE, .size = shift}};
  bool is_a = shift_of(a) == shift, is_b = shift_of(b) == shift;
  for (u32 digit = 0; digit < CLOCK_FAN; digit++) {
    const struct clock *of_a = child_at(a, shift, digit), *of_b = child_at(b, shift, digit);
    node.children[digit] = !of_a || of_a == of_b ? of_b : of_b ? clock_join(cursor, of_a, of_b) : of_a;
    is_a &= node.children[digit] == of_a;
    is_b &= node.children[digit] == of_b;
  }
  return is_a ? holding(a, b) : is_b ? holding(b, a) : heap_copy(cursor, &node, sizeof node);
}

const struct clock *clock_leaf_of(const struct clock *clock, u64 group) {
  while (clock && shift_of(clock)) clock = child_at(clock, shift_of(clock), digit_of(group, shift_of(clock)));
  return clock && clock->group == group ? clock : NULL;
}
