// The schedules of one launch.
#include "emu/schedules.h"

#include "checkers/race/race.h"
#include "emu/explore.h"
#include "emu/steps.h"
#include "isa/classes.h"
#include "support/finding_kinds.h"

enum {
  // Of each kernel and shape.
  RETRIED_LAUNCHES = 2,
  // Other schedules may cost half of what the work itself has cost so far. Each of the first launches that are retried
  // adds about what a process takes to start, so that small ones are tried under every schedule.
  FREE_INSTRUCTIONS = 1 << 16,
  FREE_LAUNCHES = 32,

  SET_UP_COST = 4096,
  BYTES_PER_INSTRUCTION = 16,
  ROUND_COST = 32,
};

// In the order of how much each has found.
static const struct policy hostile[] = {
    {.kind = SCHEDULE_AHEAD},
    {.kind = SCHEDULE_REVERSED},
    {.kind = SCHEDULE_HELD, .held_after = 1},
    {.kind = SCHEDULE_HELD, .held_after = 2},
    {.kind = SCHEDULE_HELD, .held_after = 3},
    {.kind = SCHEDULE_HELD, .held_after = 4},
};

static bool has_exact_engine(const struct consan_device *machine) {
  return machine->engines.set & (1 << CONSAN_INLINE_SHADOW | 1 << CONSAN_RECORD_REPLAY) &&
         !machine->options.consan_limits;
}

static bool is_to_be_retried(const struct dispatch *dispatch) {
  const struct consan_device *machine = dispatch->machine;
  return !machine->options.schedule && !dispatch->launch.unchecked && !machine->options.trace.on_step &&
         (machine->options.explores || (has_exact_engine(machine) && dispatch->total->retried < RETRIED_LAUNCHES));
}

void schedules_begin(struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  const struct work *work = &dispatch->job->work;
  const struct synchronisation *uses = &work->program->uses;
  bool may_synchronise =
      uses->acquires_global || uses->polls_lds || work->cluster_groups > 1 || dispatch->named_barriers;
  bool is_named =
      machine->options.schedule && (machine->named_launch == EVERY_LAUNCH || machine->named_launch == work->number);
  struct policy policy = is_named ? machine->named_policy : policy_of_seed(machine->options.seed, may_synchronise);
  if (policy.kind == SCHEDULE_STEPS && !can_be_stepped(work)) policy.kind = SCHEDULE_ROUNDS;
  policy.varies_room &= !dispatch->launch.is_cooperative;
  dispatch->policy = dispatch->usual_policy = policy;
  dispatch->wants_journal =
      (is_to_be_retried(dispatch) && (may_synchronise || machine->options.explores)) || policy.varies_room;
  if (policy.kind != SCHEDULE_STEPS) return;
  dispatch->stepper = NEW(struct stepper);
  *dispatch->stepper = (struct stepper){.dispatch = dispatch, .guide = machine->guide};
}

// What the instructions that have run show.
struct timed_instructions {
  bool synchronise; // in LDS, or by barriers that only count
  bool read_clock;
  // For LDS, and for global memory: the result of their atomics depends on their order.
  bool are_ordered[2];
  atomic_fn *atomic[2];
};

static void survey(struct timed_instructions *found, const struct insn *insn) {
  const struct memory_use *memory = &insn->memory;
  found->read_clock |= insn->flags & INSN_CLOCK;
  found->synchronise |= is_timed_barrier(insn);
  if (memory->queues >> QUEUE_LDS & 1)
    found->synchronise |= memory->may_spin || memory->returns || (memory->reads && memory->scope);
  for (u32 is_global = 0; is_global < 2 && memory->atomic; is_global++) {
    if (insn->unit != UNIT_FLAT && is_global == (insn->unit == UNIT_LDS)) continue;
    found->are_ordered[is_global] |=
        !insn_is(insn, CLASS_COMMUTES) || (found->atomic[is_global] && found->atomic[is_global] != memory->atomic);
    found->atomic[is_global] = memory->atomic;
  }
}

