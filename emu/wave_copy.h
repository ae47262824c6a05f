// A copy of a wave, which can be run to see what the wave would do. Nothing on the machine changes, and no checker
// hears of it.
#pragma once

#include "emu/resident.h"

struct wave_copy {
  struct wave wave;
  struct scratch scratch;
  const struct live_wave *live;
  struct block *block;
  const struct insn **step;
};

// As the wave stands, with the loads that are under way. Its accesses go to `access`.
void wave_copy_create(struct wave_copy *copy, const struct live_wave *live,
                      enum step (*access)(struct wave *, struct access *));
void wave_copy_assign(struct wave_copy *copy, const struct wave_copy *from); // of one wave; `copy` may be all zeros
void wave_copy_free(struct wave_copy *copy);
size_t wave_copy_words(const struct wave_copy *copy); // of vector registers and scratch

// Runs *copy->step, and moves on to an instruction. A barrier is passed at once. STEP_END and worse cannot be followed.
enum step wave_copy_run(struct wave_copy *copy);
static inline bool can_follow(enum step step) { return step != STEP_END && step < STEP_PARK; }
// A bit for each barrier that the instruction just run has signalled.
u32 signalled_barriers(const struct wave_copy *copy);

bool wave_copy_access_scratch(struct wave_copy *copy, const struct access *access); // false if out of bounds
// What a lane's bytes in LDS or global memory hold; or NULL where the wave would fault. As on the device, bytes just
// out of bounds read as zeros.
const u8 *bytes_behind(const struct wave_copy *copy, const struct access *access, u32 lane,
                       const struct allocation **allocation);
// Names a dword of global memory or of the wave's LDS.
u64 dword_name(const struct live_wave *live, enum space space, u64 address);

// Of all that decides what a wave does next, but for memory.
u64 wave_state_hash(const struct wave *wave, const struct scratch *scratch, const struct insn *next);
