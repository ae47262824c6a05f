// Shows that a wave can never leave its loop while LDS and global memory stay as they are. It runs a copy of the wave,
// so nothing on the device changes and no checker hears of it.
#pragma once

#include "emu/resident.h"

// What the rehearsals of one proof share.
struct stage {
  const struct consan_device *device;
  struct map churned;    // the dwords of LDS and global memory that some loop keeps changing, such as a count of tries
  i64 budget;            // in instructions
  u32 laps;              // that closed the last wave's loop
  bool distrusts_global; // any of global memory may change
};

// What a loop does.
struct spin {
  const struct insn *insn; // the read that it most likely waits on, or else the branch that closes it
  u8 rank;                 // how likely: 0 for a branch
  enum space space;
  const struct allocation *allocation;
  u64 address, value;
  bool tries_lock;    // the read is an atomic that would set the value that it finds
  bool lanes_contend; // several lanes try one lock
  bool reads_host;
  u32 signals; // a bit for each barrier that it signals
};

// Barriers are passed at once: a wave that one holds back for ever does not leave its loop either.
bool rehearse(struct stage *stage, const struct live_wave *live, struct spin *spin);
