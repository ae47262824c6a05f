// The log of LDS accesses that are known to race with nothing so far; see lds.c.
#pragma once

#include "checkers/race/rule.h"

// The least range that holds some bytes.
struct hull {
  u64 start, end; // whole words, so that a hull passes in registers
};
#define NOWHERE ((struct hull){UINT32_MAX, 0})

static inline bool hulls_meet(struct hull a, struct hull b) { return a.start < b.end && b.start < a.end; }
static inline void hull_widen(struct hull *hull, struct hull more) {
  hull->start = MIN(hull->start, more.start);
  hull->end = MAX(hull->end, more.end);
}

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
