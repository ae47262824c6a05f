// What the analyses and the checkers ask of a decoded instruction, beyond its fields.
#pragma once

#include "isa/classes.h"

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
enum { HWREG_MODE = 1, HWREG_SCHED_MODE = 26 };
struct hwreg_bits {
  u32 id, first, bits;
};

static inline struct hwreg_bits hwreg_of(const struct insn *insn) {
  return (struct hwreg_bits){insn->word & 63, insn->word >> 6 & 31, (insn->word >> 11 & 31) + 1};
}

// Updates `value` with what an s_setreg of a constant puts in that bit of a hardware register.
static inline void follow_hwreg_bit(const struct insn *insn, u32 id, u32 bit, bool *value) {
  const struct operand *source = &insn->operand[insn->operand_count - 1];
  struct hwreg_bits field = hwreg_of(insn);
  if (field.id == id && bit - field.first < field.bits && source->kind == OPERAND_CONSTANT)
    *value = source->value >> (bit - field.first) & 1;
}

static inline bool falls_through(const struct insn *insn) {
  return insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL;
}

// Compilers form the address of a function, a far label or a variable as s_getpc plus a literal, a few instructions
// later. Returns that address if `add` is the addition, or 0.
static inline u64 address_formed(const struct insn *get_pc, const struct insn *add) {
  bool is_sum = insn_is(add, CLASS_INTEGER_ADD) && add->operand[0].reg == get_pc->operand[0].reg &&
                add->operand[2].kind == OPERAND_CONSTANT;
  return is_sum ? get_pc->address + get_pc->size + (u64)(i64)(i32)add->operand[2].value : 0;
}
