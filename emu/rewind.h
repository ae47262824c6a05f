// Runs a launch again from its start, on a machine of its own. The real machine's memory is never changed: the launch
// gets copies of the allocations that it wrote, as the journal has them, and can only read the others.
#pragma once

#include "emu/dispatch.h"

// When a launch starts, and after each round, which may give up a journal that has grown for no purpose.
void rewind_begin(struct dispatch *dispatch);
void rewind_after_round(struct consan_device *device, bool is_wanted);

struct rerun {
  struct consan_device *device;
  VEC(u8 *) copies;
};

// For a launch that has just ended. The machine has no checkers; add them, and call rerun_start. False if the launch
// has had effects on the host, has depended on other work, or is too large.
bool rerun_create(struct rerun *rerun, const struct dispatch *dispatch);
bool rerun_start(struct rerun *rerun, const struct dispatch *dispatch);
void rerun_destroy(struct rerun *rerun);
