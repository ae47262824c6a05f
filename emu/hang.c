// A hang is proved, not timed out. Every resident wave must be in a loop that it cannot leave (rehearsal.h), or at a
// barrier that no such loop signals. Then nothing changes the memory that the loops depend on, and only the host or a
// further workgroup could. A cluster whose loops do not depend on global memory is beyond their help too.
#include "emu/hang.h"

#include "emu/cycle.h"
#include "emu/priority.h"
#include "emu/room.h"

enum {
  FIRST_PATIENCE = 1 << 16, // instructions in which no workgroup finishes, before the first try
  FIRST_QUIET_ROUNDS = 4,   // or rounds in which every wave only waits
  WAVE_BUDGET = 4096,       // instructions that a proof may rehearse for each wave,
  SEARCH_SHARE = 64,        // and this part of those that have led nowhere
  SETTLING_ROUNDS = 16,     // that new workgroups get to reach their loops, while those that are proved rest
  CYCLE_BUDGET = 1 << 16,   // instructions that a search for a cycle may take, and
  CYCLE_SHARE = 2,          // this part of those that have led nowhere
  OVERDUE = 1 << 19,        // instructions; a wave that has not ended by then needs a rare order to do so
  LEAST_SHAKE = 64,         // rounds
  MOST_PASSES = 4,
  LONE_SUSPECTS = 2, // the oldest clusters
};

struct proof_attempt {
  struct stage stage;
  i64 search_budget;
  standing_list waves;
  size_t proved; // slots, before one that was not
};

static bool add_wave(struct proof_attempt *attempt, const struct live_wave *live) {
  struct standing standing = {.live = live, .spins = true};
  attempt->stage.budget = WAVE_BUDGET + attempt->search_budget;
  if (!rehearse(&attempt->stage, live, &standing.spin)) return false;
  VEC_PUSH(&attempt->waves, standing);
  return true;
}

static bool is_held(const struct live_wave *live, u32 signalled) {
  return live->status == WAVE_AT_BARRIER && !(signalled >> live->awaited_barrier & 1);
}

static bool prove_cluster(struct proof_attempt *attempt, const struct cluster *cluster) {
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
  return true;
}

// What one loop keeps changing, another may depend on, so the proof stands once a pass finds no more of that.
static bool prove(struct proof_attempt *attempt, struct slot *const *slots, size_t count) {
  map_free(&attempt->stage.churned);
  for (u32 pass = 0; pass < MOST_PASSES; pass++) {
    size_t churned = attempt->stage.churned.count;
    attempt->waves.count = 0;
    for (attempt->proved = 0; attempt->proved < count; attempt->proved++) {
      const struct cluster *cluster = slots[attempt->proved]->cluster;
      if (!cluster || !prove_cluster(attempt, cluster)) return false;
    }
    if (attempt->stage.churned.count == churned) return true;
  }
  return false;
}

// Looks among a few clusters for one that hangs whatever the others do.
static const struct cluster *prove_one_alone(struct proof_attempt *attempt, const struct consan_device *machine) {
  const struct cluster *found = NULL;
  for (size_t i = 0; i < MIN(machine->slots.count, LONE_SUSPECTS) && !found; i++) {
    attempt->stage.distrusts_global = false; // first to count the laps
    if (!prove(attempt, &machine->slots.items[i], 1)) continue;
    attempt->stage.distrusts_global = true;
    if (prove(attempt, &machine->slots.items[i], 1)) found = machine->slots.items[i]->cluster;
  }
  attempt->stage.distrusts_global = false;
  return found;
}

// A kernel may count on all the room that the device has, as a grid barrier does, but not on its order.
static void lift_limits(const struct consan_device *machine) {
  VEC_EACH (entry, &machine->running) {
    struct dispatch *dispatch = *entry;
    if (dispatch->admitted == dispatch->clusters || dispatch->room == dispatch->occupancy ||
        dispatch_can_admit(dispatch))
      continue;
    if (!ends_if_started_in_order(dispatch)) dispatch->room = dispatch->occupancy;
  }
}

static enum proof judge(const struct consan_device *machine) {
  lift_limits(machine);

  VEC_EACH (dispatch, &machine->running)
    if (dispatch_can_admit(*dispatch)) return PROOF_UNLESS_MORE_RUN;
  VEC_EACH (stream, &machine->streams)
    if (stream->first && stream->first->kind == JOB_PAUSE && stream_is_due(machine, stream))
      return PROOF_UNLESS_RESUMED;
  return machine->host_is_free ? PROOF_UNLESS_MORE_IS_QUEUED : PROOF_HANG;
}

