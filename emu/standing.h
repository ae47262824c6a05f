// The picture of a machine that has not finished: its waves, grouped by where they stand, what each group waits for,
// and why that has not come.
#pragma once

#include "emu/rehearsal.h"

struct standing {
  const struct live_wave *live;
  bool spins; // or else it is at a barrier, or running
  struct spin spin;
};

typedef VEC(struct standing) standing_list;

// `alone` is a wave whose cluster would hang whatever the others did, or NULL.
void report_spin(struct consan_device *machine, const standing_list *waves, const struct standing *alone);
void report_barrier_hang(struct consan_device *machine, const standing_list *waves);
void report_unfinished(struct consan_device *machine, const standing_list *waves, const char *message);
