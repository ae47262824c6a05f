// Dot products: rows of the vector ALU (valu.h) whose first two sources are whole words of packed items.
#include "isa/constant.h"
#include "isa/ops/chip_sum.h"
#include "isa/ops/valu.h"

// What the modifiers chose reaches a row as its `truth_table`. The first three are shifted by the source's number.
enum {
  LOW_FROM_HIGH = 1 << 0, // op_sel
  HIGH_FROM_LOW = 1 << 2, // op_sel_hi
  SIGNED_ITEMS = 1 << 4,
  NEGATES_PRODUCT = SIGNED_ITEMS, // of floats, and shifted by the item's number
  FLUSHES = 1 << 6,
  CHIP = 1 << 7, // times an enum chip_sums
};

ALWAYS_INLINE u32v half_of(u32v word, u32 item, u32 choices) {
  bool high = item ? !(choices & HIGH_FROM_LOW) : choices & LOW_FROM_HIGH;
  return high ? word >> 16 : word & 0xffff;
}

ALWAYS_INLINE i32v integer_item(u32v word, u32 bits, u32 item, u32 choices) {
  u32v top = bits == 16 ? half_of(word, item, choices) << 16 : word << (32 - bits * (item + 1));
  return choices & SIGNED_ITEMS ? (i32v)top >> (32 - bits) : (i32v)(top >> (32 - bits));
}

static u32v saturated_dot(u32v a, u32v b, u32v c, u32 bits, u32 choices, bool is_signed) {
  for (u32 lane = 0; lane < VECTOR_LANES; lane++) {
    i64 sum = is_signed ? (i64)(i32)c[lane] : (i64)c[lane];
    for (u32 item = 0; item < 32 / bits; item++)
      sum += (i64)integer_item(a, bits, item, choices)[lane] * integer_item(b, bits, item, choices >> 1)[lane];
    c[lane] = (u32)(is_signed ? MAX(MIN(sum, INT32_MAX), INT32_MIN) : MIN(sum, (i64)UINT32_MAX));
  }
  return c;
}

ALWAYS_INLINE u32v integer_dot(u32v a, u32v b, u32v c, u32 bits, u32 choices, bool is_signed, bool clamp) {
  if (UNLIKELY(clamp)) return saturated_dot(a, b, c, bits, choices, is_signed);
  UNROLLED for (u32 item = 0; item < 32 / bits; item++) {
    c += (u32v)integer_item(a, bits, item, choices) * (u32v)integer_item(b, bits, item, choices >> 1);
  }
  return c;
}

ALWAYS_INLINE f32v float_item(enum valu_type type, u32v word, u32 item, u32 choices, bool flushes) {
  u32v half = half_of(word, item, choices);
  if (flushes) half &= (u32v)((half & (type == F16 ? 0x7c00 : 0x7f80)) != 0) | 0x8000;
  return type == F16 ? widened_f16(half) : (f32v)(half << 16);
}

static NOINLINE f32v chip_dot(enum valu_type type, u32v a, u32v b, f32v c, u32 choices) {
  struct sum_step step = {choices / CHIP, .count = 2};
  struct sum_term products[2];
  i32v has_nan = {0};
  i32 bias = type == F16 ? ITEM_F16.bias : ITEM_BF16.bias;
  for (u32 item = 0; item < 2; item++) {
    f32v left = float_item(type, a, item, choices, false), right = float_item(type, b, item, choices >> 1, false);
    if (choices >> item & NEGATES_PRODUCT) left = -left;
    has_nan |= unordered_f32v(left, right);
    products[item] = product_of(factor_of(step.chip, left, bias), factor_of(step.chip, right, bias));
  }
  if (step.chip == SUMS_RDNA3)
    return with_specials(step, products, has_nan, c, chip_step((struct sum_step){SUMS_RDNA3, .count = 2}, products, c));
  return with_specials(step, products, has_nan, c, chip_step((struct sum_step){SUMS_RDNA4, .count = 2}, products, c));
}

