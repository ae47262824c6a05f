// Runs a cluster for a quantum. Its waves take turns in an order drawn from the seed; a turn lasts until the wave
// blocks or its fuel is used up.
#include "emu/resident.h"

#include "emu/sleep.h"

enum {
  TURN = 2048,      // instructions
  SERIAL_TURN = 48, // at most, under a model that interleaves workgroups
  SHORT_TURN = 32,  // at most, where waves wait for each other through LDS
  FULL_LOG = 32 << 10,
};

static u32 choose(struct cluster *cluster, enum choice choice, u32 count) {
  return (u32)policy_choose(&cluster->dispatch->policy, choice, &cluster->random, count);
}

static struct block *jump_target(struct live_wave *live) {
  struct static_mode mode = live->block->mode_after;
  u64 address = MIN(live->wave.jump_address - live->wave.code_base, low_bits(48));
  u64 place = place_of(address, mode);
  struct jump *jump = &live->group->cluster->jumps[hash_mix(place) % JUMP_CACHE];
  if (!jump->block || jump->place != place)
    *jump = (struct jump){place, program_block(live->group->info.work->program, address, mode)};
  return jump->block;
}

static void tell_model_of_fence(struct live_wave *live, const struct insn *insn) {
  struct cluster *cluster = live->group->cluster;
  if (!cluster->model->on_fence) return;
  cluster->requester.wave = &live->wave;
  cluster->model->on_fence(&cluster->requester, insn);
}

static void end_wave(struct live_wave *live, const struct insn *insn) {
  struct group *group = live->group;
  live->wave.progress.done = live->wave.progress.issued;
  tell_model_of_fence(live, insn);
  WATCH_BOUND(group, on_wave_end, (struct event[]){event_of(live, insn)});
  if (live->late_loads.count) forget_late_loads(live);
  set_status(live, WAVE_ENDED);
  group->live &= ~(1U << live->number);
  group->cluster->live_groups -= !group->live;
  barriers_lose_wave(live, insn);
}

static void go_to(struct live_wave *live, struct block *block) {
  live->block = block;
  live->step = NULL;
}

// Does what the instruction at live->step has asked for, and moves on from it.
static void carry_out(struct live_wave *live, enum step step) {
  const struct insn *insn = *live->step++;
  switch (step) {
  case STEP_NEXT: return;
  case STEP_TAKEN: go_to(live, live->block->taken); return;
  case STEP_JUMP: go_to(live, jump_target(live)); return;
  case STEP_END: end_wave(live, insn); return;
  case STEP_BARRIER:
    tell_model_of_fence(live, insn);
    barrier_request(live, insn);
    return;
  case STEP_CACHE:
    tell_model_of_fence(live, insn);
    WATCH_GROUP(live->group, on_cache, (struct event[]){event_of(live, insn)});
    return;
  case STEP_YIELD: yield_turn(live); return;
  case STEP_PARK:
    live->step--;
    live->group->cluster->parked++;
    set_status(live, WAVE_PARKED);
    return;
  default: live->step--; stop_at(live, insn, step);
  }
}

ALWAYS_INLINE void enter_block(struct live_wave *live, struct block *block) {
  live->block = block;
  live->wave.clock += block->insn_count;
  if (UNLIKELY(!atomic_load_explicit(&block->executed, memory_order_relaxed)))
    atomic_store_explicit(&block->executed, true, memory_order_relaxed);
  WATCH_BOUND(live->group, on_block, &live->wave, block);
}

NOINLINE enum step run_watched(struct live_wave *live, const struct insn *insn) {
  if (live->wave.is_stepped) WATCH_GROUP(live->group, on_step, (struct event[]){event_of(live, insn)});
  WATCH_GROUP(live->group, before_step, &(struct step_event){event_of(live, insn), &live->wave});
  enum step step = insn->run(&live->wave, insn);
  if (step != STEP_PARK) WATCH_GROUP(live->group, after_step, &(struct step_event){event_of(live, insn), &live->wave});
  return step;
}

