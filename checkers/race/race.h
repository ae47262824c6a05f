// The race detector's state. It is exact: every access is judged, byte by byte.
//
//   rule.c      whether two accesses race         history.c  what a byte remembers      lds.c      LDS accesses
//   sync.c      what each wave knows              shadow.c   where that is kept         race.c     global ones
//   works.c     the order of launches and copies  collect.c  frees what nothing needs   explain.c  findings
//   clock.c     how that is shared                heap.c     where both are allocated
#pragma once

#include "checkers/race/shadow.h"

extern const struct checker race_checker;

// A work has seen a write of one that no stream orders before it. Both are named by a workgroup's serial number.
struct handover {
  u64 from, to;
  bool is_exact; // the write carried a release
};

struct race {
  struct scribe scribes[SHARDS];
  const struct check_context *context;
  struct heap heap;
  size_t live_chunks, patience; // after the last collection; and how many more before the next
  struct map shadows;           // of allocations, by their address
  pthread_mutex_t lock;         // for the two below
  VEC(struct race_group *) groups;
  VEC(struct handover) handovers;
};

// What a wave will know once a read or a write-back of its own has completed.
struct pending {
  struct message message;
  const struct insn *read; // NULL for a write-back
  u32 queue, number;
};

struct hull {
  u64 start, end; // whole words, so that a hull passes in registers
};

#define NOWHERE ((struct hull){UINT32_MAX, 0})

static inline bool hulls_meet(struct hull a, struct hull b) { return a.start < b.end && b.start < a.end; }
static inline void hull_widen(struct hull *hull, struct hull more) {
  hull->start = MIN(hull->start, more.start);
  hull->end = MAX(hull->end, more.end);
}

struct quiet_access {
  struct record record;
  const struct release *release;
  u64 sequence;
  u64 starts, continues; // of its runs
  struct hull hull;
  u32 offsets[]; // of all lanes, unless there is one run
};

#define EACH_QUIET_RUN(run, quiet)                                                                                     \
  for (struct run run = {.later_starts = (quiet)->starts}; next_run((quiet)->continues, &run);)

static inline u32 quiet_offset(const struct quiet_access *quiet, u32 lane) {
  return quiet->starts & (quiet->starts - 1) ? quiet->offsets[lane] : (u32)quiet->hull.start;
}

enum { LOGS = 3 }; // one per enum access_kind

// LDS accesses that are known to race with nothing so far; see lds.c.
struct quiet_log {
  VEC(struct quiet_access *) accesses;
  size_t marked; // how many of them are in the map of owners
  struct hull hull;
};

struct race_wave {
  struct knowledge known;
  const struct knowledge *snapshot; // of `known`, for notes, until either changes or is committed
  const struct release *release;    // the last, while `known` has not changed

  VEC(struct pending) pending;
  struct quiet_log logs[LOGS];
  u32 last_logged[CHUNK_LANES], last_in_shadow[CHUNK_LANES]; // the numbers of its newest LDS accesses, in each queue
};

struct race_lds {
  struct shadow shadow;
  struct hull logged[LOGS], in_shadow[LOGS], owned[LOGS];
  struct hull written; // takes in the stores and atomics of both logs and shadow
  i8 *owners[LOGS];
  struct first_write *first_writes; // of each dword in `with_values`
  struct hull with_values;
  struct arena arenas[2]; // the logs are in the first
  size_t cost;            // their bytes, and a toll for each search
  u32 logging_waves;      // a bit for each
  bool is_watched;        // it could hold a race
};

enum { LOCAL_LEAVES = 3, FOLLOWED_COUNTERS = 2 };

struct race_barrier {
  struct message arriving, completed;
};

struct race_group {
  struct scribe scribe;
  struct group_info *info;
  struct setting global, lds_setting, unfollowed; // the last is for atomics that only count
  struct race_lds lds;
  struct coverage coverage;
  size_t index; // in race->groups
  // The workgroup's own barrier works in place on `arrived`, and each completion copies that.
  struct clock *arrived, *leaves[LOCAL_LEAVES];
  const struct clock *completed, *completed_before;
  u32 live_waves, waves_to_pass; // a bit for each
  struct race_barrier barriers[BARRIER_COUNT];
  bool has_messages;                        // in `barriers`
  const struct clock *frozen_from, *frozen; // a local leaf, and its copy for notes
  const struct clock *kept_from, *kept;     // likewise, for releases
  struct harmless_pattern *patterns;
  u64 counters[FOLLOWED_COUNTERS]; // addresses; see only_counts
  struct race_wave waves[];
};

// sync.c
void sync_begin_group(struct race_group *group);
void sync_catch_up(struct race_group *group, const struct event *event);
void sync_on_cache(void *state, const struct event *event);
void sync_on_barrier(void *state, const struct barrier_event *event);
void sync_on_wave_end(void *state, const struct event *event);
// The read will bring its wave what the writes that it sees have sent.
void sync_acquire(struct race_group *group, const struct event *event, const struct access *access,
                  const struct shadow *shadow);
const struct release *sync_release(struct race_group *group, const struct event *event, const struct access *access,
                                   bool own_group_only);
// Marks a write as OBSERVED, and the atomics that it was built on.
void observe(struct entry *write);
const struct sequence *sequence_of(struct cursor *cursor, const struct entry *write);
// What the wave knows now, in memory that lasts until the commit.
const struct knowledge *sync_snapshot(struct race_group *group, struct race_wave *wave, struct arena *arena);

static inline struct race_wave *caught_up(struct race_group *group, const struct event *event) {
  if (UNLIKELY(group->waves[event->wave].pending.count)) sync_catch_up(group, event);
  return &group->waves[event->wave];
}

// In place: a record that is built field by field is slow to copy at once.
ALWAYS_INLINE void fill_record(struct record *record, const struct race_group *group, const struct event *event,
                               const struct access *access) {
  bool is_plain_load = access->kind == ACCESS_LOAD && !access->insn->flags && !access->insn->memory.is_copy &&
                       !access->insn->memory.scope && access->queue != QUEUE_SCALAR;
  record->traits = is_plain_load ? TRAIT_READS : traits_of(access, group->global.rules);
  record->insn = access->insn;
  record->number = event->progress->issued[access->queue] + 1;
  record->queue = access->queue;
  record->fate = UNSEEN;
  record->group = group->info->serial;
  record->wave = (u8)event->wave;
  record->bytes = access->bytes;
}

// lds.c
void lds_create(struct race_group *group);
void lds_destroy(struct race_group *group);
void lds_clear(struct race_group *group);
void lds_on_access(struct race_group *group, const struct event *event, const struct access *access, bool is_muted);
// Every wave that is left knows this much.
void lds_forget(struct race_group *group, const struct clock *known);
// Replaces each release that the logs hold.
void lds_move_releases(struct race_group *group, const struct release *(*move)(void *context, const struct release *),
                       void *context);

// owners.c
// Whether the access shares a byte with a logged one of that kind, but for one wave's own; -1 is none.
bool owners_meet(struct race_group *group, u32 kind, const struct access *access, i32 but_wave);
void owners_clear(struct race_group *group, u32 kind);

// first_values.c
void first_values_clear(struct race_lds *lds);
// Makes the record that of plain data if it reads what may be garbage.
void first_values_on_access(struct race_group *group, const struct access *access, struct record *record);

// lane_conflict.c
void check_lane_conflict(struct race_group *group, const struct access_event *event);

// works.c
void note_handover(struct race *race, struct handover handover);
bool was_handed_over(struct race *race, const struct work *to, u64 from_group);

// collect.c
void collect(struct race *race);
void collect_if_due(struct race *race);
