// --print, --save and --expect: the buffers that a command line selects, and what it wants done with them.
#pragma once

#include "tools/run/results.h"

// Before the run: adds each --expect to the launch, and checks what --print and --save name.
bool select_buffers(struct launch *launch, const struct options *options, struct error *error);

// After it: --save and --print.
bool deliver_buffers(const struct launch *launch, const struct launch_memory *memory, const struct options *options,
                     struct error *error);
