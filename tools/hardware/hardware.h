// Runs a launch through the machine's HIP runtime, and reports it in our format. docs/hardware.md has the fields.
#pragma once

#include "tools/hardware/attempt.h"

struct hardware_run {
  struct report *report;   // the device's health has been checked after any ending but ENDING_FINISHED
  char *log;               // of all the runs
  struct attempt *attempt; // the run that the report is about; its `memory` is good if that finished
};

// Forks, so the caller has one thread. False where nothing ran: there is no GPU, or it refused the code or the launch.
// Call hardware_run_free either way.
bool run_on_hardware(struct hardware_run *run, const struct launch *launch, const struct hardware_settings *settings,
                     struct error *error);
void hardware_run_free(struct hardware_run *run);
