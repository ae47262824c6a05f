// The schedule's policy. Whatever a GPU leaves open about who runs when is a question to policy_choose, and its answer
// depends on nothing but the policy and the question.
#pragma once

#include "support/base.h"

enum choice {
  CHOOSE_FIRST_CLUSTER,  // of a launch; the subject is its number, as for the next
  CHOOSE_CLUSTER_STRIDE, // from one cluster that starts to the next
  CHOOSE_FIRST_COMMIT,   // the resident cluster whose log comes first; the subject is the round
  CHOOSE_TURN_ORDER,     // of a cluster's waves; the subject is the cluster's own stream, as for the rest
  CHOOSE_TURN_LENGTH,
  CHOOSE_FIRST_PARKED,
};

struct policy {
  u64 seed;
};

// A cluster draws from a stream of its own, so that it may run on any thread.
u64 policy_stream(const struct policy *policy, u64 first_group);

// A number below `count`. A stream is moved on.
u64 policy_choose(const struct policy *policy, enum choice choice, u64 *subject, u64 count);
