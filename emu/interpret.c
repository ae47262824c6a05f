// Runs waves through their blocks, as gangs. Those furthest back in the code go first, so that waves which have parted
// at a branch meet again. Who runs when is the same whichever handlers and hooks carry an instruction out.
#include "emu/resident.h"

#include "emu/sleep.h"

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
  case STEP_APART: live->step--; return;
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

static void form_gang(struct gang *gang, struct group *group, u32 numbers) {
  size_t count = 0;
  EACH_BIT (number, numbers) {
    struct wave *wave = gang->waves[count] = &group->waves[number].wave;
    gang->vgprs[count++] = wave->vgpr;
  }
  gang->waves[count] = NULL;
  gang->count = (u32)count;
  gang->numbers = numbers;
}

// Returns whether a checker wants to see the next instruction of some wave.
ALWAYS_INLINE bool enter_block(struct group *group, const struct gang *gang, struct block *block) {
  if (UNLIKELY(!atomic_load_explicit(&block->executed, memory_order_relaxed)))
    atomic_store_explicit(&block->executed, true, memory_order_relaxed);
  WATCH_BOUND(group, on_block, gang, block);
  u64 count = block->insn_count;
  bool is_stepped = false;
  EACH_WAVE(wave, gang) {
    wave->clock += count;
    is_stepped |= wave->is_stepped;
  }
  return is_stepped;
}

NOINLINE enum step run_watched(struct live_wave *live, const struct insn *insn) {
  if (live->wave.is_stepped) WATCH_GROUP(live->group, on_step, (struct event[]){event_of(live, insn)});
  WATCH_GROUP(live->group, before_step, &(struct step_event){event_of(live, insn), &live->wave});
  enum step step = insn->run(&live->wave, insn);
  if (step != STEP_PARK) WATCH_GROUP(live->group, after_step, &(struct step_event){event_of(live, insn), &live->wave});
  return step;
}

void take_step(struct live_wave *live) {
  if (!live->step) {
    struct gang gang;
    form_gang(&gang, live->group, 1U << live->number);
    enter_block(live->group, &gang, live->block);
    live->step = live->block->steps;
  }
  const struct insn *insn = *live->step;
  if (!insn) go_to(live, live->block->next);
  else
    carry_out(live,
              live->group->cluster->model->late_loads ? run_with_late_loads(live, insn) : run_watched(live, insn));
}

void serve_parked_wave(struct live_wave *live) {
  set_status(live, WAVE_READY);
  carry_out(live, run_watched(live, *live->step));
}

struct turn {
  struct group *group;
  size_t most_log;
  bool sees_every_step; // some checker does
  u32 cut_short;        // the waves that were running when the fuel was used up
};

// A gang that is running. Its waves are told their place only when they part or stop.
struct running_gang {
  struct gang gang;
  bool is_stepped;
  u8 asked[MAX_GROUP_WAVES]; // enum step: what each has asked for, where they differ
};

static void leave_at(struct group *group, u32 waves, struct block *block) {
  EACH_BIT (number, waves) go_to(&group->waves[number], block);
}

// Returns what all ask for, or STEP_APART if that differs.
static NOINLINE enum step run_each_wave(struct running_gang *run, const struct insn *insn, bool sees_every_step) {
  u8 *asked = run->asked;
  u32 kinds = 0;
  bool is_stepped = sees_every_step;
  EACH_WAVE(wave, &run->gang) {
    enum step step = UNLIKELY(kinds >> STEP_TRAP)                    ? STEP_APART // the cluster stops
                     : UNLIKELY(wave->is_stepped || sees_every_step) ? run_watched(live_wave_of(wave), insn)
                                                                     : insn->run(wave, insn);
    is_stepped |= wave->is_stepped;
    kinds |= 1U << (*asked++ = step);
  }
  run->is_stepped = is_stepped;
  return kinds & (kinds - 1) ? STEP_APART : run->asked[0];
}

// The hot loop. It stops at the end of the block, or at an instruction that asks for something.
ALWAYS_INLINE enum step run_steps(struct running_gang *run, const struct insn ***step, bool sees_every_step) {
  for (const struct insn *insn; (insn = **step); ++*step) {
    enum step asked = LIKELY(insn->run_gang && !run->is_stepped) ? insn->run_gang(&run->gang, insn) : STEP_APART;
    if (LIKELY(asked == STEP_NEXT)) continue;
    if (asked == STEP_APART) asked = run_each_wave(run, insn, sees_every_step);
    if (asked != STEP_NEXT) return asked;
  }
  return STEP_NEXT;
}

static bool end_together(struct group *group, const struct gang *gang, const struct insn *insn) {
  if (gang->numbers != group->live || !barriers_lose_gang(group)) return false;
  WATCH_GROUP(group, on_gang_end, (struct gang_event[]){gang_event_of(group, gang, insn)});
  EACH_WAVE(wave, gang) live_wave_of(wave)->status = WAVE_ENDED;
  group->ready = group->live = 0;
  group->cluster->live_groups--;
  return true;
}

