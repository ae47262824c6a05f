// Where LLVM 22's disassembler is wrong, or stricter than AMD's own tools: the words are changed before it sees them,
// and its text afterwards.
#pragma once

#include "isa/target.h"

enum { LONGEST_WORDS = 8 };

// Changes the instruction that begins at `words` to one that LLVM decodes.
void prepare_words(const struct target *target, u32 words[LONGEST_WORDS]);

// Makes LLVM's text say what the words said before `prepare_words`.
void mend_text(const struct target *target, const u32 words[LONGEST_WORDS], char *text);
