// One run of an exploration: it follows a branch, records each step, and says where another order would differ.
#pragma once

#include "emu/schedules.h"
#include "emu/steps.h"

struct byte_range {
  u64 start, end;
};

// What a step has touched. Two steps of different waves commute unless these conflict.
struct step_footprint {
  const struct byte_range *ranges; // sorted, and apart
  u32 range_count;
  bool writes;
  atomic_fn *accumulates; // an atomic that commutes with its like, and gives its wave nothing
};

bool footprints_conflict(const struct step_footprint *a, const struct step_footprint *b);

// A run that leaves its parent's at one step. Its elder siblings have left at the same step, by other waves, so it need
// not take their steps until something has conflicted with them: they are its sleep set.
struct branch {
  const struct branch *parent, *elder;
  u32 depth, wave;
  bool has_run;
  struct step_footprint footprint; // of that step, once it has run
};

struct taken_step {
  const struct insn *insn;
  struct step_footprint footprint;
  u32 wave;
  bool is_await;
  u64 enabled, blocked, asleep;  // before it
  u32 clock[MOST_STEPPED_WAVES]; // for each wave, 1 + the index of its last step that happens before this one
};

// Some run must take one of these waves at this depth.
struct reversal {
  u32 depth, preferred;
  u64 waves;
};

struct explored_run {
  struct rerun rerun;
  const struct branch *branch; // NULL for the first run, and for one that follows rerun.policy
  bool only_follows;
  // What it gives:
  VEC(struct taken_step) steps;
  VEC(struct reversal) reversals;
  bool has_ended; // or has stopped at a hang or a fault
  bool is_repeat; // all that it could still do has been done by other runs
  struct arena arena;
};

// Safe from any thread. The run's machine lives until explored_run_free.
void explored_run_play(struct explored_run *run);
void explored_run_free(struct explored_run *run);
step_list explored_run_steps(const struct explored_run *run);
