// One run of a launch through HIP, as the child process does it. It leaves all that it learns in shared memory as it
// goes, since it may be killed at any point.
#pragma once

#include "tools/run/results.h"

struct hardware_settings {
  const char *library; // NULL: the machine's
  u32 device, repeat;  // a repeat of 0 is 1
  f64 seconds;         // for each run; 0: a minute
  bool keep_buffers;
};

struct attempt {
  const struct launch *launch; // NULL only checks that the device answers
  const struct hardware_settings *settings;
  struct launch_memory memory; // shared too
  size_t mapped_bytes;

  enum { STAGE_OPENING, STAGE_PREPARING, STAGE_RUNNING, STAGE_DONE } stage;
  u32 status; // of the call that failed
  struct error error;
  char device_name[256], library[512];
  int runtime_version;
  bool is_ours; // consan-emu's own HIP library, which is no GPU
};

struct attempt *attempt_create(const struct launch *launch, const struct hardware_settings *settings,
                               struct error *error);
void attempt_destroy(struct attempt *attempt);
void attempt_run(void *context); // takes a struct attempt
