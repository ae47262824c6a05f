// --arg SPEC: one explicit argument of a launch, as a user types it.
#pragma once

#include "tools/launch/launch.h"

// The launch has its kernel, and room for its arguments.
bool launch_set_argument(struct launch *launch, u32 index, const char *spec, struct error *error);

// A SPEC that is likely to run, given the launch's grid and block. The caller frees it.
char *guess_argument(const struct launch *launch, u32 index);
// For a kernel with unlisted arguments: takes them to be these, in order, each aligned to its size.
bool launch_list_arguments(struct launch *launch, const char *const *specs, u32 count, struct error *error);
