// What the analyses and the checkers ask of a decoded instruction, beyond its fields.
#pragma once

#include "isa/classes.h"

#include <string.h>

static inline bool mnemonic_has(const struct insn *insn, const char *part) {
  return strstr(insn->mnemonic, part) != NULL;
}
static inline bool mnemonic_starts(const struct insn *insn, const char *start) {
  return starts_with(insn->mnemonic, start);
}

// For the index of an enum implicit bit: the register, or the first of the pair.
static inline u32 implicit_register(u64 bit) {
  static const u32 registers[] = {SGPR_SCC, SGPR_VCC, SGPR_EXEC, SGPR_M0};
  return registers[bit];
}

// The instruction, and then the second half of a VOPD pair.
#define EACH_HALF(each, instruction) for (const struct insn *each = (instruction); each; each = each->second)
#define EACH_OPERAND(each, instruction)                                                                                \
  EACH_HALF (each##_half, instruction)                                                                                 \
    for (const struct operand *each = each##_half->operand; each < each##_half->operand + each##_half->operand_count;  \
         each++)

// What s_getreg and s_setreg name: `bits` bits from bit `first` of a hardware register (CDNA3 5.8, RDNA4 6.9).
enum { HWREG_MODE = 1 };
struct hwreg_bits {
  u32 id, first, bits;
};

static inline struct hwreg_bits hwreg_of(const struct insn *insn) {
  return (struct hwreg_bits){insn->word & 63, insn->word >> 6 & 31, (insn->word >> 11 & 31) + 1};
}
