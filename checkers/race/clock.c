// Joins and looks up the clocks that clock.h describes.
#include "checkers/race/clock.h"

void frontier_publish(struct frontier *frontier, u32 queue, u32 count) {
  u32 lane = QUEUE_COUNT + queue % 2;
  if (queue < QUEUE_ASYNC) frontier->issued[lane] = MAX(frontier->issued[lane], count);
  else frontier->done[lane] = MAX(frontier->done[lane], count);
}

static bool exceeds(u32x8 a, u32x8 b, u32 lanes) { return bits_from_chunk((u32x8)(a > b)) & low_bits(lanes); }

// The later place, or of two at one time the same whichever comes first.
static bool left_later(const struct frontier *a, const struct frontier *b) {
  if (!a->left_at || !b->left_at) return a->left_at;
  if (exceeds(a->issued, b->issued, QUEUE_COUNT)) return true;
  return !exceeds(b->issued, a->issued, QUEUE_COUNT) && a->left_at->address > b->left_at->address;
}

void frontier_join(struct frontier *into, const struct frontier *other) {
  if (left_later(other, into)) into->left_at = other->left_at;
  into->issued = chunk_max(into->issued, other->issued);
  into->done = chunk_max(into->done, other->done);
}

static bool leaf_holds(const struct clock *leaf, const struct clock *other) {
  const struct frontier *ours = frontiers_of(leaf), *theirs = frontiers_of(other);
  for (u32 wave = 0; wave < leaf->waves; wave++, ours++, theirs++)
    if (exceeds(theirs->issued, ours->issued, CHUNK_LANES) || exceeds(theirs->done, ours->done, CHUNK_LANES) ||
        left_later(theirs, ours))
      return false;
  return true;
}

struct clock *clock_edit_leaf(struct cursor *cursor, const struct clock *leaf, u64 group, u32 waves) {
  struct clock *copy = heap_take(cursor, leaf_bytes(waves));
  *copy = (struct clock){.group = group, .waves = (u8)waves};
  if (leaf) memcpy(frontiers_of(copy), frontiers_of(leaf), waves * sizeof(struct frontier));
  else memset(frontiers_of(copy), 0, waves * sizeof(struct frontier));
  return copy;
}

const struct clock *clock_keep(struct cursor *cursor, const struct clock *leaf) {
  return leaf && leaf->is_local ? clock_edit_leaf(cursor, leaf, leaf->group, leaf->waves) : leaf;
}

static const struct clock *holding(const struct clock *greater, const struct clock *lesser) {
  if (!greater->is_local && !lesser->is_local)
    atomic_store_explicit(&((struct clock *)greater)->holds, lesser, memory_order_relaxed);
  return greater;
}

static const struct clock *join_leaves(struct cursor *cursor, const struct clock *a, const struct clock *b) {
  if (leaf_holds(a, b)) return holding(a, b);
  if (leaf_holds(b, a)) return holding(b, a);
  struct clock *both = clock_edit_leaf(cursor, a, a->group, a->waves);
  for (u32 wave = 0; wave < a->waves; wave++) frontier_join(&frontiers_of(both)[wave], &frontiers_of(b)[wave]);
  return both;
}

static u32 digit_of(u64 group, u32 shift) { return group >> (shift - CLOCK_DIGIT) & (CLOCK_FAN - 1); }

// The child of a node at `shift` that `clock`, which is at that level or below, stands for.
static const struct clock *child_at(const struct clock *clock, u32 shift, u32 digit) {
  if (clock->shift == shift) return ((const struct clock_node *)clock)->children[digit];
  return digit_of(clock->group, shift) == digit ? clock : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a serial number has digits
const struct clock *clock_join(struct cursor *cursor, const struct clock *a, const struct clock *b) {
  if (!a || !b || a == b) return a ? a : b;
  // Of two that are equal, everyone keeps the same one, so that the next join finds them shared.
  if ((uintptr_t)b < (uintptr_t)a) {
    const struct clock *higher = a;
    a = b;
    b = higher;
  }
  if (atomic_load_explicit(&a->holds, memory_order_relaxed) == b) return a;
  if (atomic_load_explicit(&b->holds, memory_order_relaxed) == a) return b;
  u32 shift = MAX(a->shift, b->shift);
  while ((a->group ^ b->group) >> shift) shift += CLOCK_DIGIT;
  if (!shift) return join_leaves(cursor, a, b);
  struct clock_node node = {.clock = {.group = a->group, .shift = (u8)shift}};
  bool is_a = a->shift == shift, is_b = b->shift == shift;
  for (u32 digit = 0; digit < CLOCK_FAN; digit++) {
    const struct clock *of_a = child_at(a, shift, digit), *of_b = child_at(b, shift, digit);
    node.children[digit] = !of_a || of_a == of_b ? of_b : of_b ? clock_join(cursor, of_a, of_b) : of_a;
    is_a &= node.children[digit] == of_a;
    is_b &= node.children[digit] == of_b;
  }
  return is_a ? holding(a, b) : is_b ? holding(b, a) : heap_copy(cursor, &node, sizeof node);
}

const struct clock *clock_leaf_of(const struct clock *clock, u64 group) {
  while (clock && clock->shift) clock = child_at(clock, clock->shift, digit_of(group, clock->shift));
  return clock && clock->group == group ? clock : NULL;
}
