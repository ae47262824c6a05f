// Proves that the device can never finish, and shows where its waves stand.
#pragma once

#include "emu/resident.h"

// Every wave of the cluster that has not ended is at a barrier.
static inline bool is_deadlocked(const struct cluster *cluster) {
  return !cluster->slot->can_run && !cluster->parked && !cluster->asleep && !cluster->has_stopped;
}

// Each reports it and stops the device.
void report_deadlock(struct consan_device *device);
void report_timeout(struct consan_device *device, const char *message);
