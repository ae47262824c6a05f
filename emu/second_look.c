// Runs a launch again to list its suspects, and again to follow them.
#include "emu/second_look.h"

#include "checkers/doubt/doubt.h"
#include "checkers/race/race.h"
#include "checkers/trace/recorder.h"
#include "emu/rewind.h"
#include "emu/steps.h"

// A register names one suspect, so one that matters can hide another until the next run.
enum { MOST_FOLLOWINGS = 4, FIRST_SUSPECTS = 1 << 12 };

bool has_provisional_findings(const struct consan_device *machine) {
  size_t count = 0;
  EACH_BIT (engine, machine->options.consan_limits ? 0 : machine->engines.set)
    count += machine->engines.each[engine].findings.provisional;
  return count;
}

// How far a run may go. It stops at the end of a round.
struct run_limit {
  u64 suspects, instructions;
};

// Returns whether the run has ended, or has no more to say. If not, `limit` gets the instructions that it took.
static bool run_again(const struct dispatch *dispatch, const struct checker *checker, struct suspects *suspects,
                      struct run_limit *limit) {
  enum { SPARE_INSTRUCTIONS = 1 << 16 };
  struct rerun rerun = {dispatch, dispatch->usual_policy, .budget = 4 * dispatch->instructions + SPARE_INSTRUCTIONS};
  struct coverage coverage = {0};
  if (!can_rewind(dispatch)) return false;
  if (dispatch->stepper) rerun.policy.steps = dispatch->stepper->taken;
  rerun_create(&rerun);

  struct consan_device *machine = rerun.machine;
  watch_add(&machine->watch, checker,
            (struct check_context){.findings = &machine->findings,
                                   .works = &machine->works,
                                   .suspects = suspects,
                                   .coverage = &coverage,
                                   .same_value_races = dispatch->machine->options.same_value_races,
                                   .loads_may_be_stale = machine->model->stale_lanes});
  enum consan_state state = rerun_start(&rerun) ? CONSAN_BUSY : CONSAN_STOPPED;
  while (state == CONSAN_BUSY && suspects->count < limit->suspects &&
         machine->progress.instructions < limit->instructions) {
    state = consan_advance(machine);
    if (checker == &doubt_checker && suspects->live_pairs == suspects->pairs.count) state = CONSAN_IDLE;
  }
  dispatch->machine->retried_instructions += machine->progress.instructions;
  if (state != CONSAN_IDLE) limit->instructions = machine->progress.instructions;
  rerun_destroy(&rerun);
  return state == CONSAN_IDLE && suspects->count < MOST_SUSPECTS;
}

static bool are_all_live(const struct dispatch *dispatch, const struct suspects *suspects) {
  const struct engines *engines = &dispatch->machine->engines;
  EACH_BIT (engine, engines->set)
    MAP_EACH (entry, &engines->each[engine].findings.by_identity) {
      const struct kept_finding *kept = entry->value;
      const struct suspect_pair *pair = map_get(&suspects->pairs, kept_finding_pair(kept));
      if (kept->provisional_for == dispatch->job->work.first_group && !(pair && pair->is_live)) return false;
    }
  return true;
}

// Returns whether the pairs that are not live by now are harmless. A race that matters mostly does so from the start,
// so the first workgroups are tried by themselves.
static bool follow_suspects(const struct dispatch *dispatch, struct suspects *suspects) {
  struct run_limit first = {FIRST_SUSPECTS, UINT64_MAX}, whole = {MOST_SUSPECTS, UINT64_MAX};
  if (!run_again(dispatch, &race_checker, suspects, &first)) {
    run_again(dispatch, &doubt_checker, suspects, &(struct run_limit){MOST_SUSPECTS, first.instructions});
    if (are_all_live(dispatch, suspects)) return false;
    suspects_free(suspects);
    *suspects = (struct suspects){0};
    if (!run_again(dispatch, &race_checker, suspects, &whole)) return false;
  }
  for (u32 run = 0; run < MOST_FOLLOWINGS; run++) {
    u64 known = suspects->live_pairs;
    if (known == suspects->pairs.count || !run_again(dispatch, &doubt_checker, suspects, &whole)) return false;
    if (suspects->live_pairs == known) return true;
  }
  return false;
}

static bool is_reported(const struct findings *findings, u64 pair) {
  MAP_EACH (entry, &findings->by_identity)
    if (kept_finding_pair(entry->value) == pair) return true;
  return false;
}

// The detector keeps one load for several, so a harmless one may stand for one that matters.
static bool stands_for_live_pair(const struct suspects *suspects, const struct suspect_pair *pair,
                                 const struct findings *findings) {
  MAP_EACH (entry, &suspects->pairs) {
    const struct suspect_pair *other = entry->value;
    bool shares_write = false;
    for (u32 i = 0; i < 2; i++)
      shares_write |=
          pair->insns[i]->memory.writes && (pair->insns[i] == other->insns[0] || pair->insns[i] == other->insns[1]);
    if (other->is_live && shares_write && !is_reported(findings, other->key)) return true;
  }
  return false;
}

void take_second_look(const struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  struct engines *engines = &machine->engines;
  if (!has_provisional_findings(machine)) return;
  u64 launch = dispatch->job->work.first_group;
  struct suspects suspects = {0};
  if (!machine->stop && follow_suspects(dispatch, &suspects))
    MAP_EACH (entry, &suspects.pairs) {
      const struct suspect_pair *pair = entry->value;
      if (pair->is_live || stands_for_live_pair(&suspects, pair, &engines->each[__builtin_ctz(engines->set)].findings))
        continue;
      EACH_BIT (engine, engines->set) findings_dismiss(&engines->each[engine].findings, launch, pair->key);
      if (engines->recorder) recorder_dismiss(engines->recorder, launch, pair->key);
    }
  EACH_BIT (engine, engines->set) findings_settle(&engines->each[engine].findings, launch);
  suspects_free(&suspects);
}
