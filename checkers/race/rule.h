// The race rule: whether an earlier access to a byte happens before the current one, and if not, which leg fails.
// docs/races.md states it in words.
#pragma once

#include "checkers/checker.h"
#include "checkers/race/stream_order.h"

enum trait {
  TRAIT_SCOPE = 7, // enum scope: how far the access is sure to be coherent
  TRAIT_WRITES = 1 << 3,
  TRAIT_READS = 1 << 4,
  TRAIT_SCALAR = 1 << 5,        // it goes through the scalar cache
  TRAIT_ASYNC = 1 << 6,         // part of a copy that runs beside its wave
  TRAIT_THROUGH = 1 << 7,       // a write that is published as soon as it is complete
  TRAIT_FAILED_SWAP = 1 << 8,   // a compare-and-swap that has only read
  TRAIT_MAY_BE_ATOMIC = 1 << 9, // a store that is encoded like an atomic one of any scope
  TRAIT_MAY_SET_FLAG = 1 << 10, // one that is encoded like an atomic one of workgroup scope
  // From guesses about the source:
  TRAIT_POLL = 1 << 11,
  TRAIT_FLAG = 1 << 12,   // an LDS load or swap that only feeds a branch
  TRAIT_SPREAD = 1 << 13, // a flag whose lanes read different addresses, as they do of a tile
  TRAIT_UPDATE = 1 << 14,
  TRAIT_VOLATILE = 1 << 15, // and no poll
  TRAIT_ATOMIC = TRAIT_WRITES | TRAIT_READS,
};

enum write_fate {
  UNSEEN,
  CONTINUED, // an atomic that the next has built on
  OBSERVED,  // a synchronising read has got its value, or one that was built on it, so it has completed
};

// One instruction's access by one wave.
struct access_record {
  const struct insn *insn; // NULL for a copy or a fill
  u64 group : 48;
  u8 wave, bytes; // per lane
  u32 number;     // in its queue, from 1
  u16 traits;
  u8 queue;
  u8 fate; // enum write_fate
};

// A wave's vector clock. What it has learnt straight from its own workgroup is kept apart, flat, for speed.
struct wave_clocks {
  const struct clock *peers, *others; // the second may know of its own workgroup too
  // As of the last invalidation of each cache. The first is for CACHE_NEAR.
  const struct clock *fresh_peers, *fresh[CACHE_COUNT];
  const struct insn *met_peers_at, *met_others_at; // where the newest chain entered the wave
};

// What is the same for all of a work's accesses to one space.
struct space_rules {
  const struct work *work;
  const struct memory_rules *memory;
  const struct clock *inherited; // see stream_order.h
  struct suspects *suspects;     // to be listed; then no load stands for another
  enum space space;
  bool is_isolated;
  bool has_atomics; // that a store might not race with
  bool same_value_races;
};

// An access that is being judged.
struct current_access {
  struct access_record record;
  const struct space_rules *rules;
  const struct wave_clocks *clocks;
  const struct release *release;    // for a write that a chain could leave through
  u64 round, sequence;              // of its moment
  u32 done[QUEUE_COUNT];            // what its own wave has waited for
  const struct history_entry *sole; // of a store that is scattered over shards: its entry for the lists that it starts
  bool is_muted;                    // nothing is reported about it
};

// Two accesses to one byte, at least one of them a write, that stream order leaves unordered.
struct access_pair {
  const struct current_access *later;
  const struct access_record *earlier;
  const struct work *other_work; // the earlier one's, or NULL if that is the later one's too
  struct heap_cursor *cursor;
  bool has_atomic_load; // the byte has been read by one
  bool is_fine_grained;
};

enum cause {
  ORDERED,
  COHERENT, // no race, whether or not they are ordered
  NO_SYNC,
  IN_FLIGHT,
  NOT_WRITTEN_BACK,
  NOT_INVALIDATED,
  NARROW_SCOPE,
  STALE_POLL,
  UNMARKED_FLAG,
  LOST_UPDATE,
  ONLY_VOLATILE,
};

