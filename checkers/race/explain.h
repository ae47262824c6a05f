// Races as findings. The lanes of one access that race with one instruction are tallied, and reported together.
#pragma once

#include "checkers/race/rule.h"

struct race_tally {
  struct access_record earlier;
  const struct work *other_work;
  enum cause cause;
  u64 lanes;   // of the current access
  u64 address; // of the first byte
  u32 earlier_lane;
  bool line_was_loaded;
};

// `allocation` is NULL for LDS.
void report_race(struct findings *findings, struct heap_cursor *cursor, const struct current_access *current,
                 const struct race_tally *tally, const struct allocation *allocation);

// A verdict between two streams hangs on what was not kept of an isolated launch.
void report_late_company(struct findings *findings, const struct work *isolated);
