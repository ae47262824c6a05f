// The race detector. It is exact: every access is judged, byte by byte. docs/race-detector.md explains its parts.
#pragma once

#include "checkers/checker.h"

extern const struct checker race_checker;

// Between rounds: calls work_remember for each work that a later access could still be judged against. Returns how many
// bytes of memory that took a look at.
u64 race_remember_works(void *self);
// Between rounds: the newest write to a byte of global memory, if an instruction made it and is still remembered.
bool race_last_write(void *self, const struct allocation *allocation, u64 address, struct site *site);
// Between rounds, before something else needs much memory.
void race_trim(void *self);
