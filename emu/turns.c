// Runs a cluster for a quantum. Its waves take turns in an order drawn from the seed, or all take one together, in
// lockstep. A turn lasts until they block or its fuel is used up.
#include "emu/resident.h"

enum {
  TURN = 2048,      // instructions
  SERIAL_TURN = 48, // at most, under a model that interleaves workgroups
  SHORT_TURN = 32,  // at most, where waves wait for each other through LDS
  FULL_LOG = 32 << 10,
};

static u32 choose(struct cluster *cluster, enum choice choice, u32 count) {
  return (u32)policy_choose(&cluster->dispatch->policy, choice, &cluster->random, count);
}

static void begin_turn(struct group *group, u32 waves) {
  // Time passes for a wave that waits, too.
  u64 now = group->info.round * SERIAL_TURN;
  EACH_BIT (number, waves) group->waves[number].wave.clock = MAX(group->waves[number].wave.clock, now);
  group->yielded &= ~waves;
  group->fuel = TURN;
}

// A wave that ran far ahead would seem to order, by its last flag, all that it had overwritten on the way.
static bool needs_short_turns(const struct group *group) { return group->info.work->program->uses.polls_lds; }

// Returns whether the wave did more than yield.
static bool take_turn(struct live_wave *live) {
  struct group *group = live->group;
  struct cluster *cluster = group->cluster;
  begin_turn(group, 1U << live->number);
  if (cluster->model->serial) {
    u64 clock = live->wave.clock;
    for (group->fuel = 1 + (i32)choose(cluster, CHOOSE_TURN_LENGTH, SERIAL_TURN);
         group->fuel > 0 && live->status == WAVE_READY;) {
      group->fuel--;
      take_step(live);
    }
    cluster->slot->instructions += live->wave.clock - clock;
  } else {
    if (needs_short_turns(group)) group->fuel = 1 + (i32)choose(cluster, CHOOSE_TURN_LENGTH, SHORT_TURN);
    run_waves(group, 1U << live->number, SIZE_MAX, &(u32){0});
  }
  return !has_yielded(live);
}

static bool may_go_on(const struct cluster *cluster, i32 quantum) {
  return cluster->slot->instructions < (u64)quantum && cluster->slot->log.size < FULL_LOG && !cluster->has_stopped;
}

// Each of these gives every wave that is ready a turn, and returns whether any did more than yield.
static bool run_by_turns(struct group *group, u32 first, bool backwards, i32 quantum) {
  u32 waves = group->info.waves, number = first * waves >> 15; // `first` has 15 bits
  bool moved = false;
  for (u32 left = waves; left && group->ready; left--) {
    if (group->ready >> number & 1) {
      if (!may_go_on(group->cluster, quantum)) return true;
      moved |= take_turn(&group->waves[number]);
    }
    if (backwards) number = (number ? number : waves) - 1;
    else number = number + 1 < waves ? number + 1 : 0;
  }
  return moved;
}

// Waves that have parted may use up the fuel in a loop, so those that they have held up come first next time.
static bool run_in_lockstep(struct group *group, i32 quantum) {
  bool moved = group->overdue;
  u32 left = group->overdue ?: group->live, started = 0;
  for (group->overdue = 0; left & group->ready; started = 0) {
    if (!may_go_on(group->cluster, quantum)) {
      group->overdue = left == group->live ? 0 : left;
      return true;
    }
    begin_turn(group, left);
    left = run_waves(group, left, FULL_LOG, &started);
    moved |= (started & ~group->yielded) != 0;
  }
  return moved;
}

// Gives a turn to the wave of highest priority that does more than yield. A parked one holds back those below it.
static bool run_leading_wave(struct cluster *cluster) {
  const struct slot *slot = cluster->slot;
  u32 waves = cluster->dispatch->job->work.group_waves;
  u64 first = policy_choose(&cluster->dispatch->policy, CHOOSE_LEADING_WAVE,
                            &(u64){turn_of(slot->place, cluster->turns++)}, waves);
  for (u32 i = 0; i < waves; i++)
    EACH_GROUP (group, cluster) {
      u32 number = (u32)((first + i) % waves);
      struct live_wave *live = &group->waves[number];
      if (number < group->info.waves && live->status == WAVE_PARKED) return false;
      if (group->ready >> number & 1 && take_turn(live)) return true;
    }
  return false;
}

static void note_state(struct cluster *cluster, bool moved) {
  struct slot *slot = cluster->slot;
  slot->can_run = false;
  EACH_GROUP (group, cluster) slot->can_run |= group->ready != 0;
  slot->waiting = !cluster->parked && !(slot->can_run && moved);
}

void cluster_run(struct cluster *cluster, i32 quantum) {
  EACH_GROUP (group, cluster) group->info.round = cluster->dispatch->machine->progress.rounds;
  u32 first = choose(cluster, CHOOSE_TURN_ORDER, 1 << 16);
  bool moved = true;
  while (moved && cluster->live_groups && may_go_on(cluster, quantum)) {
    moved = cluster->slot->priority && run_leading_wave(cluster);
    for (u32 i = 0, at = first >> 8; i < cluster->group_count && !cluster->slot->priority; i++, at++) {
      struct group *group = &cluster->groups[cluster->group_count > 1 ? at % cluster->group_count : 0];
      moved |= cluster->is_in_lockstep && !cluster->model->serial && !needs_short_turns(group)
                   ? run_in_lockstep(group, quantum)
                   : run_by_turns(group, first >> 1, first & 1, quantum);
    }
  }
  note_state(cluster, moved);
}

void cluster_serve_parked(struct cluster *cluster) {
  const struct memory_model *model = cluster->model;
  cluster->model = &sc_model;
  cluster->parked = 0;
  EACH_GROUP (group, cluster)
    for (u32 i = 0, first = choose(cluster, CHOOSE_FIRST_PARKED, group->info.waves); i < group->info.waves; i++) {
      struct live_wave *live = &group->waves[(first + i) % group->info.waves];
      if (live->status == WAVE_PARKED) serve_parked_wave(live);
    }
  cluster->model = model;
  note_state(cluster, true);
}
