// LLVM's text gives a constant no type, so the operation gives it one.
#pragma once

#include "isa/insn.h"

enum constant_type { CONSTANT_B16, CONSTANT_BF16, CONSTANT_B32, CONSTANT_U64, CONSTANT_I64, CONSTANT_F64 };

// Leaves in operand->value the bits that the hardware supplies to an operand of this type: an inline float in that
// width, an inline integer sign-extended to it, a 32-bit literal extended or (for f64) put in the high word.
// Does nothing to a register. Unless told otherwise, a constant is taken as CONSTANT_B32.
void constant_as(struct operand *operand, enum constant_type type);
