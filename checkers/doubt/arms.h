// A branch whose arms only compute, as in tanh or exp, is a select: what decides it reaches no more than the registers
// that they write.
#pragma once

#include "checkers/doubt/register_use.h"

struct arms {
  const struct insn *end;   // of a divergent branch: where its lanes meet again
  const struct block *join; // of a uniform one: where its paths do
  u64 writes[MOST_SET_WORDS];
};

// `first` is in `block`, and changes EXEC or branches. False if its arms do more than compute.
bool find_arms(struct arms *arms, const struct block *block, const struct insn *first);