// Does what the waves have asked for at `*step`. Returns true, and moves the place on, if they can go on together and
// have set no others going.
static NOINLINE bool carry_out_together(struct group *group, const struct running_gang *run, enum step asked,
                                        struct block **block, const struct insn ***step) {
  const struct gang *gang = &run->gang;
  const struct insn *insn = **step;
  u32 ready = group->ready;
  if (group->shows_gangs && !(gang->numbers & ~ready)) {
    if (asked == STEP_END && end_together(group, gang, insn)) return false;
    if (asked == STEP_CACHE)
      EACH_WAVE(wave, gang) WATCH_GROUP(group, on_cache, (struct event[]){event_of(live_wave_of(wave), insn)});
    if (asked == STEP_CACHE || (asked == STEP_BARRIER && barrier_request_of_gang(group, gang, insn))) return ++*step;
  }
  const struct live_wave *first = live_wave_of(gang->waves[0]);
  bool have_parted = false;
  for (u32 i = 0; i < gang->count; i++) {
    struct live_wave *live = live_wave_of(gang->waves[i]);
    live->block = *block;
    live->step = *step;
    carry_out(live, asked == STEP_APART ? run->asked[i] : asked);
    have_parted |= live->block != first->block || live->step != first->step;
  }
  if (group->cluster->has_stopped) group->fuel = 0;
  *block = first->block;
  *step = first->step;
  return !have_parted && group->ready == ready && !(gang->numbers & ~ready);
}

// Runs waves from one place until they get to the block `join`, or past it. Returns those that stand at its start.
// NOLINTNEXTLINE(misc-no-recursion): each call has fewer waves
static u32 run_gang(struct turn *turn, u32 waves, struct block *block, const struct insn **step, struct block *join) {
  struct group *group = turn->group;
  struct slot *slot = group->cluster->slot;
  const bool sees_every_step = turn->sees_every_step;
  const u64 limit = join ? join->rank : UINT64_MAX;
  struct running_gang run;
  form_gang(&run.gang, group, waves);
  run.is_stepped = sees_every_step;
  if (step) EACH_WAVE(wave, &run.gang) run.is_stepped |= wave->is_stepped;
  do {
    if (!step) {
      if (group->fuel <= 0 || slot->log.size >= turn->most_log) {
        turn->cut_short = turn->cut_short ?: run.gang.numbers;
        break;
      }
      group->fuel -= (i32)block->insn_count;
      slot->instructions += (u64)block->insn_count * run.gang.count;
      run.is_stepped = enter_block(group, &run.gang, block) | sees_every_step;
      step = block->steps;
    }
    enum step asked = run_steps(&run, &step, sees_every_step);
    if (LIKELY(asked <= STEP_TAKEN)) {
      block = asked == STEP_TAKEN ? block->taken : block->next;
      step = NULL;
    } else if (asked == STEP_APART && (*step)->flow == FLOW_BRANCH) {
      bool is_loop = block->taken->rank < block->next->rank;
      u32 behind = 0, i = 0;
      EACH_BIT (number, run.gang.numbers) behind |= (u32)((run.asked[i++] == STEP_TAKEN) == is_loop) << number;
      struct block *ahead = is_loop ? block->next : block->taken;
      u32 arrived = run_gang(turn, behind, is_loop ? block->taken : block->next, NULL, ahead);
      if (arrived != behind) form_gang(&run.gang, group, (run.gang.numbers & ~behind) | arrived);
      block = ahead;
      step = NULL;
    } else {
      struct block *next_block = block;
      const struct insn **next_step = step;
      if (!carry_out_together(group, &run, asked, &next_block, &next_step)) return 0;
      block = next_block;
      step = next_step;
    }
  } while (step || (block->rank < limit && !(run.gang.numbers & ~group->ready)));
  u32 arrived = block == join ? run.gang.numbers & group->ready : 0;
  leave_at(group, run.gang.numbers & ~arrived, block);
  return arrived;
}

static bool is_behind(const struct live_wave *live, const struct live_wave *other) {
  return live->block == other->block ? (uintptr_t)live->step < (uintptr_t)other->step
                                     : live->block->rank < other->block->rank;
}

u32 run_waves(struct group *group, u32 waves, size_t most_log, u32 *started) {
  struct turn turn = {group, most_log, group->watch->after_step, 0};
  for (u32 ready; (ready = waves & group->ready) && !turn.cut_short && !group->cluster->has_stopped;) {
    const struct live_wave *last = &group->waves[__builtin_ctz(ready)], *next = NULL;
    u32 together = 0;
    EACH_BIT (number, ready) {
      const struct live_wave *live = &group->waves[number];
      if (live->block == last->block && live->step == last->step) together |= 1U << number;
      else if (is_behind(live, last)) next = last, last = live, together = 1U << number;
      else if (!next || is_behind(live, next)) next = live;
    }
    *started |= together;
    struct block *join = next ? next->block : NULL;
    leave_at(group, run_gang(&turn, together, last->block, last->step, join), join);
  }
  return turn.cut_short ? waves & group->ready & ~turn.cut_short : 0;
}
