// Finds out what an instruction does with doubtful bits, by running it on a copy of the wave with those bits as they
// are, flipped, cleared and set. Whatever comes out differently depends on them. So a select, a mask or a shift needs
// no rule of its own, and nothing is blamed that does not matter.
#pragma once

#include "isa/access.h"
#include "isa/inspect.h"

enum { MOST_TRIED_ACCESSES = 4, MOST_STORED_WORDS = 4 * MAX_LANES };

// An access that the instruction makes. Its words are laid out as registers with `access.stride` lanes.
struct tried_access {
  struct access access;
  u32 stored[MOST_STORED_WORDS], doubtful[MOST_STORED_WORDS];
};

struct trials {
  // Of their vector registers, only the instruction's operands are valid. `masks` has a mask in place of each register.
  struct wave masks, plain, copy, results;
  struct tried_access accesses[MOST_TRIED_ACCESSES];
  u32 access_count, next_access, trial;
  // What depends on doubtful bits, besides registers and stored data.
  bool steers;
  u64 strays; // the lanes whose address does
};

struct trials *trials_create(const struct wave *like);
void trials_destroy(struct trials *trials);
// Before the instruction runs, with trials->masks set for its registers. Leaves their new masks in trials->results.
// What it loads counts as certain.
void trials_run(struct trials *trials, const struct wave *wave, const struct insn *insn);
