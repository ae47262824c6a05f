// Past the end of its list, a schedule of steps stays with a wave until that ends or waits, and then takes the next.
#include "emu/steps.h"

#include "emu/rehearsal.h"
#include "isa/classes.h"

enum { STEPS_PER_ROUND = 256, LONGEST_STEP = 1 << 16, POLL_BUDGET = 4096 };

bool is_timed_barrier(const struct insn *insn) {
  if (!(insn->flags & INSN_BARRIER) || !insn->program->config.target->has_split_barriers) return false;
  const struct operand *id = insn->operand_count ? &insn->operand[0] : NULL;
  return insn->implicit_writes || !id || id->kind != OPERAND_CONSTANT || (i16)id->value != BARRIER_WORKGROUP;
}

static bool begins_step(const struct insn *insn) {
  return ((insn->memory.reads || insn->memory.writes) && !insn_is(insn, CLASS_SCRATCH)) || is_timed_barrier(insn);
}

static bool is_at_step(const struct live_wave *live) { return live->step && *live->step && begins_step(*live->step); }

// A wave that sleeps here only lets others go first.
static void run_one(struct live_wave *live) {
  take_step(live);
  live->group->cluster->slot->instructions++;
  if (live->status == WAVE_ASLEEP) set_status(live, WAVE_READY);
}

// Brings every wave to its next step. One that computes for long is left where it is, and goes on as a step of its own.
static void settle(struct stepper *stepper) {
  u64 left_behind = 0;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (u32 wave = 0; wave < MOST_STEPPED_WAVES && !stepper->dispatch->machine->stop; wave++) {
      struct live_wave *live = stepper->waves[wave];
      u32 count = 0;
      for (; live && !(left_behind >> wave & 1) && live->status == WAVE_READY && !is_at_step(live) &&
             count < LONGEST_STEP;
           count++)
        run_one(live);
      has_moved |= count > 0;
      left_behind |= (u64)(count == LONGEST_STEP) << wave;
    }
  }
}

static bool would_poll_in_vain(const struct live_wave *live) {
  if (!is_at_step(live) || !(*live->step)->memory.may_spin) return false;
  struct stage stage = {live->group->cluster->dispatch->machine, .budget = POLL_BUDGET, .wants_one_access = true};
  struct spin spin;
  bool is_in_vain = rehearse(&stage, live, &spin) && !stage.churned.count && !spin.signals;
  map_free(&stage.churned);
  return is_in_vain;
}

static void find_enabled(struct stepper *stepper) {
  stepper->enabled = 0;
  stepper->blocked &= stepper->judged;
  for (u32 wave = 0; wave < MOST_STEPPED_WAVES; wave++) {
    const struct live_wave *live = stepper->waves[wave];
    if (!live || live->status != WAVE_READY) continue;
    if (!(stepper->judged >> wave & 1)) stepper->blocked |= (u64)would_poll_in_vain(live) << wave;
    stepper->judged |= 1ULL << wave;
    stepper->enabled |= 1ULL << wave & ~stepper->blocked;
  }
}

// A run of a wave that cannot take a step is passed over.
static u32 propose(struct stepper *stepper) {
  enum { LONGEST_RUN = 1024 };
  const step_list *list = &stepper->dispatch->policy.steps;
  for (; stepper->next_run < list->count; stepper->next_run++, stepper->used_of_run = 0) {
    const struct step_run *run = &list->items[stepper->next_run];
    if (stepper->enabled >> run->wave & 1 && stepper->used_of_run++ < run->count) return run->wave;
  }
  const struct live_wave *last = stepper->waves[stepper->last];
  bool has_had_enough = stepper->taken.count && stepper->taken.items[stepper->taken.count - 1].count % LONGEST_RUN == 0;
  return next_wave_in(stepper->enabled, stepper->last + (last && (has_yielded(last) || has_had_enough)));
}

void step_list_add(step_list *list, u32 wave, u32 count) {
  if (list->count && list->items[list->count - 1].wave == wave) list->items[list->count - 1].count += count;
  else VEC_PUSH(list, (struct step_run){wave, count});
}

// Returns whether its cluster goes on, since another may be waiting for its room.
static bool step_wave(struct stepper *stepper, u32 wave) {
  struct live_wave *live = stepper->waves[wave];
  stepper->judged &= is_at_step(live) && (*live->step)->memory.writes ? 0 : ~(1ULL << wave);
  stepper->last = wave;
  step_list_add(&stepper->taken, wave, 1);
  live->group->yielded &= ~(1U << live->number);
  run_one(live);
  settle(stepper);
  if (stepper->guide) stepper->guide->after_step(stepper->guide, stepper);
  return live->group->cluster->live_groups;
}

#define EACH_CLUSTER(each, of)                                                                                         \
  VEC_EACH (slot, &(of)->machine->slots)                                                                               \
    for (struct cluster *each = (*slot)->dispatch == (of) ? (*slot)->cluster : NULL; each; each = NULL)

void stepper_advance(struct stepper *stepper) {
  struct consan_device *machine = stepper->dispatch->machine;
  memset((void *)stepper->waves, 0, sizeof stepper->waves);
  stepper->judged = 0;
  EACH_CLUSTER (cluster, stepper->dispatch)
    EACH_GROUP (group, cluster) {
      group->info.round = machine->progress.rounds;
      EACH_LIVE_WAVE (live, group) stepper->waves[wave_in_launch(&group->info, live->number)] = live;
    }
  settle(stepper);
  find_enabled(stepper);
  bool goes_on = true;
  for (u32 left = STEPS_PER_ROUND; left && goes_on && stepper->enabled && !machine->stop && !stepper->is_given_up;
       left--) {
    u32 wave = propose(stepper);
    if (stepper->guide) wave = stepper->guide->choose(stepper->guide, stepper, wave);
    stepper->is_given_up = wave == NO_WAVE;
    goes_on = !stepper->is_given_up && step_wave(stepper, wave);
    find_enabled(stepper);
  }
  EACH_CLUSTER (cluster, stepper->dispatch) {
    cluster->slot->can_run = false;
    EACH_GROUP (group, cluster) cluster->slot->can_run |= group->ready != 0;
    cluster->slot->waiting = !stepper->enabled;
    if (!cluster->live_groups) cluster_end(cluster->slot, 0);
  }
}

void stepper_destroy(struct stepper *stepper) {
  if (stepper) VEC_FREE(&stepper->taken);
  free(stepper);
}