ALWAYS_INLINE f32v float_dot(enum valu_type type, u32v a, u32v b, f32v c, u32 choices) {

  bool flushes = choices & FLUSHES;
  if (flushes) c = flushed_f32v(c);
  UNROLLED for (u32 item = 0; item < 2; item++) {
    f32v factor = float_item(type, a, item, choices, flushes);
    c = fma_f32v(choices >> item & NEGATES_PRODUCT ? -factor : factor, float_item(type, b, item, choices >> 1, flushes),
                 c);
  }
  return flushes ? flushed_f32v(c) : c;
}

ALWAYS_INLINE f32v byte_dot(struct item_type a_type, struct item_type b_type, u32v a, u32v b, f32v c) {
  for (u32 shift = 24; shift < 32; shift -= 8)
    c = fma_f32v((f32v)decode_small_float(a_type, a << shift), (f32v)decode_small_float(b_type, b << shift), c);
  return c;
}

static void change_sign(struct source_plan *source, u32 cleared, u32 flipped) {
  source->keep &= ~cleared;
  source->flip ^= flipped;
  source->modified |= cleared || flipped;
}

// An inline float fills both halves where no op_sel_hi can ask for that, and for bf16 since GFX11 (RDNA4 7.7.2).
static void type_inline_float(struct operand *operand, const struct item_type *type, bool fills_both) {
  if (operand->kind != OPERAND_CONSTANT || operand->is_literal) return;
  constant_as(operand, type->exponent_bits == 8 ? CONSTANT_BF16 : CONSTANT_B16);
  if (fills_both) operand->value = (operand->value & 0xffff) * 0x10001;
}

// v_[dual_]dotN[c,acc]_RESULT_A[_B]
static bool prepare_dot(struct insn *insn, struct syntax *syntax) {
  const struct valu_row *row = insn->op->data;
  struct mnemonic_words words = split_mnemonic(insn->mnemonic);
  const char *name = words.word[words.count - 1];
  const struct item_type *type = item_type_named(name, syntax->config->target);
  bool is_old = syntax->config->target->generation < GFX11, has_halves = type->bits == 16;
  bool is_vop3p = insn->operand_count == 4 && !is_16_bit(row->result), is_integer = item_is_integer(type);
  u32 low = take_bits(syntax, "neg_lo", 0), high = take_bits(syntax, "neg_hi", 0);
  u32 op_sel = take_bits(syntax, "op_sel", 0) & 3, op_sel_hi = take_bits(syntax, "op_sel_hi", 3) & 3;
  bool signs_chosen = !strncmp(name, "iu", 2);
  if ((!has_halves && (op_sel || op_sel_hi != 3)) || (is_integer && (high || low > (signs_chosen ? 3U : 0U))))
    return unsupported(insn, "the manual does not define these modifiers");

  u32 cleared[2] = {0}, flipped[2] = {0};
  for (u32 side = 0; side < 2 && has_halves && !is_integer; side++) {
    struct operand *operand = &insn->operand[1 + side];
    type_inline_float(operand, type, !is_vop3p || (!is_old && type->exponent_bits == 8));
    // CDNA4's v_dot2c_f32_bf16 takes its abs bits for neg_hi.
    bool abs_is_neg_hi = is_old && !is_vop3p && type->exponent_bits == 8;
    if (abs_is_neg_hi) flipped[side] = (u32)operand->neg << 15 | (u32)operand->abs << 31;
    else cleared[side] = operand->abs ? 0x80008000 : 0, flipped[side] = operand->neg ? 0x80008000 : 0;
    operand->abs = operand->neg = false;
  }
  if (!prepare_valu(insn, syntax)) return false;

  struct valu_plan *plan = (struct valu_plan *)insn->detail;
  u32 choices = is_vop3p ? op_sel * LOW_FROM_HIGH | (op_sel_hi ^ 3) * HIGH_FROM_LOW : 0;
  if (is_integer) choices |= (signs_chosen ? low : type->kind == ITEM_SIGNED ? 3 : 0) * SIGNED_ITEMS;
  else choices |= (((low ^ low >> 1) & 1) | ((high ^ high << 1) & 2)) * NEGATES_PRODUCT;
  if (insn->op->flags & INSN_CHIP_SUM) choices |= syntax->config->sums * CHIP;
  plan->truth_table = (u16)(choices | (is_old || row->result == BF16 ? FLUSHES : 0));
  if (is_integer) return true;
  change_sign(&plan->source[0][2], has_halves ? 0 : high >> 2 << 31, low >> 2 << 31);
  for (u32 side = 0; side < 2; side++) change_sign(&plan->source[0][side], cleared[side], flipped[side]);
  return has_halves || !((low | high) & 3);
}

