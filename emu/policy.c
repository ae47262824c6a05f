// Seed 0 starts workgroups in order, as GPUs tend to; seed 1 in reverse; the others scattered. A schedule with a name
// of its own starts them in order.
#include "emu/policy.h"

#include "support/hash.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
  LEAST_ROOM = 16,  // clusters, which even the smallest GPU holds
  MOST_ROUNDS = 64, // that a cluster leads for, since it may be waiting in a way that nobody has noticed
  MOST_TURNS = 256, // likewise for a wave
  // Lockstep is far quicker, but a kernel that lacks a barrier often computes rightly in it.
  CLUSTERS_BY_TURNS = 4,
};

struct policy policy_of_seed(u64 seed, bool may_synchronise) {
  bool is_varied = may_synchronise && seed;
  return (struct policy){seed, is_varied && seed % 2 == 0 ? SCHEDULE_PRIORITIES : SCHEDULE_ROUNDS,
                         .varies_room = is_varied};
}

u64 policy_stream(const struct policy *policy, u64 first_group) { return hash_pair(policy->seed, first_group); }

static u64 choose_by_priority(const struct policy *policy, enum choice choice, u64 subject, u64 count) {
  u64 cluster = subject >> 24, turn = subject & low_bits(24), seed = policy->seed;
  u32 rarity = 1 + (u32)(seed / 2 % 4); // log2 of the turns from one stall to the next
  bool is_random = policy->kind == SCHEDULE_PRIORITIES, is_reversed = policy->kind == SCHEDULE_REVERSED;
  bool is_held = policy->kind == SCHEDULE_HELD && turn >= policy->held_after;
  if (choice == CHOOSE_PRIORITY)
    return is_random ? hash_pair(seed, cluster) % count : is_reversed ? cluster : count - 1 - cluster;
  if (choice == CHOOSE_STALL)
    return turn % MOST_ROUNDS == 0 || (is_held && !cluster) ||
           (is_random && !(hash_pair(seed, subject) & low_bits(rarity)));
  if (is_random) return hash_pair(seed, turn_of(cluster, turn >> rarity)) % count;
  u64 leader = (turn / MOST_TURNS + is_held) % count;
  return is_reversed ? count - 1 - leader : leader;
}

u64 policy_choose(const struct policy *policy, enum choice choice, u64 *subject, u64 count) {
  u64 seed = policy->seed, order = policy->kind <= SCHEDULE_LOCKSTEP || policy->kind == SCHEDULE_PRIORITIES ? seed : 0;
  switch (choice) {
  case CHOOSE_FIRST_CLUSTER: return order == 0 ? 0 : order == 1 ? count - 1 : hash_pair(*subject, seed) % count;
  case CHOOSE_CLUSTER_STRIDE:
    return order == 0 ? 1 % count : order == 1 ? count - 1 : hash_pair(seed, *subject) % count;
  case CHOOSE_ROOM:
    return MIN(policy->varies_room && seed % 3 ? (u64)LEAST_ROOM << (seed - 1) / 3 % 4 : count, count) - 1;
  // It turns with the round, since a fixed order starves those who wait for a lock.
  case CHOOSE_FIRST_COMMIT: return hash_pair(seed, *subject) % count;
  case CHOOSE_LOCKSTEP: return policy->kind == SCHEDULE_LOCKSTEP || *subject >= CLUSTERS_BY_TURNS;
  case CHOOSE_TURN_ORDER:
  case CHOOSE_TURN_LENGTH:
  case CHOOSE_FIRST_PARKED:
    *subject = *subject * 6364136223846793005 + 1442695040888963407;
    return (*subject >> 32) * count >> 32;
  default: return choose_by_priority(policy, choice, *subject, count);
  }
}

static const char *const names[] = {[SCHEDULE_ROUNDS] = "rounds", [SCHEDULE_LOCKSTEP] = "lockstep",
                                    [SCHEDULE_AHEAD] = "ahead",   [SCHEDULE_REVERSED] = "reversed",
                                    [SCHEDULE_HELD] = "held-",    [SCHEDULE_PRIORITIES] = "priorities",
                                    [SCHEDULE_STEPS] = "steps="};

static bool take_number(const char **text, u64 most, u64 *number) {
  return isdigit((u8) * *text) && (*number = strtoull(*text, (char **)text, 10)) <= most;
}

bool schedule_parse(const char *name, struct policy *policy, u64 *launch) {
  u32 kind = 0;
  while (kind < COUNT_OF(names) && !starts_with(name, names[kind])) kind++;
  if (kind == COUNT_OF(names)) return false;
  policy->kind = kind;
  name += strlen(names[kind]);
  u64 number = 0, count;
  if (kind == SCHEDULE_HELD && !take_number(&name, MOST_ROUNDS, &number)) return false;
  policy->held_after = (u32)number;
  for (; kind == SCHEDULE_STEPS && *name && *name != '@'; name += *name == ',') {
    if (!take_number(&name, 63, &number) || *name++ != ':' || !take_number(&name, UINT32_MAX, &count)) return false;
    VEC_PUSH(&policy->steps, (struct step_run){(u32)number, (u32)count});
  }
  *launch = EVERY_LAUNCH;
  return !*name || (*name++ == '@' && take_number(&name, INT64_MAX, launch) && !*name);
}

char *schedule_name(const struct policy *policy, u64 launch) {
  char *name;
  size_t size;
  FILE *out = open_memstream(&name, &size);
  if (!out) out_of_memory();
  fputs(names[policy->kind], out);
  if (policy->kind == SCHEDULE_HELD) fprintf(out, "%u", policy->held_after);
  VEC_EACH (run, &policy->steps) fprintf(out, "%s%u:%u", run == policy->steps.items ? "" : ",", run->wave, run->count);
  fprintf(out, "@%" PRIu64, launch);
  fclose(out);
  return name;
}