// The hot loop. Returns what an instruction asks for beyond a branch, or STEP_NEXT when the fuel is used up.
ALWAYS_INLINE enum step run_blocks(struct live_wave *live, bool is_watched) {
  struct block *block = live->block;
  for (const struct insn **step = live->step;; step = NULL) {
    if (!step) {
      if (live->fuel <= 0) break;
      live->fuel -= (i32)block->insn_count;
      enter_block(live, block);
      step = block->steps;
    }
    enum step asked = STEP_NEXT;
    for (const struct insn *insn; (insn = *step); step++)
      if ((asked = is_watched || UNLIKELY(live->wave.is_stepped) ? run_watched(live, insn)
                                                                 : insn->run(&live->wave, insn)) != STEP_NEXT)
        break;
    if (asked > STEP_TAKEN) {
      live->step = step;
      return asked;
    }
    block = asked == STEP_TAKEN ? block->taken : block->next;
  }
  go_to(live, block);
  return STEP_NEXT;
}

void take_step(struct live_wave *live) {
  live->fuel--;
  if (!live->step) {
    enter_block(live, live->block);
    live->step = live->block->steps;
  }
  const struct insn *insn = *live->step;
  if (!insn) go_to(live, live->block->next);
  else
    carry_out(live,
              live->group->cluster->model->late_loads ? run_with_late_loads(live, insn) : run_watched(live, insn));
}

static void take_turn(struct live_wave *live) {
  struct cluster *cluster = live->group->cluster;
  // Time passes for a wave that waits, too.
  live->wave.clock = MAX(live->wave.clock, live->group->info.round * SERIAL_TURN);
  u64 clock = live->wave.clock;
  live->yielded = false;
  if (cluster->model->serial) {
    for (live->fuel = 1 + (i32)choose(cluster, CHOOSE_TURN_LENGTH, SERIAL_TURN);
         live->fuel > 0 && live->status == WAVE_READY;)
      take_step(live);
  } else {
    // A wave that ran far ahead would seem to order, by its last flag, all that it had overwritten on the way.
    live->fuel = live->group->info.work->program->uses.polls_lds
                     ? 1 + (i32)choose(cluster, CHOOSE_TURN_LENGTH, SHORT_TURN)
                     : TURN;
    bool is_watched = live->group->watch->after_step;
    for (enum step step;
         (step = UNLIKELY(is_watched) ? run_blocks(live, true) : run_blocks(live, false)) != STEP_NEXT;) {
      carry_out(live, step);
      if (live->status != WAVE_READY) break;
    }
  }
  cluster->slot->instructions += live->wave.clock - clock;
}

static bool may_go_on(const struct cluster *cluster, i32 quantum) {
  return cluster->slot->instructions < (u64)quantum && cluster->slot->log.size < FULL_LOG && !cluster->has_stopped;
}

// Gives each wave that is ready a turn. Returns whether any did more than yield.
static bool run_group(struct group *group, u32 first, bool backwards, i32 quantum) {
  u32 waves = group->info.waves, number = first * waves >> 15; // `first` has 15 bits
  bool moved = false;
  for (u32 left = waves; left && group->ready; left--) {
    if (group->ready >> number & 1) {
      if (!may_go_on(group->cluster, quantum)) return true;
      take_turn(&group->waves[number]);
      moved |= !group->waves[number].yielded;
    }
    if (backwards) number = (number ? number : waves) - 1;
    else number = number + 1 < waves ? number + 1 : 0;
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
      if (!(group->ready >> number & 1)) continue;
      take_turn(live);
      if (!live->yielded) return true;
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
    for (u32 i = 0, at = first >> 8; i < cluster->group_count && !cluster->slot->priority; i++, at++)
      moved |= run_group(&cluster->groups[cluster->group_count > 1 ? at % cluster->group_count : 0], first >> 1,
                         first & 1, quantum);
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
      if (live->status != WAVE_PARKED) continue;
      set_status(live, WAVE_READY);
      carry_out(live, run_watched(live, *live->step));
    }
  cluster->model = model;
  note_state(cluster, true);
}
