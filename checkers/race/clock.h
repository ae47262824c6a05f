// Vector clocks: what one wave knows of others. An access is named by its wave, its queue and its number in that
// queue, and goes through three steps: issued, complete, published to the device. A wave's epoch counts its accesses at
// each step.
//
// A flat clock is a trie over workgroups' serial numbers whose leaves hold an epoch per wave. Joining two shares all
// that they have in common, so a million workgroups that pass one on cost a path each. deferred.h has the other kinds.
#pragma once

#include "checkers/race/heap.h"
#include "isa/wave.h"

#include <stdatomic.h>

// The queues use six lanes of each vector. The other four lanes count what is published; see published_in.
struct epoch {
  u32x8_unaligned issued, done;
  const struct insn *left_at; // where the newest chain left the wave
};

enum { CLOCK_DIGIT = 3, CLOCK_FAN = 1 << CLOCK_DIGIT };
enum clock_kind { CLOCK_LEAF, CLOCK_NODE, CLOCK_JOIN, CLOCK_RELEASE, CLOCK_SEQUENCE, CLOCK_WRITE_BACK };

struct clock {
  // Of a flat clock: the last that was found to add nothing to it. Without that, two chains that each know something of
  // every workgroup would be compared from end to end at each join. Of a deferred one: its flat form, once known.
  const struct clock *_Atomic memo;
  u64 group : 48;   // a leaf's or a release's; or any under a node
  u64 kind : 7;     // enum clock_kind
  u64 is_local : 1; // a leaf that its workgroup will overwrite; clock_keep gives one that lasts
  u64 size : 8;     // a leaf's waves; log2 of the workgroups that a node covers; a deferred clock's depth
};
struct clock_leaf {
  struct clock clock;
  struct epoch epochs[];
};
struct clock_node {
  struct clock clock;
  const struct clock *children[CLOCK_FAN];
};

static inline bool is_flat(const struct clock *clock) { return !clock || clock->kind <= CLOCK_NODE; }
static inline struct epoch *epochs_of(const struct clock *leaf) { return ((struct clock_leaf *)leaf)->epochs; }
static inline size_t leaf_bytes(u32 waves) { return sizeof(struct clock_leaf) + waves * sizeof(struct epoch); }

// For the queues that can hold a write to global memory. In CU mode, where nothing needs a write-back, it counts the
// accesses that have left their wave; see `struct progress`.
static inline u32 published_in(const struct epoch *epoch, u32 queue) {
  return (queue < QUEUE_ASYNC ? epoch->issued : epoch->done)[QUEUE_COUNT + queue % 2];
}
void epoch_join(struct epoch *into, const struct epoch *other);
// A write-back publishes the writes that have completed, and those that are ahead of it in `queue`, if that is one.
void epoch_write_back(struct epoch *epoch, u32 queue);

// These take flat clocks. NULL is the empty one.
const struct clock *clock_join(struct heap_cursor *cursor, const struct clock *a, const struct clock *b);
const struct clock *clock_leaf_of(const struct clock *clock, u64 group);
const struct clock *clock_keep(struct heap_cursor *cursor, const struct clock *leaf);
// A copy of a leaf, or an empty one for NULL, that the caller may change until it is shared.
struct clock *clock_edit_leaf(struct heap_cursor *cursor, const struct clock *leaf, u64 group, u32 waves);
