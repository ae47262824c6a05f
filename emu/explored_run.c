// Source-set dynamic partial-order reduction (Abdulla, Aronis, Jonsson and Sagonas, POPL 2014), with sleep sets. A poll
// that would fail takes no step, so one that succeeds is tried before each write that it may have waited for.
#include "emu/explored_run.h"

#include "emu/hang.h"
#include "emu/wave_copy.h"
#include "isa/classes.h"
#include "support/hash.h"

enum { MOST_STEPS = 1 << 13 };
#define NO_CYCLE UINT32_MAX

typedef u32 step_clock[MOST_STEPPED_WAVES];

struct recording {
  struct step_guide guide;
  struct explored_run *run;
  VEC(const struct branch *) path; // from the last to the first
  u32 first_new;                   // the races of earlier steps have been found by the parent's run

  u64 asleep;
  struct step_footprint sleepers[MOST_STEPPED_WAVES];
  step_clock clocks[MOST_STEPPED_WAVES];
  struct barrier_clocks {
    step_clock arriving, completed;
  } *barriers; // for each workgroup and barrier
  u64 blocked;

  // Of the step at hand:
  VEC(struct touched {
    struct byte_range range;
    const u8 *bytes;
  }) touched;
  bool is_ordered;

  u64 memory_hash, wave_hashes[MOST_STEPPED_WAVES];
  struct map depth_of_state; // plus 1
  u32 cycle_end;             // the depth at which a state first came back
};

bool footprints_conflict(const struct step_footprint *a, const struct step_footprint *b) {
  if ((!a->writes && !b->writes) || (a->accumulates && a->accumulates == b->accumulates)) return false;
  for (u32 i = 0, j = 0; i < a->range_count && j < b->range_count;) {
    if (a->ranges[i].end <= b->ranges[j].start) i++;
    else if (b->ranges[j].end <= a->ranges[i].start) j++;
    else return true;
  }
  return false;
}

static void join_clock(u32 *into, const u32 *other) {
  for (u32 wave = 0; wave < MOST_STEPPED_WAVES; wave++) into[wave] = MAX(into[wave], other[wave]);
}

static bool follows(const u32 *clock, const struct explored_run *run, u32 index) {
  return clock[run->steps.items[index].wave] > index;
}

// Asks for a run in which `later`, whose index is `end`, comes before the step at `index`. It begins with a wave that
// can go first among the steps in between which do not follow that one.
static void reverse(struct explored_run *run, u32 index, const struct taken_step *later, u32 end) {
  const struct taken_step *earlier = &run->steps.items[index];
  u32 firsts[MOST_STEPPED_WAVES], wave_count = 0;
  u64 seen = 0, initials = 0;
  for (u32 at = index + 1; at <= end; at++) {
    const struct taken_step *step = at < end ? &run->steps.items[at] : later;
    if (seen >> step->wave & 1 || (at < end && follows(step->clock, run, index))) continue;
    bool is_initial = true;
    for (u32 i = 0; i < wave_count; i++) is_initial &= !follows(step->clock, run, firsts[i]);
    if (at == end && is_initial && earlier->blocked >> step->wave & 1) return; // it would poll in vain there
    seen |= 1ULL << step->wave;
    initials |= (u64)is_initial << step->wave;
    firsts[wave_count++] = at;
  }
  if (initials & earlier->enabled) {
    VEC_PUSH(&run->reversals, (struct reversal){index, next_wave_in(initials & earlier->enabled, later->wave),
                                                initials & earlier->enabled});
    return;
  }
  // Their workgroup has not started, and any wave may be what makes room for it.
  EACH_BIT (wave, earlier->enabled) VEC_PUSH(&run->reversals, (struct reversal){index, (u32)wave, 1ULL << wave});
}

