// Feeds the records of a trace to the race detector, with works, allocations and LDS of its own.
#pragma once

#include "checkers/trace/format.h"

struct replayer;
struct coverage;

// `findings` is told of the replayer's works. With `code` NULL, it decodes the code objects that the trace holds.
struct replayer *replayer_create(struct findings *findings, struct coverage *coverage, struct traced_code *code);
void replayer_destroy(struct replayer *replayer);

// Whole records. Refuses one that no run can have made.
bool replayer_feed(struct replayer *replayer, const u8 *records, size_t size, struct error *error);

// What a trace says of its run, besides the events.
struct trace_summary {
  u64 seed;
  bool same_value_races, consan_limits, has_ended;
  u32 ending;
  VEC(struct traced_dispatch) dispatches;
};
const struct trace_summary *replayer_summary(const struct replayer *replayer);

// A whole file. It is checked from end to end before any of it is believed.
bool replayer_read(struct replayer *replayer, const u8 *file, size_t size, struct error *error);
