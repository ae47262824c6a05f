// One run speaks for one schedule. This settles which a launch gets, whether that says all, and which others are tried.
#pragma once

#include "emu/rewind.h"

void schedules_begin(struct dispatch *dispatch);
// When it has ended. This may begin an exploration, which then has the machine until it is over.
void try_other_schedules(struct dispatch *dispatch);

// Whether it has a race; or with `only_errors`, an error of any kind.
bool has_findings(const struct dispatch *dispatch, bool only_errors);

// With the checks whose findings can depend on the schedule.
struct rerun rerun_under(const struct dispatch *dispatch, struct policy policy, u64 budget);
// What a run has cost, in instructions.
u64 rerun_cost(const struct rerun *rerun);

typedef VEC(u64) identity_list;
// Its findings that the launch's own machine lacks, in a fixed order. A run that was cut short may have unproved ones.
identity_list new_findings(const struct rerun *rerun);
// Moves one over, as found under this policy.
void adopt_finding(const struct rerun *rerun, u64 identity, const struct policy *policy, const struct site *steps,
                   u32 step_count);
