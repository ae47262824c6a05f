// Makes a failing list of steps short enough to read.
#pragma once

#include "emu/explored_run.h"

// Whether a run that has followed a list still shows what is wanted.
typedef bool shrink_test(const struct explored_run *run, const void *context);

// Replaces `steps` by a list with as few changes of wave as it can find, and plays that one into `run`, which the
// caller frees. False if not even the first list passes.
bool shrink(const struct dispatch *dispatch, step_list *steps, u64 budget, shrink_test *test, const void *context,
            struct explored_run *run);
