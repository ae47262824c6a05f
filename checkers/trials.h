// Finds out what an instruction does with undefined bits, by running it on a copy of the wave with those bits as they
// are, flipped, cleared and set. Whatever comes out differently depends on them. So a select, a mask or a shift needs
// no rule of its own, and nothing is blamed that does not matter.
#pragma once

#include "isa/access.h"
#include "isa/inspect.h"

enum { MOST_TRIED_ACCESSES = 4, MOST_ACCESS_WORDS = 4 * MAX_LANES };

// An access that the instruction has made. Its words are laid out as registers with `access.stride` lanes.
struct tried_access {
  struct access access;
  u32 loaded[MOST_ACCESS_WORDS], undefined_loaded[MOST_ACCESS_WORDS];
  u32 stored[MOST_ACCESS_WORDS], undefined_stored[MOST_ACCESS_WORDS]; // found by the trials
};

struct trials {
  struct wave before, plain, copy, results; // of their vector registers, only the instruction's operands are valid
  struct tried_access accesses[MOST_TRIED_ACCESSES];
  u32 access_count, next_access, trial;
  // What depends on undefined bits, besides registers and stored data.
  bool steers;
  u64 strays; // the lanes whose address does
};

void trials_init(struct trials *trials);
void trials_free(struct trials *trials);
// Before the instruction runs.
void trials_begin(struct trials *trials, const struct wave *wave, const struct insn *insn);
// After it has. `undefined` has a mask in place of each register, and is brought up to date.
void trials_run(struct trials *trials, const struct insn *insn, struct wave *undefined);
