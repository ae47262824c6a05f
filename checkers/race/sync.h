// Happens-before within and into one workgroup: barriers, reads that see a write, write-backs and invalidations.
#pragma once

#include "checkers/race/shadow.h"

// What a wave will know once a read or a write-back of its own has completed.
struct pending_acquire {
  struct carried_clocks clocks;
  const struct insn *read; // NULL for a write-back
  u32 queue, number;
};

struct sync_wave {
  struct wave_clocks clocks;
  const struct wave_clocks *snapshot; // of `clocks`, for notes, until either changes or is committed
  const struct release *release;      // the last, while `clocks` has not changed
  u64 arrived_in; // 1 + how often the barrier had completed when all of `clocks` arrived there; or 0
  VEC(struct pending_acquire) pending;
};

enum { LOCAL_LEAVES = 3 };

struct sync_group {
  struct group_info *info;
  struct history_writer *writer;
  const struct space_rules *global;
  const struct clock *before;   // what the launch follows, once a release has needed it
  const struct clock *acquired; // since the last commit, while other streams have work
  // The workgroup's own barrier works in place on `arrived`, and each completion copies that.
  struct clock *arrived, *leaves[LOCAL_LEAVES];
  const struct clock *completed, *completed_before;
  u64 completions;
  u32 live_waves, waves_to_pass; // a bit for each
  struct sync_barrier {
    struct carried_clocks arriving, completed;
  } barriers[BARRIER_COUNT];
  bool uses_barriers;                       // those just above
  const struct clock *frozen_from, *frozen; // a local leaf, and its copy for notes
  const struct clock *kept_from, *kept;     // likewise, for releases
  VEC(const struct clock *) seen;           // by the read at hand
  struct sync_wave *waves;
};

void sync_create(struct sync_group *group, struct group_info *info, struct history_writer *writer,
                 const struct space_rules *global);
void sync_destroy(struct sync_group *group);
void sync_begin_group(struct sync_group *group);
void sync_on_committed(struct sync_group *group);
void sync_on_cache(struct sync_group *group, const struct event *event);
// Returns whether every wave that is left has now passed the workgroup's barrier, and so knows group->completed.
bool sync_on_barrier(struct sync_group *group, struct sync_group *leader, const struct barrier_event *event);
void sync_on_wave_end(struct sync_group *group, const struct event *event);

// Marks the address in `overwritten` of a release that goes to no other work.
#define FOR_OWN_WORK (1ULL << 63)

// Reads-from: the read will bring its wave what the writes that it sees have released. Those are the newest in the
// shadow, but for `stale_lanes`, which see what `overwritten` has for their addresses.
void sync_acquire(struct sync_group *group, const struct event *event, const struct access *access,
                  const struct shadow *shadow, u64 stale_lanes, const struct map *overwritten);
const struct release *sync_release(struct sync_group *group, const struct event *event, const struct access *access);
// What the wave knows now, in memory that lasts until the commit.
const struct wave_clocks *sync_snapshot(struct sync_group *group, struct sync_wave *wave, struct arena *arena);

void sync_receive_completed(struct sync_group *group, const struct event *event);
static inline struct sync_wave *sync_caught_up(struct sync_group *group, const struct event *event) {
  if (UNLIKELY(group->waves[event->wave].pending.count)) sync_receive_completed(group, event);
  return &group->waves[event->wave];
}
