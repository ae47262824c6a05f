// From a command line to the launch that it asks for.
#pragma once

#include "tools/run/results.h"

// `path` is a launch file, or a file of code that the options complete; what they leave out is guessed, and told.
// Adds --expect, and checks --print and --save. Call launch_free either way.
bool launch_from_options(struct launch *launch, const char *path, const struct options *options, struct error *error);