enum timing { UNTIMED, MAY_BE_TIMED, SYNCHRONISES };

// A launch with no race reads the same values under every schedule, unless some read is meant to meet a write.
static enum timing timing_of(const struct dispatch *dispatch) {
  const struct work *work = &dispatch->job->work;
  const struct journal *journal = &dispatch->machine->memory.journal;
  struct timed_instructions found = {0};
  VEC_EACH (block, &work->program->blocks)
    for (u32 i = 0; (*block)->executed && i < (*block)->insn_count; i++) survey(&found, &(*block)->insns[i]);
  bool meets = dispatch->polls && !journal->is_kept,
       is_timed = found.read_clock || (dispatch->polls && dispatch->had_company);
  is_timed |= found.are_ordered[false] || (found.are_ordered[true] && !journal->is_kept);
  // Stores that are atomic too may land in either order, and a barrier may let a wave read the result.
  VEC_EACH (used, &journal->used) {
    u8 uses = (*used)->uses;
    if (uses & MEMORY_AWAITED && (*used)->host_visible) return MAY_BE_TIMED; // the host's part cannot be run again
    meets |= uses & MEMORY_AWAITED && uses & MEMORY_WRITTEN;
    is_timed |= uses & MEMORY_LOADED &&
                (uses & MEMORY_UPDATED ? found.are_ordered[true] || uses & MEMORY_STORED : uses & MEMORY_MARKED);
  }
  if (work->groups * work->group_waves == 1) return dispatch->polls && dispatch->had_company ? MAY_BE_TIMED : UNTIMED;
  return meets || found.synchronise ? SYNCHRONISES : is_timed ? MAY_BE_TIMED : UNTIMED;
}

bool has_findings(const struct dispatch *dispatch, bool only_errors) {
  const struct consan_device *machine = dispatch->machine;
  u64 first = dispatch->job->work.first_group;
  bool any = only_errors && findings_occur_from(&machine->findings, first, true);
  EACH_BIT (engine, machine->engines.set)
    any |= findings_occur_from(&machine->engines.each[engine].findings, first, only_errors);
  return any;
}

struct rerun rerun_under(const struct dispatch *dispatch, struct policy policy, u64 budget) {
  const struct consan_options *options = &dispatch->machine->options;
  policy.seed = options->seed;
  return (struct rerun){dispatch, policy, budget,
                        .checks = options->checks & (CONSAN_CHECK_RACE | CONSAN_CHECK_BOUNDS | CONSAN_CHECK_BARRIER |
                                                     CONSAN_CHECK_UNINITIALIZED)};
}

static u64 set_up_cost(const struct consan_device *machine) {
  return SET_UP_COST + journal_bytes(&machine->memory) / BYTES_PER_INSTRUCTION + 16 * machine->memory.table.count;
}

u64 rerun_cost(const struct rerun *rerun) {
  const struct consan_device *machine = rerun->machine;
  return set_up_cost(rerun->original->machine) + machine->progress.instructions + machine->retried_instructions +
         ROUND_COST * (machine->progress.rounds - rerun->original->first_round);
}

static struct findings *holder_of(struct consan_device *machine, u64 identity) {
  EACH_BIT (engine, machine->engines.set)
    if (map_get(&machine->engines.each[engine].findings.by_identity, identity))
      return &machine->engines.each[engine].findings;
  return map_get(&machine->findings.by_identity, identity) ? &machine->findings : NULL;
}

