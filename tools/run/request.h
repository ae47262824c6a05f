// From a command line to the launch that it asks for, and to what it wants done with the buffers afterwards.
#pragma once

#include "tools/run/results.h"

// `path` is a launch file, or a file of code that the options complete; what they leave out is guessed, and told.
// Adds --expect, and checks --print and --save. Call launch_free either way.
bool launch_from_options(struct launch *launch, const char *path, const struct options *options, struct error *error);

// --save and --print.
bool deliver_buffers(const struct launch *launch, const struct launch_memory *memory, const struct options *options,
                     struct error *error);
