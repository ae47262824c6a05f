// Runs a launch a step at a time, on memory that changes at once. A step is one instruction of one wave that others
// could tell the time of, and all that follows it up to the next: an access to LDS or global memory, or a barrier that
// only counts. A wave that would poll in vain takes no step, so polls do not multiply the orders.
#pragma once

#include "emu/resident.h"

enum { MOST_STEPPED_WAVES = 64, NO_WAVE = MOST_STEPPED_WAVES };

struct stepper;

// Whoever wants more say than a list of steps gives.
struct step_guide {
  u32 (*choose)(struct step_guide *guide, const struct stepper *stepper, u32 proposed); // NO_WAVE gives the run up
  void (*after_step)(struct step_guide *guide, const struct stepper *stepper);
};

struct stepper {
  struct dispatch *dispatch;
  struct step_guide *guide;                    // or NULL
  struct live_wave *waves[MOST_STEPPED_WAVES]; // while they are resident
  u64 enabled, blocked;                        // a bit for each that can take a step; that would poll in vain
  u64 judged;                                  // whether they would is known, until the next write
  u32 last;
  size_t next_run, used_of_run;
  step_list taken;
  bool is_given_up;
};

static inline u32 wave_in_launch(const struct group_info *group, u32 wave) {
  return (u32)(group->serial - group->work->first_group) * group->work->group_waves + wave;
}
static inline bool can_be_stepped(const struct work *work) {
  return work->groups * work->group_waves <= MOST_STEPPED_WAVES;
}
// The first of `waves` from `from` on, round the end.
static inline u32 next_wave_in(u64 waves, u32 from) { return (u32)__builtin_ctzll(waves & ~low_bits(from) ?: waves); }

// Whether the order of such instructions matters: all but a plain signal or wait of the workgroup's barrier.
bool is_timed_barrier(const struct insn *insn);
void step_list_add(step_list *list, u32 wave, u32 count);

// Takes a round's worth of steps, and says of each slot how it stands.
void stepper_advance(struct stepper *stepper);
void stepper_destroy(struct stepper *stepper);
