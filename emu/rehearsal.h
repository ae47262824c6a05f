// Shows that a wave can never leave its loop while LDS and global memory stay as they are.  It runs a copy of the wave.
#pragma once

#include "emu/resident.h"

// What the rehearsals of one proof share.
struct stage {
  const struct consan_device *machine;
  struct map churned;    // the dwords of LDS and global memory that some loop keeps changing, such as a count of tries
  i64 budget;            // in instructions
  u32 laps;              // that closed the last wave's loop
  bool distrusts_global; // any of global memory may change
  bool wants_one_access; // only a loop with one access to LDS or global memory will do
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
  bool is_in_cycle; // see cycle.h
  u32 signals;      // a bit for each barrier that it signals
};

// Keeps the read, of `value`, if the loop is more likely to wait on it than on the one that `spin` has.
void spin_note_read(struct spin *spin, const struct access *access, u32 lane, const struct allocation *allocation,
                    u64 value);

// Barriers are passed at once: a wave that one holds back for ever does not leave its loop either.
bool rehearse(struct stage *stage, const struct live_wave *live, struct spin *spin);