// Gives the step its clock, from the conflicts before it, and reverses those that nothing else orders.
static void find_races(struct recording *recording, struct taken_step *step, u32 index) {
  struct explored_run *run = recording->run;
  step_clock own;
  VEC(u32) races = {0};
  memcpy(own, recording->clocks[step->wave], sizeof own);
  memcpy(step->clock, own, sizeof own);
  for (u32 at = step->footprint.range_count ? index : 0; at--;) {
    const struct taken_step *earlier = &run->steps.items[at];
    if (follows(step->is_await ? own : step->clock, run, at) ||
        !footprints_conflict(&earlier->footprint, &step->footprint))
      continue;
    if (at < recording->cycle_end && index >= recording->first_new && !run->only_follows) VEC_PUSH(&races, at);
    join_clock(step->clock, earlier->clock);
  }
  VEC_EACH (at, &races) reverse(run, *at, step, index);
  VEC_FREE(&races);
  step->clock[step->wave] = index + 1;
}

static void try_every_wave(struct explored_run *run, u32 first, u32 end) {
  for (u32 depth = first; depth < end; depth++)
    EACH_BIT (wave, run->steps.items[depth].enabled)
      VEC_PUSH(&run->reversals, (struct reversal){depth, (u32)wave, 1ULL << wave});
}

static u64 hash_of_touched(const struct recording *recording) {
  u64 hash = 0;
  VEC_EACH (touched, &recording->touched)
    for (u64 at = touched->range.start; touched->bytes && at < touched->range.end; at++)
      hash += hash_pair(at, touched->bytes[at - touched->range.start]);
  return hash;
}

static int by_start(const void *a, const void *b) {
  u64 left = ((const struct byte_range *)a)->start, right = ((const struct byte_range *)b)->start;
  return (left > right) - (left < right);
}

static void merge_touched(struct recording *recording) {
  struct touched *items = recording->touched.items, *last = items;
  if (!recording->touched.count) return;
  qsort(items, recording->touched.count, sizeof *items, by_start);
  VEC_EACH (touched, &recording->touched) {
    if (touched->range.start > last->range.end) *++last = *touched;
    else last->range.end = MAX(last->range.end, touched->range.end);
  }
  recording->touched.count = (size_t)(last - items) + 1;
}

static struct taken_step *step_at_hand(const struct recording *recording) {
  return &recording->run->steps.items[recording->run->steps.count - 1];
}

static void on_access(void *state, struct access_event *event) {
  struct recording *recording = ((const struct check_context *)state)->owner;
  const struct access *access = event->access;
  if (access->space == SPACE_SCRATCH || recording->is_ordered) return;
  recording->memory_hash +=
      hash_of_touched(recording); // of an earlier access of the same instruction, which is not final
  EACH_BIT (lane, access->lanes) {
    u64 address = access->base + access->offset[lane];
    u64 start = event->allocation ? address : 1ULL << 63 | event->event.group->serial << 20 | address;
    const u8 *bytes = event->allocation ? allocation_at(event->allocation, address) : event->event.group->lds + address;
    VEC_PUSH(&recording->touched, (struct touched){{start, start + access->bytes}, bytes});
  }
  merge_touched(recording);
  recording->memory_hash -= hash_of_touched(recording);
}

// A step's access is its first instruction, and a barrier that comes later in the step follows all that the access
// does.
static void order_step(struct recording *recording) {
  if (recording->is_ordered) return;
  recording->is_ordered = true;
  struct explored_run *run = recording->run;
  struct taken_step *step = step_at_hand(recording);
  struct byte_range *ranges = ARENA_ARRAY(&run->arena, struct byte_range, recording->touched.count);
  VEC_EACH (touched, &recording->touched) ranges[step->footprint.range_count++] = touched->range;
  step->footprint.ranges = ranges;
  recording->memory_hash += hash_of_touched(recording);
  recording->touched.count = 0;
  find_races(recording, step, (u32)run->steps.count - 1);
  memcpy(recording->clocks[step->wave], step->clock, sizeof step->clock);
}

