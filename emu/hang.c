// A hang is proved, not timed out. Every resident wave must be in a loop that it cannot leave (rehearsal.h), or at a
// barrier that no such loop signals. Then nothing changes the memory that the loops depend on, and only the host or a
// further workgroup could. A cluster whose loops read no global memory is beyond their help too.
#include "emu/hang.h"

#include "emu/standing.h"

enum {
  FIRST_PATIENCE = 1 << 16, // instructions in which no workgroup finishes, before the first try
  FIRST_QUIET_ROUNDS = 4,   // or rounds in which every wave only waits
  WAVE_BUDGET = 4096,       // instructions that a proof may rehearse for each wave,
  SEARCH_SHARE = 64,        // and this part of those that have led nowhere
  MOST_PASSES = 4,
};

struct attempt {
  struct stage stage;
  i64 search_budget;
  standing_list waves;
  bool is_local; // the waves are those of one cluster, which nothing outside it can free
};

static bool add_wave(struct attempt *attempt, const struct live_wave *live) {
  struct standing standing = {.live = live, .spins = true};
  attempt->stage.budget = WAVE_BUDGET + attempt->search_budget;
  if (!rehearse(&attempt->stage, live, &standing.spin)) return false;
  VEC_PUSH(&attempt->waves, standing);
  return true;
}

static bool is_held(const struct live_wave *live, u32 signalled) {
  return live->status == WAVE_AT_BARRIER && !(signalled >> live->awaited_barrier & 1);
}

static bool prove_cluster(struct attempt *attempt, const struct cluster *cluster) {
  size_t first = attempt->waves.count;
  for (u32 signalled = 0, assumed = ~0U; signalled != assumed;) {
    assumed = signalled;
    attempt->waves.count = first;
    EACH_GROUP (group, (struct cluster *)cluster)
      EACH_LIVE_WAVE (live, group) {
        if (is_held(live, assumed)) VEC_PUSH(&attempt->waves, (struct standing){.live = live});
        else if (!add_wave(attempt, live)) return false;
        signalled |= attempt->waves.items[attempt->waves.count - 1].spin.signals;
      }
  }
  attempt->is_local = true;
  for (size_t i = first; i < attempt->waves.count; i++) attempt->is_local &= !attempt->waves.items[i].spin.reads_global;
  return true;
}

static bool prove_once(struct attempt *attempt, const struct consan_device *device) {
  attempt->waves.count = 0;
  attempt->is_local = false;
  VEC_EACH (slot, &device->slots) {
    if (!(*slot)->cluster || !prove_cluster(attempt, (*slot)->cluster)) return false;
    if (attempt->is_local) break;
  }
  return true;
}

// What one loop keeps changing, another may depend on, so the proof stands once a pass finds no more of that.
static bool prove(struct attempt *attempt, const struct consan_device *device) {
  for (u32 pass = 0; pass < MOST_PASSES; pass++) {
    size_t churned = attempt->stage.churned.count;
    if (!prove_once(attempt, device)) return false;
    if (attempt->stage.churned.count == churned) return true;
  }
  return false;
}

static enum proof judge(const struct consan_device *device, const struct attempt *attempt) {
  if (attempt->is_local) return PROOF_HANG;
  VEC_EACH (dispatch, &device->running)
    if (dispatch_can_admit(*dispatch)) return PROOF_UNLESS_MORE_RUN;
  VEC_EACH (stream, &device->streams)
    if (stream->first && stream->first->kind == JOB_PAUSE && stream_is_due(device, stream)) return PROOF_UNLESS_RESUMED;
  return device->host_is_free ? PROOF_UNLESS_MORE_IS_QUEUED : PROOF_HANG;
}

static bool is_time_to_try(struct consan_device *device) {
  struct suspicion *suspicion = &device->suspicion;
  const struct consan_progress *progress = &device->progress;
  if (suspicion->workgroups_done != progress->workgroups_done || !suspicion->patience)
    *suspicion =
        (struct suspicion){progress->workgroups_done, progress->instructions, FIRST_PATIENCE, FIRST_QUIET_ROUNDS, 0};
  if (progress->instructions - suspicion->since >= suspicion->patience) {
    suspicion->patience = 2 * (progress->instructions - suspicion->since);
    return true;
  }
  if (device->quiet_rounds < suspicion->quiet_rounds) return false;
  suspicion->quiet_rounds *= 2;
  return true;
}

// Where a cluster hangs by itself, the picture still shows every wave.
static void show_all_waves(standing_list *waves, const struct consan_device *device, size_t from_slot) {
  for (size_t i = from_slot; i < device->slots.count; i++) {
    if (!device->slots.items[i]->cluster) continue;
    EACH_GROUP (group, device->slots.items[i]->cluster)
      EACH_LIVE_WAVE (live, group) {
        struct stage stage = {device, .budget = WAVE_BUDGET};
        struct standing standing = {.live = live};
        standing.spins = live->status != WAVE_AT_BARRIER && rehearse(&stage, live, &standing.spin);
        VEC_PUSH(waves, standing);
        map_free(&stage.churned);
      }
  }
}

static enum proof try_proof(struct consan_device *device) {
  if (!device->slots.count) return PROOF_NONE;
  u64 wasted = device->progress.instructions - device->suspicion.since;
  struct attempt attempt = {.stage = {.device = device},
                            .search_budget = (i64)(wasted / SEARCH_SHARE / device->slots.count)};
  enum proof proof = prove(&attempt, device) ? judge(device, &attempt) : PROOF_NONE;
  if (proof != PROOF_NONE) device->suspicion.patience = MAX(wasted, 1); // try again after the next round
  if (proof == PROOF_UNLESS_MORE_IS_QUEUED) device->suspicion.stuck_until = device->next_work + 1;
  if (proof == PROOF_HANG) {
    size_t shown = 1;
    while (device->slots.items[shown - 1]->cluster != attempt.waves.items[attempt.waves.count - 1].live->group->cluster)
      shown++;
    const struct cluster *alone = attempt.is_local ? device->slots.items[shown - 1]->cluster : NULL;
    show_all_waves(&attempt.waves, device, shown);
    report_spin(device, &attempt.waves, alone);
    device_stop(device, CONSAN_HANG);
  }
  map_free(&attempt.stage.churned);
  VEC_FREE(&attempt.waves);
  return proof;
}

enum proof look_for_hang(struct consan_device *device) {
  return !device->stop && is_time_to_try(device) ? try_proof(device) : PROOF_NONE;
}

void report_deadlock(struct consan_device *device) {
  standing_list waves = {0};
  VEC_EACH (slot, &device->slots)
    if (is_deadlocked((*slot)->cluster))
      EACH_GROUP (group, (*slot)->cluster)
        EACH_LIVE_WAVE (live, group) VEC_PUSH(&waves, (struct standing){.live = live});
  report_barrier_hang(device, &waves);
  VEC_FREE(&waves);
  device_stop(device, CONSAN_HANG);
}

void report_timeout(struct consan_device *device, const char *message) {
  if (try_proof(device) == PROOF_HANG) return;
  standing_list waves = {0};
  show_all_waves(&waves, device, 0);
  report_unfinished(device, &waves, message);
  VEC_FREE(&waves);
  device_stop(device, CONSAN_TIMEOUT);
}
