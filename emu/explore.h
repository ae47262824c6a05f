// Runs a launch that has ended under every schedule that could differ.
#pragma once

#include "emu/dispatch.h"

// Sets device->exploration, or names in the report why it cannot.
void explore_begin(struct dispatch *dispatch);
// A batch of runs. After the last, device->exploration is NULL.
void explore_some(struct consan_device *machine);
void explore_stop(struct consan_device *machine, const char *why);
