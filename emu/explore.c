// The tree of runs. Batches are played side by side and taken in one by one, so the threads change nothing.
#include "emu/explore.h"

#include "emu/shrink.h"
#include "support/hash.h"

#include <inttypes.h>

enum {
  BATCH = 32,
  MOST_RUNS = 1 << 20,
  RUNS_AFTER_ERROR = 1 << 12, // the verdict is settled by then, and a racy kernel has more orders than can be tried
  SPARE_INSTRUCTIONS = 1 << 20,
  MOST_DRAWN_STEPS = 200,
};

// A step at which runs part.
struct fork {
  const struct branch *youngest;
  u64 waves;
};

struct exploration {
  struct dispatch *dispatch;
  VEC(struct branch *) waiting;
  struct map forks;
  struct arena arena;
  u64 runs, most_runs, schedules, too_long;
  struct explored_run batch[BATCH];
};

static void start_afresh(struct exploration *exploration) {
  exploration->waiting.count = exploration->schedules = exploration->too_long = 0;
  map_free(&exploration->forks);
  VEC_PUSH(&exploration->waiting, NULL);
}

static void name_gap(const struct dispatch *dispatch, const char *name, char *why) {
  char *message = format_text("not every schedule of %s was tried: %s", dispatch->job->work.name, why);
  findings_add_gap(&dispatch->machine->findings, "explore", name, message);
  free(message);
  free(why);
}

void explore_begin(struct dispatch *dispatch) {
  if (!can_be_stepped(&dispatch->job->work)) {
    name_gap(dispatch, "too-large", format_text("it has more than %d waves", MOST_STEPPED_WAVES));
  } else if (!can_rewind(dispatch) || !dispatch->machine->memory.journal.keeps_all) {
    name_gap(dispatch, "not-rewound",
             copy_text("it calls the host, runs beside other work, or writes too much to be run again"));
  } else {
    struct exploration *exploration = dispatch->machine->exploration = NEW(struct exploration);
    exploration->dispatch = dispatch;
    exploration->most_runs = MOST_RUNS;
    start_afresh(exploration);
  }
}

void explore_stop(struct consan_device *machine, const char *why) {
  struct exploration *exploration = machine->exploration;
  struct launch_total *total = exploration->dispatch->total;
  if (why)
    name_gap(exploration->dispatch, "budget",
             format_text("%s after %" PRIu64 " schedules, with at least %zu more to go", why, exploration->schedules,
                         exploration->waiting.count));
  else if (exploration->too_long)
    name_gap(exploration->dispatch, "too-long",
             format_text("%" PRIu64 " of them ran too long, or waited for the host", exploration->too_long));
  else total->complete++;
  total->dispatch.schedules = MAX(total->dispatch.schedules, exploration->schedules);
  exploration->dispatch->is_explored = true;
  VEC_FREE(&exploration->waiting);
  map_free(&exploration->forks);
  arena_free(&exploration->arena);
  free(exploration);
  machine->exploration = NULL;
  machine->progress.schedules = machine->progress.schedules_waiting = 0;
}

static void note_run(struct exploration *exploration, struct branch *branch, const struct explored_run *run) {
  branch->has_run = true;
  if (branch->depth >= run->steps.count) return;
  branch->footprint = run->steps.items[branch->depth].footprint;
  if (branch->footprint.range_count)
    branch->footprint.ranges = arena_copy(&exploration->arena, branch->footprint.ranges,
                                          branch->footprint.range_count * sizeof(struct byte_range));
}

static void add_branch(struct exploration *exploration, const struct explored_run *run,
                       const struct reversal *reversal) {
  const struct taken_step *step = &run->steps.items[reversal->depth];
  if (reversal->waves & (step->asleep | 1ULL << step->wave)) return;
  const struct branch *parent = run->branch;
  while (parent && parent->depth >= reversal->depth) parent = parent->parent;
  u64 key = hash_pair((uintptr_t)parent, reversal->depth);
  struct fork *fork = map_get(&exploration->forks, key);
  if (!fork) {
    struct branch *eldest = arena_copy(
        &exploration->arena, &(struct branch){parent, NULL, reversal->depth, .wave = step->wave}, sizeof *eldest);
    note_run(exploration, eldest, run);
    map_put(&exploration->forks, key,
            fork = arena_copy(&exploration->arena, &(struct fork){eldest, 1ULL << step->wave}, sizeof *fork));
  }
  if (fork->waves & reversal->waves) return;
  struct branch *branch = arena_copy(
      &exploration->arena, &(struct branch){parent, fork->youngest, reversal->depth, .wave = reversal->preferred},
      sizeof *branch);
  *fork = (struct fork){branch, fork->waves | 1ULL << branch->wave};
  VEC_PUSH(&exploration->waiting, branch);
}

static bool has_finding(const struct explored_run *run, const void *identity) {
  identity_list found = new_findings(&run->rerun);
  bool has_it = false;
  VEC_EACH (each, &found) has_it |= *each == *(const u64 *)identity;
  VEC_FREE(&found);
  return has_it;
}

static bool is_wrong(const struct explored_run *run, UNUSED const void *context) {
  const struct consan_options *options = &run->rerun.original->machine->options;
  return options->is_right && run->has_ended && !run->rerun.machine->stop &&
         !options->is_right(options->is_right_context, run->rerun.machine);
}

