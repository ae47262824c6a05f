// Frees the clocks and histories that nothing needs any more, by copying the others into new chunks. It runs once about
// as much has been allocated as it would have to look at, so its cost is a fixed share of the work.
#pragma once

#include "checkers/race/global.h"
#include "checkers/race/lds.h"

// All that the detector keeps for a resident workgroup.
struct race_group {
  struct shadow_writer writer;
  struct sync_group sync;
  struct global_group global;
  struct lds_checker lds;
  struct coverage coverage;
  struct race *race;
  size_t index; // in race->groups
};

// All that it keeps.
struct race {
  struct global_checker global;
  struct heap heap;
  struct clean_phases clean_phases;
  size_t live_chunks, patience; // after the last collection; and how many more before the next
  pthread_mutex_t lock;         // for the next
  VEC(struct race_group *) groups;
};

void collect_if_due(struct race *race);
