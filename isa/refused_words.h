// LLVM refuses some words that a GPU runs.
#pragma once

#include "isa/llvm_faults.h"

enum refusal {
  REFUSAL_STANDS,  // they are no instruction
  REFUSAL_IGNORED, // only fields that the operation does not use were at fault; the words have been mended
  REFUSAL_UNKNOWN, // the operation exists, but LLVM cannot show it with these operands
};

typedef bool words_test(void *context, const u32 words[LONGEST_WORDS]); // whether LLVM takes them

enum refusal examine_refused(const struct target *target, u32 words[LONGEST_WORDS], words_test *decodes, void *context);
