// The engines of the race check. Inline Shadow is the detector itself. Record/Replay hands it a trace, and Sampled
// only chosen accesses. SuperCollider shares nothing with it.
#pragma once

#include "checkers/checker.h"

struct engine_settings {
  bool consan_limits, has_workgroup_offset;                                             // or else it was drawn
  enum retention { RETAIN_LAST_ACCESS, RETAIN_FIRST_RECORD, RETAIN_SAMPLES } retention; // of a sieve
  u32 workgroup_stride, workgroup_offset, cell_stride, cell_offset, banks;
  u32 delay;
  void (*write_trace)(void *context, const void *bytes, size_t size);
  void *trace_context;
};

// The detector behind a sieve, which keeps from it what the settings' engine does not retain.
extern const struct checker sieve_checker;
extern const struct checker supercollider_checker;

// Whether a chain of synchronisation can leave a wave through this access.
bool access_may_release(const struct work *work, const struct access *access);
