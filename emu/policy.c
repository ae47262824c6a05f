// The seeded policy. Seed 0 starts workgroups in order, as GPUs tend to; seed 1 in reverse; the others scattered.
#include "emu/policy.h"

#include "support/hash.h"

u64 policy_stream(const struct policy *policy, u64 first_group) { return hash_pair(policy->seed, first_group); }

u64 policy_choose(const struct policy *policy, enum choice choice, u64 *subject, u64 count) {
  u64 seed = policy->seed;
  switch (choice) {
  case CHOOSE_FIRST_CLUSTER: return seed == 0 ? 0 : seed == 1 ? count - 1 : hash_pair(*subject, seed) % count;
  case CHOOSE_CLUSTER_STRIDE: return seed == 0 ? 1 % count : seed == 1 ? count - 1 : hash_pair(seed, *subject) % count;
  // It turns with the round, since a fixed order starves those who wait for a lock.
  case CHOOSE_FIRST_COMMIT: return hash_pair(seed, *subject) % count;
  default: *subject = *subject * 6364136223846793005 + 1442695040888963407; return (*subject >> 32) * count >> 32;
  }
}
