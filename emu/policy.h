// The schedule's policy. Whatever a GPU leaves open about who runs when is a question to policy_choose, and its answer
// depends on nothing but the policy and the question.
#pragma once

#include "support/base.h"
#include "support/vec.h"

enum choice {
  CHOOSE_FIRST_CLUSTER,  // of a launch; the subject is its number, as for the next two
  CHOOSE_CLUSTER_STRIDE, // from one cluster that starts to the next
  CHOOSE_ROOM,           // how many of its clusters the device holds, less one
  CHOOSE_FIRST_COMMIT,   // the resident cluster whose log comes first; the subject is the round
  CHOOSE_TURN_ORDER,     // of a cluster's waves; the subject is the cluster's own stream, as for the next two
  CHOOSE_TURN_LENGTH,
  CHOOSE_FIRST_PARKED,
  CHOOSE_LOCKSTEP, // 1: a cluster's waves run together, and not by turns; the subject counts clusters as they start
  // Under priorities. The subject is a turn_of.
  CHOOSE_PRIORITY,     // of a cluster, as it starts
  CHOOSE_STALL,        // 1: after this round the cluster falls behind all others
  CHOOSE_LEADING_WAVE, // which runs as far as it can, before the next
};

enum schedule_kind {
  SCHEDULE_ROUNDS,   // all resident workgroups advance together
  SCHEDULE_LOCKSTEP, // the same, and the waves of each run every instruction together, even in the first few
  // One cluster runs at a time, and one wave of it, for as long as it can:
  SCHEDULE_AHEAD,      // the first
  SCHEDULE_REVERSED,   // the last, which takes locks in the other order
  SCHEDULE_HELD,       // the first, but it is held back after some rounds, each of which ends at a flag
  SCHEDULE_PRIORITIES, // at random, with stalls at random, as in probabilistic concurrency testing (PCT)
  SCHEDULE_STEPS,      // see steps.h
};

// A wave, by its number in the launch, takes so many steps.
struct step_run {
  u32 wave, count;
};
typedef VEC(struct step_run) step_list;

struct policy {
  u64 seed;
  enum schedule_kind kind;
  u32 held_after;
  bool varies_room;
  step_list steps; // borrowed
};

static inline bool has_priorities(const struct policy *policy) {
  return policy->kind > SCHEDULE_LOCKSTEP && policy->kind != SCHEDULE_STEPS;
}

// What a seed makes of a launch that may synchronise through memory, or of one that does not.
struct policy policy_of_seed(u64 seed, bool may_synchronise);

// A cluster draws from a stream of its own, so that it may run on any thread.
u64 policy_stream(const struct policy *policy, u64 first_group);
// `cluster` counts those of a launch as they start.
static inline u64 turn_of(u64 cluster, u64 turn) { return cluster << 24 | (turn & low_bits(24)); }

// A number below `count`. A stream is moved on.
u64 policy_choose(const struct policy *policy, enum choice choice, u64 *subject, u64 count);

#define EVERY_LAUNCH UINT64_MAX

// A schedule's name, as in "held-2@0" or "steps=0:3,1:2@5", ends in the number of the launch that it is for. The caller
// frees the steps, and the name.
bool schedule_parse(const char *name, struct policy *policy, u64 *launch);
char *schedule_name(const struct policy *policy, u64 launch);
