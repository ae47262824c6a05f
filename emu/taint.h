// Which of a wave's registers and scratch words may differ from one turn of its loop to the next, lane by lane, and
// how instructions pass that on.
//
// This is not checkers/doubt/, which tries a few values and so may miss a dependence: a counter that is compared with
// a million would pass its trials. A proof of a hang must miss none, so here a result depends on every source.
#pragma once

#include "isa/access.h"

enum { MOST_RESULT_DWORDS = 16 };

struct taint {
  // A lane mask for each scalar register, then each vector register, then each dword of scratch.
  u64 *lanes;
  u32 vgprs, count;
  u64 exec;                       // before the instruction at hand
  u64 sources;                    // the lanes in which what it computes or stores is tainted
  u64 loaded[MOST_RESULT_DWORDS]; // likewise for each dword that it has loaded
};

static inline u64 *vgpr_taint(const struct taint *taint, u32 reg) { return &taint->lanes[SGPR_SLOTS + reg]; }
static inline u64 *scratch_taint(const struct taint *taint, u32 dword) {
  return vgpr_taint(taint, taint->vgprs + dword);
}

// Called around each instruction. False if taint could change the wave's path, its lanes or an address.
bool taint_before(struct taint *taint, const struct wave *wave, const struct insn *insn);
bool taint_after(struct taint *taint, const struct wave *wave, const struct insn *insn);

void taint_scratch_access(struct taint *taint, const struct access *access);
void taint_loaded_lanes(struct taint *taint, u64 lanes);
