// The bits that a constant operand has in each type (CDNA3 6.2.1.1, and the table of operands in 6.2.2).
#include "isa/constant.h"

// The nine inline floats are small normal numbers, so narrowing one is a shift of its fields.
static u64 narrowed(u64 bits, u32 exponent_bits, u32 fraction_bits) {
  u64 exponent = bit_field(bits, 52, 11) - 1023 + low_bits(exponent_bits - 1);
  return (bits >> 63) << (exponent_bits + fraction_bits) | exponent << fraction_bits |
         bit_field(bits, 52 - fraction_bits, fraction_bits);
}

static u64 inline_float(u64 bits, enum constant_type type) {
  switch (type) {
  case CONSTANT_B16: return narrowed(bits + (1ULL << 41), 5, 10);
  case CONSTANT_BF16: return narrowed(bits, 8, 7);
  case CONSTANT_B32: return narrowed(bits + (1 << 28), 8, 23); // 1/(2 pi) is rounded here and in f16, and cut in bf16
  default: return bits;
  }
}

void constant_as(struct operand *operand, enum constant_type type) {
  if (operand->kind != OPERAND_CONSTANT) return;
  bool short_literal = operand->is_literal && !operand->is_wide;
  if (operand->is_float) operand->value = inline_float(operand->value, type);
  else if (short_literal && type == CONSTANT_F64) operand->value <<= 32;
  else if (short_literal && type == CONSTANT_I64) operand->value = (u64)(i64)(i32)operand->value;
  operand->is_float = false;
  operand->is_wide |= type >= CONSTANT_U64;
}
