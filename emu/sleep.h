// A wave that reads the same values from the same place twice is probably polling. In LDS it then lets the other waves
// run. In global memory it sleeps until those bytes change, or N waiters on a lock would cost N squared retries. It
// also wakes after a while, so a wrong guess only changes the order in which waves run.
#pragma once

#include "emu/resident.h"

static inline bool could_be_poll(const struct access *access) {
  const struct insn *insn = access->insn;
  return access->result && (insn->memory.may_spin || insn->memory.scope > SCOPE_WAVE || access->kind == ACCESS_ATOMIC);
}

static inline void yield_turn(struct live_wave *live) {
  live->group->yielded |= 1U << live->number;
  live->group->fuel = 0;
}

// After such an access has got its values. `allocation` is NULL for LDS.
void note_poll(struct live_wave *live, const struct access *access, const struct allocation *allocation);

// Wakes the waves whose bytes have changed or whose time is up.
void wake_due(struct cluster *cluster, u64 round);
void wake_all(struct consan_device *machine);
bool waits_for_host(const struct consan_device *machine);
