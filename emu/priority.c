// Priorities above FALLEN are given at the start. A cluster that stalls falls below all, the further the later.
#include "emu/priority.h"

#define FALLEN (1ULL << 62)

void give_priority(struct slot *slot) {
  const struct policy *policy = &slot->dispatch->policy;
  slot->turns = 0;
  slot->priority = has_priorities(policy)
                       ? FALLEN + policy_choose(policy, CHOOSE_PRIORITY, &(u64){turn_of(slot->place, 0)}, FALLEN)
                       : 0;
}

// If all only wait, all run, so that a poll is repeated and a hang is noticed.
bool hold_back(struct consan_device *machine) {
  const struct slot *leader = NULL;
  VEC_EACH (slot, &machine->runnable)
    if (!(*slot)->waiting && (*slot)->priority > (leader ? leader->priority : 0)) leader = *slot;
  if (!leader) return false;
  size_t kept = 0, count = machine->runnable.count;
  VEC_EACH (slot, &machine->runnable)
    if (*slot == leader || !(*slot)->priority) machine->runnable.items[kept++] = *slot;
  return (machine->runnable.count = kept) < count;
}

static void change_policy(struct dispatch *dispatch, struct policy policy) {
  dispatch->policy = policy;
  VEC_EACH (slot, &dispatch->machine->slots)
    if ((*slot)->dispatch == dispatch) give_priority(*slot);
}

void update_priorities(struct consan_device *machine) {
  VEC_EACH (entry, &machine->runnable) {
    struct slot *slot = *entry;
    if (slot->priority &&
        policy_choose(&slot->dispatch->policy, CHOOSE_STALL, &(u64){turn_of(slot->place, ++slot->turns)}, 2))
      slot->priority = FALLEN - machine->progress.rounds;
  }
  VEC_EACH (dispatch, &machine->running)
    if ((*dispatch)->shaken_until == machine->progress.rounds) change_policy(*dispatch, (*dispatch)->usual_policy);
}

void shake(struct consan_device *machine, u64 rounds) {
  enum { INSTRUCTIONS_PER_POLL = 256 };
  VEC_EACH (entry, &machine->running) {
    struct dispatch *dispatch = *entry;
    if (dispatch->polls * INSTRUCTIONS_PER_POLL < dispatch->instructions || dispatch->stepper) continue;
    dispatch->shaken_until = machine->progress.rounds + rounds;
    change_policy(dispatch,
                  (struct policy){dispatch->policy.seed + machine->progress.rounds, .kind = SCHEDULE_PRIORITIES});
  }
}