#define DOT_NUMBERED(id, spellings, T, expression, traits, ...)                                                        \
  VALU_ROW_WITH_PLAIN(id, spellings, VOP_BODY, (T, U32, U32, T), expression, TO_NEAREST | (traits))                    \
  OP(.names = (spellings), .prepare = prepare_dot, .data = &OP_JOIN(row_, id), __VA_ARGS__)
#define DOT(spellings, T, expression)                                                                                  \
  DOT_NUMBERED(VALU_ID, spellings, T, expression, 0, .flags = (T) == U32 ? 0 : INSN_APPROXIMATE)
// CDNA3's sums were measured only in its matrix instructions.
#define DOT2(spellings, type)                                                                                          \
  DOT_NUMBERED(VALU_ID, spellings, F32, float_dot(type, a, b, c, truth_table), 0, .flags = INSN_APPROXIMATE,           \
               .until = GFX10);                                                                                        \
  DOT_NUMBERED(VALU_ID, spellings, F32,                                                                                \
               truth_table >= CHIP ? chip_dot(type, a, b, c, truth_table)                                              \
                                   : (f32v)with_plain_nans(float_dot(type, a, b, c, truth_table)),                     \
               OWN_NANS | SEES_DENORMALS | SELECTS, .flags = INSN_CHIP_SUM, .since = GFX11)

// clang-format off
DOT("v_dot2{,c}_i32_i16",                U32, integer_dot(a, b, c, 16, truth_table, true, clamp));
DOT("v_dot2_u32_u16",                    U32, integer_dot(a, b, c, 16, truth_table, false, clamp));
DOT("v_dot4{,c}_i32_i8 v_dot4_i32_iu8",  U32, integer_dot(a, b, c, 8, truth_table, true, clamp));
DOT("v_dot4_u32_u8",                     U32, integer_dot(a, b, c, 8, 0, false, clamp));
DOT("v_dot8{,c}_i32_i4 v_dot8_i32_iu4",  U32, integer_dot(a, b, c, 4, truth_table, true, clamp));
DOT("v_dot8_u32_u4",                     U32, integer_dot(a, b, c, 4, 0, false, clamp));

DOT2("v_dot2{,c,acc}_f32_f16", F16);
DOT2("v_dot2{,c,acc}_f32_bf16", BF16);
DOT("v_dot2_f16_f16",                    F16, float_dot(F16, a, b, c, 0));
DOT("v_dot2_bf16_bf16",                  BF16, float_dot(BF16, a, b, c, FLUSHES));

DOT("v_dot4_f32_fp8_fp8",                F32, byte_dot(ITEM_FP8, ITEM_FP8, a, b, c));
DOT("v_dot4_f32_fp8_bf8",                F32, byte_dot(ITEM_FP8, ITEM_BF8, a, b, c));
DOT("v_dot4_f32_bf8_fp8",                F32, byte_dot(ITEM_BF8, ITEM_FP8, a, b, c));
DOT("v_dot4_f32_bf8_bf8",                F32, byte_dot(ITEM_BF8, ITEM_BF8, a, b, c));
// clang-format on