static void pass_clock(struct recording *recording, const struct event *event, u32 barrier, enum barrier_stage stage) {
  const struct group_info *group = event->group;
  u64 owner = group->serial - group->work->first_group - (barrier == BARRIER_OF_CLUSTER ? group->index_in_cluster : 0);
  struct barrier_clocks *clocks = &recording->barriers[owner * BARRIER_COUNT + barrier];
  u32 *own = recording->clocks[wave_in_launch(group, event->wave)];
  order_step(recording);
  if (stage == BARRIER_SIGNALLED) join_clock(clocks->arriving, own);
  else if (stage == BARRIER_COMPLETED) memcpy(clocks->completed, clocks->arriving, sizeof clocks->completed);
  else join_clock(own, clocks->completed);
}

static void on_barrier(void *state, const struct barrier_event *event) {
  pass_clock(((const struct check_context *)state)->owner, &event->event, event->barrier, event->stage);
}

// The workgroup's barrier no longer waits for it.
static void on_wave_end(void *state, const struct event *event) {
  pass_clock(((const struct check_context *)state)->owner, event, BARRIER_OF_GROUP, BARRIER_SIGNALLED);
}

static const struct checker step_checker = {
    .name = "steps", .on_access = on_access, .on_barrier = on_barrier, .on_wave_end = on_wave_end};

static const struct insn *next_insn(const struct live_wave *live) {
  return live->step && *live->step ? *live->step : live->block->insns;
}

// A run that comes back to a state has nothing new ahead. It goes on for the checkers' sake, and fairly.
static void look_for_cycle(struct recording *recording, const struct stepper *stepper, u32 depth) {
  u64 hash = recording->memory_hash;
  for (u32 wave = 0; wave < MOST_STEPPED_WAVES; wave++) {
    const struct live_wave *live = stepper->waves[wave];
    if (!live || live->status == WAVE_ENDED) continue;
    const struct insn *next = next_insn(live);
    if (wave == stepper->last || !recording->wave_hashes[wave] || stepper->dispatch->job->work.group_waves > 1)
      recording->wave_hashes[wave] = wave_state_hash(&live->wave, &live->scratch, next);
    hash += hash_pair(recording->wave_hashes[wave], (u64)live->completed_barriers << 16 | wave << 8 | live->status);
  }
  uintptr_t before = (uintptr_t)map_get(&recording->depth_of_state, hash);
  map_put(&recording->depth_of_state, hash, (void *)(depth + 1ULL)); // NOLINT(performance-no-int-to-ptr): a number
  if (!before) return;
  recording->cycle_end = depth;
  recording->asleep = 0;
  try_every_wave(recording->run, (u32)before - 1, depth);
}

static u32 choose(struct step_guide *guide, const struct stepper *stepper, u32 wave) {
  struct recording *recording = CONTAINER_OF(guide, struct recording, guide);
  struct explored_run *run = recording->run;
  u32 depth = (u32)run->steps.count;
  if (depth == MOST_STEPS) return NO_WAVE;
  if (recording->cycle_end == NO_CYCLE && !run->only_follows) look_for_cycle(recording, stepper, depth);
  u64 asleep = recording->asleep;
  const struct branch *branch = recording->path.count ? recording->path.items[recording->path.count - 1] : NULL;
  if (branch && branch->depth == depth) {
    recording->path.count--;
    wave = branch->wave;
    for (const struct branch *elder = branch->elder; elder; elder = elder->elder) {
      recording->asleep |= 1ULL << elder->wave;
      recording->sleepers[elder->wave] = elder->footprint;
    }
  } else if (recording->cycle_end != NO_CYCLE) {
    wave = next_wave_in(stepper->enabled, (u32)(hash_mix(depth) % (64 - (u32)__builtin_clzll(stepper->enabled))));
  } else {
    run->is_repeat = !(stepper->enabled & ~asleep);
    if (run->is_repeat) return NO_WAVE;
    wave = next_wave_in(stepper->enabled & ~asleep, wave);
  }
  const struct live_wave *live = stepper->waves[wave];
  const struct insn *insn = next_insn(live);
  bool is_barrier = is_timed_barrier(insn);
  struct step_footprint footprint = {.writes = insn->memory.writes || is_barrier};
  if (insn_is(insn, CLASS_COMMUTES) && !insn->memory.returns) footprint.accumulates = insn->memory.atomic;
  VEC_PUSH(&run->steps,
           (struct taken_step){
               insn, footprint, wave, insn->memory.may_spin, stepper->enabled, stepper->blocked, asleep, {0}});
  u64 cluster = 3ULL << 62 | live->group->cluster->slot->serial << 1;
  if (is_barrier) VEC_PUSH(&recording->touched, (struct touched){{cluster, cluster + 1}, NULL});
  recording->is_ordered = false;
  return wave;
}

