// One workgroup's LDS accesses. Between two barriers most are far from anything that another wave does, so they only go
// into a log, with the hull of their addresses. An access whose hull meets a rival's moves the rivals into the exact
// shadow and is judged there. Once every wave has passed a barrier that completes them, log and shadow are emptied.
#pragma once

#include "checkers/race/first_values.h"
#include "checkers/race/lds_phase.h"
#include "checkers/race/owners.h"
#include "checkers/race/sync.h"

struct lds_wave {
  struct lds_log logs[LOGS];
  u32 last_logged[CHUNK_LANES], last_in_shadow[CHUNK_LANES]; // the numbers of its newest accesses, in each queue
};

struct lds_checker {
  struct sync_group *sync;
  struct shadow_writer *writer;
  struct space_rules rules;
  struct shadow shadow;
  struct hull logged[LOGS], in_shadow[LOGS];
  struct hull written; // takes in the stores and atomics of both logs and shadow
  struct lds_owners owners[LOGS];
  struct lds_phase phase;
  struct first_values first_values;
  struct arena arenas[2]; // the runs of logged accesses that have no pattern are in the first
  size_t cost;            // their bytes, and a toll for each that a flush passes
  u32 logging_waves;      // a bit for each
  bool is_watched;        // it could hold a race
  struct lds_wave *waves;
};

void lds_create(struct lds_checker *lds, struct sync_group *sync, struct shadow_writer *writer,
                struct clean_phases *clean);
void lds_destroy(struct lds_checker *lds);
void lds_clear(struct lds_checker *lds);
void lds_on_access(struct lds_checker *lds, const struct event *event, const struct access *access, bool is_muted);
bool lds_takes_gang(struct lds_checker *lds, const struct gang_access *access);
void lds_on_gang_access(struct lds_checker *lds, const struct gang_access_event *event);
// Moves the phase's accesses to the logs of their waves.
void lds_log_phase(struct lds_checker *lds);
// Before the clocks of any wave change, the stores that are only listed need their releases.
static inline bool lds_owes_releases(const struct lds_checker *lds) { return UNLIKELY(lds->phase.progress.count); }
bool lds_logs_are_complete(const struct lds_checker *lds, const struct clock *known);
// Every wave that is left knows this much.
void lds_forget(struct lds_checker *lds, const struct clock *known);
