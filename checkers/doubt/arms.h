// A divergent branch whose arms only compute, as in tanh or exp, is a select: what decides it reaches no more than the
// registers that they write.
#pragma once

#include "checkers/doubt/register_use.h"

struct arms {
  const struct insn *end; // where the lanes meet again; NULL for none
  u64 writes[MOST_SET_WORDS];
};

// `first` is in `block`, and changes EXEC.
struct arms arms_after(const struct block *block, const struct insn *first);
