// What one wave knows of others. An access is named by its wave, its queue and its number in that queue, and it is
// promoted in steps: issued, complete, published to the device. A frontier counts a wave's accesses at each step.
//
// A clock is a trie over workgroups' serial numbers whose leaves hold a frontier per wave. Joining two shares all
// that they have in common, so a million workgroups that pass one on cost a path each.
#pragma once

#include "checkers/race/heap.h"
#include "isa/wave.h"

#include <stdatomic.h>

// The queues use six lanes of each vector. The other four lanes count what is published; see published_in.
struct frontier {
  u32x8_unaligned issued, done;
  const struct insn *left_at; // where the newest chain left the wave
};

enum { CLOCK_DIGIT = 3, CLOCK_FAN = 1 << CLOCK_DIGIT };

struct clock {
  // The last clock that was found to add nothing to this one. Without it, two chains that each know something of every
  // workgroup (a ticket counter and a scan's flags) would be compared from end to end at each join.
  const struct clock *_Atomic holds;
  u64 group; // a leaf's, or any under a node
  u8 shift;  // it covers 2^shift workgroups; 0 for a leaf
  u8 waves;
  bool is_local; // a leaf that its workgroup will overwrite; clock_keep gives one that lasts
};

struct clock_leaf {
  struct clock clock;
  struct frontier frontiers[];
};

struct clock_node {
  struct clock clock;
  const struct clock *children[CLOCK_FAN];
};

static inline struct frontier *frontiers_of(const struct clock *leaf) { return ((struct clock_leaf *)leaf)->frontiers; }
static inline size_t leaf_bytes(u32 waves) { return sizeof(struct clock_leaf) + waves * sizeof(struct frontier); }
static inline size_t clock_bytes(const struct clock *clock) {
  return clock->shift ? sizeof(struct clock_node) : leaf_bytes(clock->waves);
}

// For the queues that can hold a write to global memory.
static inline u32 published_in(const struct frontier *frontier, u32 queue) {
  return (queue < QUEUE_ASYNC ? frontier->issued : frontier->done)[QUEUE_COUNT + queue % 2];
}
void frontier_publish(struct frontier *frontier, u32 queue, u32 count);
void frontier_join(struct frontier *into, const struct frontier *other);

// NULL is the empty clock.
const struct clock *clock_join(struct cursor *cursor, const struct clock *a, const struct clock *b);
const struct clock *clock_leaf_of(const struct clock *clock, u64 group);
const struct clock *clock_keep(struct cursor *cursor, const struct clock *leaf);
// A copy of a leaf, or an empty one for NULL, that the caller may change until it is shared.
struct clock *clock_edit_leaf(struct cursor *cursor, const struct clock *leaf, u64 group, u32 waves);
