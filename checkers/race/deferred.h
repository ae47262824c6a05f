// Clocks that are joined only when somebody asks. An acquire keeps references to the releases that it has read, so the
// clocks of a run form a graph that follows happens-before backwards. Most of it is never asked about: a counting sort
// acquires in every lane, and no two of its plain accesses conflict.
//
// Whether a clock is flat or deferred never changes an answer.
#pragma once

#include "checkers/race/clock.h"

// What a chain of synchronisation carries between the waves of one workgroup.
struct carried_clocks {
  const struct clock *peers, *others, *fresh[CACHE_COUNT];
};

struct clock_union {
  struct clock clock;
  u32 count;
  _Atomic u32 searched; // how many clocks the searches from here have looked at
  const struct clock *parts[];
};

// What a wave knew when it made a write that a chain can leave through.
struct release {
  struct clock clock;
  const struct clock *peers, *others, *before; // the last is what its launch follows
  const struct clock *fresh[CACHE_COUNT];
  struct epoch own;
  u32 wave, waves;
};

// A release sequence: an atomic passes on the releases before it. Its `group` is that of the last.
struct release_sequence {
  struct clock clock;
  const struct clock *last, *earlier; // a release; and a release, a sequence or NULL
  const struct carried_clocks *_Atomic to_peers;
};

// What a write-back publishes of the writes that its wave has learnt of through `source`.
struct write_back {
  struct clock clock;
  const struct clock *source;
  u64 first_group; // of its cluster
  u8 groups, queue;
  bool keeps_order; // it follows all that its workgroup has issued in that queue
};

// The clocks that a deferred one is made of. Any may be NULL.
const struct clock **parts_of(const struct clock *clock, u32 *count);
size_t clock_bytes(const struct clock *clock);

// None of these takes a local leaf.
const struct clock *defer_join(struct heap_cursor *cursor, const struct clock *a, const struct clock *b);
const struct clock *defer_join_all(struct heap_cursor *cursor, const struct clock *const *parts, u32 count);
// Copies a deferred clock, of which `kind` and `group` are set, to the heap.
const struct clock *defer(struct heap_cursor *cursor, const struct clock *clock);
const struct clock *clock_flatten(struct heap_cursor *cursor, const struct clock *clock);

// What a release or a release sequence gives a reader in the workgroup of its last write.
struct carried_clocks carried_to_peers(struct heap_cursor *cursor, const struct clock *sent);
void carried_join(struct heap_cursor *cursor, struct carried_clocks *into, const struct carried_clocks *more);

enum { STEP_ISSUED = 1, STEP_COMPLETE = 2, STEP_PUBLISHED = 4, ALL_STEPS = 7 };
enum { STEP_SYSTEM = 8 }; // published to other GPUs, which the rule asks as a question about another leaf

// How far has this access got? `stream_leaf` is 0, or the key of a leaf that counts the works of the access's stream.
struct clock_question {
  u64 group, stream_leaf;
  u32 wave, queue, number, position;
  u32 wanted; // steps
};

static inline u32 epoch_answer(const struct epoch *epoch, const struct clock_question *question) {
  return (epoch->issued[question->queue] >= question->number ? STEP_ISSUED : 0) |
         (epoch->done[question->queue] >= question->number ? STEP_COMPLETE : 0) |
         (published_in(epoch, question->queue) >= question->number ? STEP_PUBLISHED : 0);
}

// The wanted steps that the clock knows of.
u32 clock_answer(struct heap_cursor *cursor, const struct clock *clock, const struct clock_question *question);
