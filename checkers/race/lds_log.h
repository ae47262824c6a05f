// The log of LDS accesses that are known to race with nothing so far; see lds.c.
#pragma once

#include "checkers/race/rule.h"

struct logged_access {
  struct access_record record;
  const struct release *release;
  u64 sequence;
  const struct lane_runs *runs;
  u32 start, end;
};

static inline struct hull hull_of(const struct logged_access *logged) {
  return (struct hull){logged->start, logged->end};
}
#define EACH_LOGGED_RUN(run, logged)                                                                                   \
  for (struct run run = {.later_starts = (logged)->runs->starts}; next_run((logged)->runs->continues, &run);)
static inline u32 logged_offset(const struct logged_access *logged, u32 lane) {
  return logged->start + run_offset(logged->runs, lane);
}

enum { LOGS = 3 }; // one per enum access_kind

// One wave's accesses of one kind.
struct lds_log {
  VEC(struct logged_access) accesses;
  size_t marked; // how many of them are in the map of owners
  struct hull hull;
};