static u32 list_accesses(const struct explored_run *run, struct site sites[MOST_DRAWN_STEPS]) {
  const struct work *work = &run->rerun.original->job->work;
  u32 count = 0;
  VEC_EACH (step, &run->steps) {
    const struct memory_use *memory = &step->insn->memory;
    const char *role = !memory->reads && !memory->writes ? "barrier"
                                                         : access_role(!memory->writes  ? ACCESS_LOAD
                                                                       : memory->atomic ? ACCESS_ATOMIC
                                                                                        : ACCESS_STORE);
    if (step->footprint.range_count && count < MOST_DRAWN_STEPS)
      sites[count++] = (struct site){
          role, step->insn, work->first_group + step->wave / work->group_waves, (i32)(step->wave % work->group_waves),
          -1,   0};
  }
  return count;
}

// For a finding, or with NULL for a wrong output.
static void report_schedule(struct exploration *exploration, const struct explored_run *found_by, const u64 *identity) {
  const struct dispatch *dispatch = exploration->dispatch;
  struct policy policy = {.kind = SCHEDULE_STEPS, .steps = explored_run_steps(found_by)};
  struct explored_run shrunk;
  // A run that was given up may end differently once it goes on.
  const struct explored_run *shown =
      shrink(dispatch, &policy.steps, found_by->rerun.budget, identity ? has_finding : is_wrong, identity, &shrunk)
          ? &shrunk
          : found_by;
  struct site sites[MOST_DRAWN_STEPS];
  if (identity) adopt_finding(&shown->rerun, *identity, &policy, sites, list_accesses(shown, sites));
  else dispatch->machine->wrong_schedule = schedule_name(&policy, dispatch->job->work.number);
  explored_run_free(&shrunk);
  VEC_FREE(&policy.steps);
}

static void take_in(struct exploration *exploration, const struct explored_run *run) {
  struct consan_device *machine = exploration->dispatch->machine;
  exploration->schedules += run->has_ended;
  exploration->too_long += !run->has_ended && !run->is_repeat;
  if (run->branch) note_run(exploration, (struct branch *)run->branch, run);
  VEC_EACH (reversal, &run->reversals) add_branch(exploration, run, reversal);
  identity_list found = new_findings(&run->rerun);
  VEC_EACH (identity, &found) report_schedule(exploration, run, identity);
  VEC_FREE(&found);
  if (!machine->wrong_schedule && is_wrong(run, NULL)) report_schedule(exploration, run, NULL);
}

static void play_one(void *context, u32 item, UNUSED u32 worker) {
  explored_run_play(&((struct exploration *)context)->batch[item]);
}

// The newest first, which keeps the list short. A branch waits until its elder has shown what its step touches.
static u32 fill_batch(struct exploration *exploration) {
  const struct dispatch *dispatch = exploration->dispatch;
  struct branch *passed[BATCH + MOST_STEPPED_WAVES];
  u32 count = 0, passed_count = 0;
  while (exploration->waiting.count && count < BATCH && (passed_count < BATCH || !count)) {
    struct branch *branch = exploration->waiting.items[--exploration->waiting.count];
    if (branch && !branch->elder->has_run) passed[passed_count++] = branch;
    else
      exploration->batch[count++] = (struct explored_run){rerun_under(dispatch, (struct policy){.kind = SCHEDULE_STEPS},
                                                                      16 * dispatch->instructions + SPARE_INSTRUCTIONS),
                                                          .branch = branch};
  }
  while (passed_count) VEC_PUSH(&exploration->waiting, passed[--passed_count]);
  return count;
}

void explore_some(struct consan_device *machine) {
  struct exploration *exploration = machine->exploration;
  u32 count = fill_batch(exploration);
  if (count > 1 && machine->options.threads > 1) pool_share(machine_pool(machine), count, play_one, exploration);
  else
    for (u32 i = 0; i < count; i++) play_one(exploration, i, 0);
  bool needs_more_copies = false;
  for (u32 i = 0; i < count; i++) needs_more_copies |= rerun_needs_more_copies(&exploration->batch[i].rerun);
  for (u32 i = 0; i < count; i++) {
    machine->retried_instructions += rerun_cost(&exploration->batch[i].rerun);
    if (!needs_more_copies) take_in(exploration, &exploration->batch[i]);
    explored_run_free(&exploration->batch[i]);
  }
  if (needs_more_copies) start_afresh(exploration);
  exploration->runs += count;
  if (machine->wrong_schedule || has_findings(exploration->dispatch, true))
    exploration->most_runs = MIN(exploration->most_runs, exploration->runs + RUNS_AFTER_ERROR);
  machine->progress.schedules = exploration->schedules;
  machine->progress.schedules_waiting = exploration->waiting.count;
  if (!exploration->waiting.count) explore_stop(machine, NULL);
  else if (!can_rewind(exploration->dispatch)) explore_stop(machine, "another schedule called the host");
  else if (exploration->runs >= exploration->most_runs)
    explore_stop(machine, exploration->most_runs < MOST_RUNS ? "with an error found, the search stopped"
                                                             : "the limit on runs was reached");
  else if (machine->budget_end && machine->progress.instructions + machine->retried_instructions >= machine->budget_end)
    explore_stop(machine, "the instruction budget ran out");
}
