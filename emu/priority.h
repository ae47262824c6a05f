// Schedules in which one cluster runs at a time: the one of highest priority that does not merely wait.
#pragma once

#include "emu/resident.h"

void give_priority(struct slot *slot);
// Takes those that are held back out of the machine's runnable slots. Returns whether there were any.
bool hold_back(struct consan_device *machine);
// After each round.
void update_priorities(struct consan_device *machine);

// For a while, the launches that do little but synchronise get random priorities. That ends a livelock of lockstep.
void shake(struct consan_device *machine, u64 rounds);
