// Runs a launch on an emulated device, through the public API.
#pragma once

#include "tools/run/results.h"
#include "tools/run/services.h"

struct emulation {
  struct consan_device *device;
  struct services services;
  struct launch_memory memory; // the device's own bytes
  struct report *report;       // with the output check, before --suppress
};

// Call emulation_free either way. False means that the launch could not start; how it ended is in the report.
bool emulate(struct emulation *emulation, const struct launch *launch, const struct consan_options *settings,
             struct error *error);
void emulation_free(struct emulation *emulation);
void let_kernels_print_to(FILE *out); // otherwise, standard error