static int by_value(const void *a, const void *b) {
  return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

identity_list new_findings(const struct rerun *rerun) {
  identity_list list = {0};
  const struct findings *sources[] = {&rerun->machine->findings,
                                      &rerun->machine->engines.each[CONSAN_INLINE_SHADOW].findings};
  for (size_t i = 0; i < COUNT_OF(sources); i++)
    MAP_EACH (entry, &sources[i]->by_identity) {
      const struct kept_finding *kept = entry->value;
      bool is_unproved = kept->provisional_for && rerun->machine->stop <= CONSAN_TIMEOUT;
      if (!is_unproved && strcmp(kept->finding.kind, "timeout") != 0 &&
          !holder_of(rerun->original->machine, entry->key))
        VEC_PUSH(&list, entry->key);
    }
  if (list.count) qsort(list.items, list.count, sizeof *list.items, by_value);
  return list;
}

void adopt_finding(const struct rerun *rerun, u64 identity, const struct policy *policy, const struct site *steps,
                   u32 step_count) {
  struct consan_device *machine = rerun->original->machine;
  char *name = schedule_name(policy, rerun->original->job->work.number);
  findings_adopt(&machine->findings, holder_of(rerun->machine, identity), identity, name, steps, step_count);
  struct kept_finding *kept = map_get(&machine->findings.by_identity, identity);
  kept->provisional_for = 0;
  if (rerun->machine->stop > CONSAN_TIMEOUT &&
      finding_kind_has(kept->finding.kind, NULL, FINDING_STOPS_RUN | FINDING_MAY_FAULT))
    machine->other_stop = MAX(machine->other_stop, rerun->machine->stop);
  free(name);
}

// Returns how many ran to their end.
static u64 try_hostile_schedules(struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  machine->hostile.launches++;
  u64 tried = 0, allowance = FREE_INSTRUCTIONS * MIN(machine->hostile.launches, FREE_LAUNCHES);
  allowance += machine->progress.instructions / 2;
  if (machine->engines.detector) race_trim(machine->engines.detector);

  for (const struct policy *policy = hostile;
       policy < hostile + COUNT_OF(hostile) && can_rewind(dispatch) && !has_findings(dispatch, true);) {
    u64 left = allowance - MIN(allowance, machine->hostile.instructions);
    if (left < 2 * set_up_cost(machine)) break;
    // What is too little for a whole run is shared, since most faults show among the first workgroups too.
    u64 budget = left > 2 * dispatch->instructions || policy > hostile ? left : left / 2;
    struct rerun rerun = rerun_under(dispatch, *policy, budget);
    rerun.threads = machine->options.threads;
    rerun_create(&rerun);
    enum consan_state state = rerun_start(&rerun) ? CONSAN_BUSY : CONSAN_WAITING;
    while (state == CONSAN_BUSY && rerun_cost(&rerun) < budget) state = consan_advance(rerun.machine);
    machine->hostile.instructions += rerun_cost(&rerun);

    if (!rerun_needs_more_copies(&rerun)) {
      identity_list found = new_findings(&rerun);
      VEC_EACH (identity, &found) adopt_finding(&rerun, *identity, policy, NULL, 0);
      tried += state == CONSAN_IDLE || rerun.machine->stop > CONSAN_TIMEOUT || found.count;
      VEC_FREE(&found);
      policy++;
    }
    rerun_destroy(&rerun);
  }
  return tried;
}

void try_other_schedules(struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  struct launch_total *total = dispatch->total;
  if (machine->lender || machine->stop) return;
  enum timing timing = timing_of(dispatch);
  bool is_one_wave = dispatch->job->work.groups * dispatch->job->work.group_waves == 1;
  bool is_free_of_races = has_exact_engine(machine) && !dispatch->launch.unchecked && !has_findings(dispatch, false);
  // The order of atomics can change the output of a launch whose verdict it cannot change.
  bool has_output_to_try = machine->options.explores && machine->options.is_right && !is_one_wave;
  if (timing == UNTIMED && (is_free_of_races || is_one_wave) && !has_output_to_try) {
    total->complete++;
  } else if (is_to_be_retried(dispatch) && machine->options.explores) {
    explore_begin(dispatch);
  } else if (is_to_be_retried(dispatch) && timing == SYNCHRONISES && dispatch->wants_journal &&
             machine->memory.journal.keeps_all) {
    total->retried++;
    u64 tried = 1 + try_hostile_schedules(dispatch);
    total->dispatch.schedules = MAX(total->dispatch.schedules, tried);
  }
}
