// Proves that the machine can never finish.
#pragma once

#include "emu/resident.h"

// Every wave of the cluster that has not ended is at a barrier.
static inline bool is_deadlocked(const struct cluster *cluster) {
  return cluster && !cluster->slot->can_run && !cluster->parked && !cluster->asleep && !cluster->has_stopped;
}

// All but the first say that no resident wave can get anywhere.
enum proof {
  PROOF_NONE,
  PROOF_UNLESS_MORE_RUN, // further workgroups fit
  PROOF_UNLESS_RESUMED,  // a stream is paused
  PROOF_UNLESS_MORE_IS_QUEUED,
  PROOF_HANG, // it is reported, and the machine is stopped
};

// Called after each round. It tries a proof only when no workgroup has finished for a while, and then ever more seldom.
enum proof look_for_hang(struct consan_device *machine);

enum proof try_proof(struct consan_device *machine); // at once

// Each reports it and stops the machine.
void report_deadlock(struct consan_device *machine);
void report_timeout(struct consan_device *machine, const char *message); // or a hang, if that can now be proved
