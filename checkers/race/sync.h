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
  bool barrier_overtakes;       // as its rules say
  const struct clock *before;   // what the launch follows, once a release has needed it
  const struct clock *acquired; // since the last commit, while other streams have work
  // The workgroup's own barrier works in place on `arrived`, and each completion copies that.
  struct clock *arrived, *leaves[LOCAL_LEAVES];
  const struct clock *completed, *completed_before;
  u64 completions;
  u32 live_waves, waves_to_pass; // a bit for each, like the next
  u32 pending_waves;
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
// Of the workgroup's barrier, which the signal completes. The waves have caught up.
void sync_on_gang_signal(struct sync_group *group, const struct gang_event *event);
void sync_on_gang_pass(struct sync_group *group, const struct gang_event *event);
void sync_on_wave_end(struct sync_group *group, const struct event *event);
void sync_on_group_end(struct sync_group *group);

// Marks the address in `overwritten` of a release that goes to no other work.
#define FOR_OWN_WORK (1ULL << 63)

// Reads-from: the read will bring its wave what the writes that it sees have released. Those are the newest in the
// shadow, but for `stale_lanes`, which see what `overwritten` has for their addresses.
void sync_acquire(struct sync_group *group, const struct event *event, const struct access *access,
                  const struct shadow *shadow, u64 stale_lanes, const struct map *overwritten);
const struct release *sync_release(struct sync_group *group, const struct event *event, struct access_class access);
// What the wave knows now, in memory that lasts until the commit.
const struct wave_clocks *sync_take_snapshot(struct sync_group *group, struct sync_wave *wave, struct arena *arena);
extern const struct wave_clocks no_clocks;
static inline const struct wave_clocks *sync_snapshot(struct sync_group *group, struct sync_wave *wave,
                                                      struct arena *arena) {
  return !wave->clocks.peers && !wave->clocks.others ? &no_clocks : wave->snapshot ?: sync_take_snapshot(group, wave, arena);
}

void sync_receive_completed(struct sync_group *group, const struct event *event);
static inline struct sync_wave *sync_caught_up(struct sync_group *group, const struct event *event) {
  if (UNLIKELY(group->pending_waves >> event->wave & 1)) sync_receive_completed(group, event);
  return &group->waves[event->wave];
}
static inline void sync_catch_up_gang(struct sync_group *group, const struct gang_event *event) {
  if (UNLIKELY(group->pending_waves & event->gang->numbers))
    EACH_WAVE(wave, event->gang) sync_caught_up(group, (struct event[]){event_in_gang(event, wave)});
}