static void after_step(struct step_guide *guide, UNUSED const struct stepper *stepper) {
  struct recording *recording = CONTAINER_OF(guide, struct recording, guide);
  order_step(recording);
  EACH_BIT (wave, recording->asleep)
    if (footprints_conflict(&recording->sleepers[wave], &step_at_hand(recording)->footprint))
      recording->asleep &= ~(1ULL << wave);
}

// Steps that were never taken might have been, earlier.
static void reverse_the_untaken(struct recording *recording) {
  static const struct byte_range everything = {0, UINT64_MAX};
  struct explored_run *run = recording->run;
  u32 count = (u32)run->steps.count;
  if (run->rerun.machine->stop > CONSAN_TIMEOUT && count && count <= recording->cycle_end)
    try_every_wave(run, count - 1, count);
  EACH_BIT (wave, recording->blocked)
    find_races(recording,
               &(struct taken_step){.footprint = {&everything, 1, true, NULL}, .wave = (u32)wave, .is_await = true},
               count);
}

static void play(struct recording *recording) {
  struct explored_run *run = recording->run;
  struct consan_device *machine = run->rerun.machine;
  enum consan_state state = rerun_start(&run->rerun) ? CONSAN_BUSY : CONSAN_WAITING;
  while (state == CONSAN_BUSY) {
    state = advance_one_round(machine);
    const struct stepper *stepper = machine->running.count ? machine->running.items[0]->stepper : NULL;
    recording->blocked = stepper ? stepper->blocked : 0;
    if (stepper && stepper->is_given_up) break;
    // Waiting for patience to run out would cost each run of a hang more than the whole exploration.
    if (state == CONSAN_BUSY && (!stepper->enabled || recording->cycle_end != NO_CYCLE) &&
        try_proof(machine) == PROOF_HANG)
      state = CONSAN_STOPPED;
  }
  run->has_ended = state == CONSAN_IDLE || machine->stop > CONSAN_TIMEOUT;
}

void explored_run_play(struct explored_run *run) {
  struct recording *recording = NEW(struct recording);
  *recording = (struct recording){{choose, after_step},
                                  run,
                                  .first_new = run->branch ? run->branch->depth : 0,
                                  .is_ordered = true,
                                  .cycle_end = NO_CYCLE};
  for (const struct branch *branch = run->branch; branch; branch = branch->parent) VEC_PUSH(&recording->path, branch);
  recording->barriers = allocate(run->rerun.original->job->work.groups * BARRIER_COUNT * sizeof *recording->barriers);
  rerun_create(&run->rerun);
  run->rerun.machine->guide = &recording->guide;
  watch_add(&run->rerun.machine->watch, &step_checker, (struct check_context){.owner = recording});
  play(recording);
  reverse_the_untaken(recording);
  VEC_FREE(&recording->path);
  VEC_FREE(&recording->touched);
  map_free(&recording->depth_of_state);
  free(recording->barriers);
  free(recording);
}

step_list explored_run_steps(const struct explored_run *run) {
  step_list list = {0};
  VEC_EACH (step, &run->steps) step_list_add(&list, step->wave, 1);
  return list;
}

void explored_run_free(struct explored_run *run) {
  rerun_destroy(&run->rerun);
  VEC_FREE(&run->steps);
  VEC_FREE(&run->reversals);
  arena_free(&run->arena);
}
