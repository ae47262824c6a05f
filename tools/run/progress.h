// Runs a device for somebody who is watching: a progress line on a terminal, and Ctrl-C.
#pragma once

#include "tools/run/services.h"

f64 seconds_now(void); // on a clock that only rises

// From now on the first Ctrl-C, SIGTERM or SIGHUP ends the run with a report, and the second ends the process.
void catch_interrupts(void);
bool interrupt_is_pending(void);

// Until the device has nothing more to do. False if Ctrl-C ended it.
bool run_with_progress(struct services *services);
// After each step of a device. The line appears once it has been busy for a second.
void show_progress(const struct consan_device *device, bool is_busy);
