// The engines that a machine runs. Each has findings of its own, which are merged only for the report.
#pragma once

#include "checkers/engines/engines.h"
#include "emu/watch.h"

struct engines {
  u32 set;
  struct engine {
    struct engine_settings settings;
    struct findings findings;
    struct coverage coverage;
  } each[CONSAN_ENGINE_COUNT];
  void *recorder;
  void *detector; // the inline shadow's, unless it has ConSan's limits

  struct replayer *replayer; // of a trace that consan_replay was given
};

void engines_start(struct consan_device *machine);
void engines_free(struct engines *engines);

// All of the machine's findings, in the order of their witnesses. Of one that several engines have made, the first's.
struct kept_finding **engines_gather(struct consan_device *machine, size_t *count);
void engines_report_coverage(struct consan_device *machine);
