// Runs arbitrary words as instructions, each by itself, and holds it to what decoding has told the checkers: it must
// change only the registers that are marked as written, and depend only on those marked as read.
#pragma once

#include "isa/target.h"
#include "support/error.h"

struct word_counts {
  u64 ran, refused;
};

// False names the first instruction that breaks the rule.
bool check_words(const struct target *target, u32 lanes, const u32 *words, size_t count, struct word_counts *counts,
                 struct error *error);