static bool is_time_to_try(struct consan_device *machine) {
  struct suspicion *suspicion = &machine->suspicion;
  const struct consan_progress *progress = &machine->progress;
  if (suspicion->workgroups_done != progress->workgroups_done || !suspicion->quiet_rounds)
    *suspicion = (struct suspicion){.workgroups_done = progress->workgroups_done,
                                    .since = progress->instructions,
                                    .since_round = progress->rounds,
                                    .patience = FIRST_PATIENCE,
                                    .quiet_rounds = FIRST_QUIET_ROUNDS};
  if (progress->instructions - suspicion->since >= suspicion->patience) {
    suspicion->patience = 2 * (progress->instructions - suspicion->since);
    return true;
  }
  if (machine->quiet_rounds < suspicion->quiet_rounds) return false;
  suspicion->quiet_rounds *= 2;
  return true;
}

// For a picture with no proof of the whole, in which each wave is taken by itself.
static void list_all_waves(standing_list *waves, struct stage stage, i64 budget) {
  waves->count = 0;
  VEC_EACH (slot, &stage.machine->slots) {
    if (!(*slot)->cluster) continue;
    EACH_GROUP (group, (*slot)->cluster)
      EACH_LIVE_WAVE (live, group) {
        struct standing standing = {.live = live};
        stage.budget = budget;
        stage.churned = (struct map){0};
        standing.spins = live->status != WAVE_AT_BARRIER && rehearse(&stage, live, &standing.spin);
        VEC_PUSH(waves, standing);
        map_free(&stage.churned);
      }
  }
}

static bool may_synchronise(const struct consan_device *machine) {
  VEC_EACH (dispatch, &machine->running)
    if ((*dispatch)->polls || (*dispatch)->job->work.program->uses.polls_lds) return true;
  return false;
}

enum proof try_proof(struct consan_device *machine) {
  if (!machine->slots.count) return PROOF_NONE;
  struct suspicion *suspicion = &machine->suspicion;
  u64 wasted = machine->progress.instructions - suspicion->since;
  struct proof_attempt attempt = {.stage = {.machine = machine},
                                  .search_budget = (i64)(wasted / SEARCH_SHARE / machine->slots.count)};
  const struct cluster *alone = prove_one_alone(&attempt, machine);
  enum proof proof = PROOF_HANG;
  if (!alone) {

    bool is_proved =
        prove(&attempt, machine->slots.items, machine->slots.count) ||
        (may_synchronise(machine) && !suspicion->settling_rounds &&
         prove_cycle(machine, CYCLE_BUDGET + (i64)(wasted / CYCLE_SHARE), wasted > OVERDUE, &attempt.waves));
    proof = is_proved ? judge(machine) : PROOF_NONE;
  }
  if (proof == PROOF_NONE && !suspicion->settling_rounds && !machine->quiet_rounds)
    shake(machine, MAX(LEAST_SHAKE, (machine->progress.rounds - suspicion->since_round) / 2));
  if (proof == PROOF_UNLESS_MORE_RUN) suspicion->settling_rounds = SETTLING_ROUNDS;
  bool is_filling = suspicion->settling_rounds > 0;
  suspicion->settling_rounds -= is_filling;
  suspicion->resting = is_filling ? attempt.proved : 0;
  if (proof != PROOF_NONE || is_filling) suspicion->patience = 0; // try again after the next round
  if (proof == PROOF_UNLESS_MORE_IS_QUEUED) suspicion->stuck_until = machine->next_work + 1;
  if (proof == PROOF_HANG) {
    struct standing witness = {0};
    VEC_EACH (wave, &attempt.waves)
      if (alone && wave->spins && !witness.live) witness = *wave;
    if (alone) list_all_waves(&attempt.waves, attempt.stage, WAVE_BUDGET + attempt.search_budget);
    report_spin(machine, &attempt.waves, alone ? &witness : NULL);
    machine_stop(machine, CONSAN_HANG);
  }
  map_free(&attempt.stage.churned);
  VEC_FREE(&attempt.waves);
  return proof;
}

enum proof look_for_hang(struct consan_device *machine) {
  return !machine->stop && is_time_to_try(machine) ? try_proof(machine) : PROOF_NONE;
}

void report_deadlock(struct consan_device *machine) {
  standing_list waves = {0};
  VEC_EACH (slot, &machine->slots)
    if (is_deadlocked((*slot)->cluster))
      EACH_GROUP (group, (*slot)->cluster)
        EACH_LIVE_WAVE (live, group) VEC_PUSH(&waves, (struct standing){.live = live});
  report_barrier_hang(machine, &waves);
  VEC_FREE(&waves);
  machine_stop(machine, CONSAN_HANG);
}

void report_timeout(struct consan_device *machine, const char *message) {
  if (try_proof(machine) == PROOF_HANG) return;
  standing_list waves = {0};
  list_all_waves(&waves, (struct stage){.machine = machine}, WAVE_BUDGET);
  report_unfinished(machine, &waves, message);
  VEC_FREE(&waves);
  machine_stop(machine, CONSAN_TIMEOUT);
}