// What all of an instruction's accesses to one space have in common.
struct access_class {
  const struct insn *insn;
  u8 space, kind, queue, bytes;
};
static inline struct access_class class_of(const struct access *access) {
  return (struct access_class){access->insn, access->space, access->kind, access->queue, access->bytes};
}
static inline struct access_class class_of_gang(const struct gang_access *access) {
  return (struct access_class){access->insn, access->space, access->kind, access->queue, (u8)access->pattern->bytes};
}

u16 work_out_traits(struct access_class access);
static inline enum scope scope_of(const struct access_record *record) { return record->traits & TRAIT_SCOPE; }
static inline bool is_atomic(const struct access_record *record) {
  return (record->traits & TRAIT_ATOMIC) == TRAIT_ATOMIC;
}
static inline bool same_wave(const struct access_record *a, const struct access_record *b) {
  return a->group == b->group && a->wave == b->wave;
}
// An atomic that gives its wave nothing, and whose result depends on the old value.
bool only_accumulates(const struct access_record *record);
// One that never learns what the word held.
bool is_blind_atomic(const struct access_record *record);

// A plain store that another wave sees unordered is reported, so only these can start a chain.
static inline bool may_release(u16 traits) {
  return traits & TRAIT_WRITES && traits & (TRAIT_SCOPE | TRAIT_READS | TRAIT_MAY_BE_ATOMIC | TRAIT_MAY_SET_FLAG);
}

// A store that is at most an atomic of workgroup scope starts no chain that leads to another launch.
static inline bool releases_to_other_works(const struct access_record *write) {
  return !write->insn || may_release(write->traits & ~TRAIT_MAY_SET_FLAG);
}

ALWAYS_INLINE u16 traits_of(struct access_class access) {
  const struct insn *insn = access.insn;
  bool is_plain_load = access.kind == ACCESS_LOAD && !insn->guesses && !insn->memory.is_copy && !insn->memory.scope &&
                       access.queue != QUEUE_SCALAR;
  return is_plain_load ? TRAIT_READS : work_out_traits(access);
}

// In place: a record that is built field by field is slow to copy at once.
ALWAYS_INLINE void fill_record_with(struct access_record *record, struct access_class access, u16 traits, u64 group,
                                    u32 wave, u32 number) {
  record->traits = traits;
  record->insn = access.insn;
  record->number = number;
  record->queue = access.queue;
  record->fate = UNSEEN;
  record->group = group;
  record->wave = (u8)wave;
  record->bytes = access.bytes;
}

ALWAYS_INLINE void copy_record(struct access_record *to, const struct access_record *from) {
  fill_record_with(to, (struct access_class){from->insn, .queue = from->queue, from->bytes}, from->traits, from->group,
                   from->wave, from->number);
}

ALWAYS_INLINE void fill_record(struct access_record *record, const struct event *event, const struct access *access) {
  fill_record_with(record, class_of(access), traits_of(class_of(access)), event->group->serial, event->wave,
                   event->progress->issued[access->queue] + 1);
}

// What each wave's next access in the queue will be numbered.
ALWAYS_INLINE void list_next_numbers(u32 *numbers, const struct gang *gang, size_t queue) {
  EACH_WAVE(wave, gang) *numbers++ = wave->progress.issued[queue] + 1;
}

// Of a pair that races within one launch: the load whose value tells whether that does harm, or NULL.
const struct access_record *suspect_of(const struct access_pair *pair);

enum scope scope_between(const struct access_pair *pair);
enum cause judge(const struct access_pair *pair);
// The first cache on the later access's path that may hold a line older than the earlier write, or CACHE_COUNT.
enum cache stale_cache(const struct access_pair *pair);
// Whether the later access happens after all of the earlier one's work.
bool follows_whole_work(const struct access_pair *pair);
// Whatever happens after the current access also happens after the earlier one, which is of the same workgroup.
bool covers(const struct current_access *current, const struct access_record *earlier);
