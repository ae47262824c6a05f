// The one parser of LLVM's instruction text.
#pragma once

#include "isa/op.h"

// Fills in the mnemonic, the operands, and the syntax's encoding and modifiers, from one instruction or one half
// of a VOPD pair. False if there are more of either than any instruction has.
bool parse_insn(const char *text, size_t length, struct insn *insn, struct syntax *syntax);
