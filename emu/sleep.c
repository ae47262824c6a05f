// Notices a wave that polls, puts it to sleep, and wakes it when the bytes change.
#include "emu/sleep.h"

enum { MOST_WATCHED_BYTES = 1024, LONGEST_SLEEP_LOG2 = 8 };

// The host may be writing these bytes; a torn value only wakes a wave early.
__attribute__((no_sanitize("thread"))) static u64 watched_contents(const struct sleep *sleep) {
  const volatile u8 *bytes = allocation_at(sleep->allocation, sleep->address);
  u64 hash = FNV1A_START;
  for (u32 i = 0; i < sleep->bytes; i++) hash = (hash ^ bytes[i]) * 0x100000001b3;
  return hash;
}

static u64 fingerprint(const struct access *access) {
  u64 hash = hash_pair(access->insn->address, access->base) ^ access->lanes;
  EACH_BIT (lane, access->lanes & ~access->repeats) {
    hash = (hash ^ access->offset[lane]) * 0x9e3779b97f4a7c15;
    for (size_t k = 0; k < divide_up(access->bytes, 4); k++)
      hash = (hash ^ hash >> 32 ^ access->result[k * access->stride + lane]) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

// A wave that has just changed what it read is not waiting.
__attribute__((no_sanitize("thread"))) static bool has_changed_memory(const struct access *access,
                                                                      const struct allocation *allocation) {
  u32 lane = (u32)__builtin_ctzll(access->lanes);
  return allocation && access->kind == ACCESS_ATOMIC &&
         *(const volatile u32 *)allocation_at(allocation, access->base + access->offset[lane]) != access->result[lane];
}

void note_poll(struct live_wave *live, const struct access *access, const struct allocation *allocation) {
  struct sleep *sleep = &live->sleep;
  live->group->cluster->slot->polls += allocation != NULL;
  u64 hash = fingerprint(access);
  bool is_known = false;
  for (u32 i = 0; i < REMEMBERED_POLLS; i++) is_known |= sleep->polls[i] == hash;
  if (!is_known || has_changed_memory(access, allocation)) {
    memmove(sleep->polls + 1, sleep->polls, sizeof sleep->polls - sizeof hash);
    sleep->polls[0] = hash;
    sleep->repeats = 0;
    return;
  }
  if (live->status == WAVE_ASLEEP) return; // it is only finishing its block, and keeps the bytes that it watches
  u64 bytes = (u64)access->highest - access->lowest + access->bytes;
  sleep->insn = access->insn;
  sleep->space = access->space;
  sleep->allocation = allocation;
  sleep->address = access->base + access->lowest;
  sleep->repeats += sleep->repeats < UINT32_MAX;
  yield_turn(live);
  // A write may just be waiting for the commit, and bytes that are too many to watch may change at any time.
  if (!allocation || live->status != WAVE_READY) return;
  sleep->bytes = bytes <= MOST_WATCHED_BYTES && allocation_holds(allocation, sleep->address, bytes) ? (u32)bytes : 0;
  sleep->contents = watched_contents(sleep);
  sleep->until = live->group->info.round + (sleep->bytes ? 1ULL << MIN(sleep->repeats, LONGEST_SLEEP_LOG2) : 1);
  set_status(live, WAVE_ASLEEP);
}

static void wake(struct live_wave *live) {
  struct cluster *cluster = live->group->cluster;
  set_status(live, WAVE_READY);
  cluster->slot->can_run = true;
}

// Waves take turns at the runtime's buffer by compare-and-swap, so each further one only adds to the others' retries.
static void note_hostcall(struct dispatch *dispatch) {
  dispatch->stalled_rounds = 0;
  dispatch->usual_window = MIN(dispatch->usual_window, dispatch->window);
}

void wake_due(struct cluster *cluster, u64 round) {
  EACH_GROUP (group, cluster)
    EACH_BIT (number, group->live & ~group->ready) {
      struct live_wave *live = &group->waves[number];
      if (live->status != WAVE_ASLEEP) continue;
      bool has_changed = round != ~0ULL && watched_contents(&live->sleep) != live->sleep.contents;
      if (has_changed) cluster->slot->waiting = false;
      if (has_changed && live->sleep.allocation->unchecked) note_hostcall(cluster->dispatch);
      if (has_changed || round >= live->sleep.until) wake(live);
    }
}

void wake_all(struct consan_device *machine) {
  VEC_EACH (slot, &machine->slots)
    if ((*slot)->cluster && (*slot)->cluster->asleep) wake_due((*slot)->cluster, ~0ULL);
}

bool waits_for_host(const struct consan_device *machine) {
  VEC_EACH (slot, &machine->slots)
    if ((*slot)->cluster && (*slot)->cluster->asleep)
      EACH_GROUP (group, (*slot)->cluster)
        EACH_LIVE_WAVE (live, group)
          if (live->status == WAVE_ASLEEP && live->sleep.allocation->host_visible) return true;
  return false;
}
