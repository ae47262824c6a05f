// The race rule: whether one access is ordered after an earlier one to the same byte, and if not, which leg fails.
// docs/races.md states it in words.
#pragma once

#include "checkers/checker.h"
#include "checkers/race/clock.h"

enum trait {
  TRAIT_SCOPE = 7, // enum scope: how far the access is marked as coherent
  TRAIT_WRITES = 1 << 3,
  TRAIT_READS = 1 << 4,
  TRAIT_POLL = 1 << 5,
  TRAIT_FLAG = 1 << 6,           // an LDS load or swap that only feeds a branch
  TRAIT_SCALAR = 1 << 7,         // it goes through the scalar cache
  TRAIT_ASYNC = 1 << 8,          // part of a copy that runs beside its wave
  TRAIT_THROUGH = 1 << 9,        // a write that is published as soon as it is complete
  TRAIT_MAY_BE_ATOMIC = 1 << 10, // a store that is encoded like an atomic one of any scope
  TRAIT_MAY_SET_FLAG = 1 << 11,  // one that is encoded like an atomic one of workgroup scope
  TRAIT_SPREAD = 1 << 12,        // a flag whose lanes read different addresses, as they do of a tile
  TRAIT_ATOMIC = TRAIT_WRITES | TRAIT_READS,
};

enum fate {
  UNSEEN,
  CONTINUED, // an atomic that the next has built on
  OBSERVED,  // a synchronising read has got its value, or one that was built on it, so it has completed
};

// One instruction's access by one wave.
struct record {
  const struct insn *insn; // NULL for a copy or a fill
  u64 group : 48;
  u8 wave, bytes; // per lane
  u32 number;     // in its queue, from 1
  u16 traits;
  u8 queue;
  u8 fate; // of a write
};

// What a wave has learnt through chains of synchronisation. Its own workgroup is kept apart, for speed.
struct knowledge {
  const struct clock *peers, *others;
  // As of the last invalidation of each cache. Peers' writes cannot be stale in the far one.
  const struct clock *fresh_peers[CACHE_COUNT], *fresh_others[CACHE_COUNT];
  const struct insn *met_peers_at, *met_others_at; // where the newest chain entered the wave
};

// What is the same for all of a work's accesses to one space.
struct setting {
  const struct work *work;
  const struct memory_rules *rules;
  enum space space;
  bool is_isolated; // nothing can order two of its workgroups
  bool has_atomics; // that a store might not race with
  bool same_value_races;
};

// An access that is being judged.
struct visit {
  struct record record;
  const struct setting *setting;
  const struct knowledge *known;
  const struct release *release; // for a write that a chain could leave through
  u64 round, sequence;           // of its moment
  u32 done[QUEUE_COUNT];         // what its own wave has waited for
  const struct entry *alone;     // of a store that is scattered over shards: its entry for the lists that it starts
  bool is_muted;                 // nothing is reported about it
};

enum cause {
  ORDERED,
  COHERENT, // not ordered, and no race
  NO_SYNC,
  IN_FLIGHT,
  NOT_WRITTEN_BACK,
  NOT_INVALIDATED,
  NARROW_SCOPE,
  STALE_POLL,
  UNMARKED_FLAG,
};

u16 traits_of(const struct access *access, const struct memory_rules *rules);

static inline enum scope scope_of(const struct record *record) { return record->traits & TRAIT_SCOPE; }
static inline bool is_atomic(const struct record *record) { return (record->traits & TRAIT_ATOMIC) == TRAIT_ATOMIC; }
static inline bool same_wave(const struct record *a, const struct record *b) {
  return a->group == b->group && a->wave == b->wave;
}

enum scope scope_between(const struct visit *visit, const struct record *earlier);
// What the visit's wave knows of the earlier access's, or NULL.
const struct frontier *frontier_of(const struct visit *visit, const struct record *earlier);
// For two accesses, at least one of them a write, whose works do not order them.
enum cause judge(const struct visit *visit, const struct record *earlier);
// Whoever is ordered after the visit is ordered after the earlier access too.
bool covers(const struct visit *visit, const struct record *earlier);
// The first cache on the visit's path that may hold a line older than the write, or CACHE_COUNT.
enum cache stale_cache(const struct visit *visit, const struct record *write);
