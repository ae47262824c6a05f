// Conversions to and from fp8, bf8, fp6, bf6 and fp4, with or without a scale, and stochastic rounding. A mnemonic
// spells its own types and count, so one handler serves them all (CDNA4 7.3, CDNA5 7.6).
#include "isa/constant.h"
#include "isa/ops/item.h"
#include "isa/ops/valu_plan.h"

#include <stdlib.h>

enum { MAX_WORDS = 32 }; // in an operand

enum scale_form {
  SCALE_NONE,
  SCALE_F32,   // the exponent of an f32 in the same lane
  SCALE_BYTES, // a byte in one half of the wave, for both halves
};

struct conversion {
  const struct item_type *from, *to;
  u8 count, sources;         // two sources give the items in turn
  u8 source_bit, result_bit; // where the first item lies
  u8 random, scale;          // operands, or 0
  u8 scale_form, scale_lane, scale_bit[2];
  bool splits_random;     // a random word serves two items
  bool infinity_gets_nan; // when saturating
  // As measured on gfx1201, against its manual: a NaN is negative, and an infinity does not saturate.
  bool is_as_rdna4;
  const struct dpp_plan *dpp;
};

static inline u32v vector_of(const struct wave *wave, const struct operand *operand, u32 word, u32 lane) {
  if (operand->kind != OPERAND_VECTOR) return splat_u32(lane_word(wave, operand, MIN(word, 1), 0));
  return *(const u32v *)(vgpr_at(wave, operand->reg + word) + lane);
}

// `bits` bits from bit `at` of an operand, at the bottom of each lane, with whatever follows above them.
static inline u32v bits_at(const struct wave *wave, const struct operand *operand, u32 lane, u32 at, u32 bits) {
  u32v low = vector_of(wave, operand, at / 32, lane) >> at % 32;
  return at % 32 + bits > 32 ? low | vector_of(wave, operand, at / 32 + 1, lane) << (32 - at % 32) : low;
}

static inline void put_bits(u32v *words, u32 at, u32 bits, u32v code) {
  words[at / 32] |= code << at % 32;
  if (at % 32 + bits > 32) words[at / 32 + 1] |= code >> (32 - at % 32);
}

// The E8M0 codes.
static u32v scales_of(const struct wave *wave, const struct insn *insn, u32 lane) {
  const struct conversion *plan = insn->detail;
  const struct operand *operand = &insn->operand[plan->scale];
  switch (plan->scale_form) {
  case SCALE_F32: return vector_of(wave, operand, 0, lane) >> 23 & 255;
  case SCALE_BYTES:
    return vector_of(wave, operand, 0, plan->scale_lane + lane % 16) >> plan->scale_bit[lane / 16] & 255;
  default: return splat_u32(127);
  }
}

static u32v widened(const struct conversion *plan, u32v value, u32v scale, bool saturates) {
  if (plan->is_as_rdna4) return choose(nan_lanes(value), splat_u32(SIGN32 | F32_QUIET_NAN), value);
  if (plan->to->bits == 32) return with_plain_nans((f32v)value * (f32v)decode_exponent(scale));
  value = choose(nan_lanes(value) | (u32v)(scale == 255), splat_u32(F32_QUIET_NAN), value);
  if (!plan->scale) return item_narrowed(plan->to, (f32v)value, false);
  return item_encode(plan->to, value, &(struct narrowing){.exponent = (i32v)scale - 127, .saturates = saturates});
}

static u32v narrowed(const struct conversion *plan, u32v value, u32v scale, u32v random, bool saturates) {
  u32v is_nan = (u32v)(scale == 255);
  if (saturates && plan->infinity_gets_nan) is_nan |= (u32v)((value & F32_MAGNITUDE) == F32_INFINITY);
  struct narrowing how = {127 - (i32v)scale, random, plan->random, saturates,
                          saturates && plan->to->bits <= 8 && !plan->is_as_rdna4};
  if (plan->is_as_rdna4) value |= nan_lanes(value) & SIGN32;
  return item_encode(plan->to, value | (is_nan & F32_QUIET_NAN), &how);
}

// `moved` stands for the first source, if it is not NULL.
static void convert_vector(const struct wave *wave, const struct insn *insn, u32 lane, const u32v *moved, u32v scale,
                           u32v *result) {
  const struct conversion *plan = insn->detail;
  u32 from_bits = plan->from->bits, to_bits = plan->to->bits;
  bool saturates = wave->mode >> MODE_FP16_OVERFLOW & 1;
  bool flushes = from_bits == 32 && !(wave->mode >> MODE_DENORM_F32 & KEEPS_INPUT_DENORMALS);
  u32v random = plan->random ? vector_of(wave, &insn->operand[plan->random], 0, lane) : splat_u32(0);
  for (u32 item = 0; item < plan->count; item++) {
    u32 source = item & (plan->sources - 1U), at = plan->source_bit + (item >> (plan->sources - 1)) * from_bits;
    const struct operand *operand = &insn->operand[1 + source];
    u32v value =
        item_decode(plan->from, moved && !source ? *moved >> at : bits_at(wave, operand, lane, at, from_bits), 0);
    u32v code;
    if (to_bits > from_bits) {
      code = widened(plan, value, scale, saturates);
    } else {
      value = (value & ~((u32)operand->abs << 31)) ^ (u32)operand->neg << 31;
      if (flushes) value = (u32v)flushed_f32v((f32v)value);
      u32v added = !plan->splits_random ? random : item % 2 ? random & 0xffff0000 : random << 16;
      code = narrowed(plan, value, scale, added, saturates);
      if (!plan->splits_random || item % 2) random = random << 1 ^ ((u32v)((i32v)random >> 31) & 197); // v_prng_b32
    }
    put_bits(result, plan->result_bit + item * to_bits, to_bits, code);
  }
}

static void store_vector(struct wave *wave, const struct operand *operand, u32 lane, u64 exec, const u32v *words,
                         u32 count, u32 kept) {
  for (u32 word = 0; word < count; word++) {
    u32v *to = (u32v *)(vgpr_at(wave, operand->reg + word) + lane);
    *to = choose_by_bits(exec >> lane, words[word] | (*to & kept), *to);
  }
}

static enum step run_conversion(struct wave *wave, const struct insn *insn) {
  const struct conversion *plan = insn->detail;
  u32v moved[MAX_LANES / VECTOR_LANES], scales[MAX_LANES / VECTOR_LANES], result[MAX_WORDS];
  u64 exec = plan->dpp ? apply_dpp(plan->dpp, wave, vgpr_of(wave, &insn->operand[1]), moved) : exec_mask(wave);
  u32 bits = plan->count * plan->to->bits, words = (u32)divide_up(bits, 32);
  u32 kept = bits < 32 ? ~((u32)low_bits(bits) << plan->result_bit) : 0;
  for (u32 lane = 0; lane < wave->lanes; lane += VECTOR_LANES)
    scales[lane / VECTOR_LANES] = scales_of(wave, insn, lane);
  for (u32 vector = 0; vector < wave->lanes / VECTOR_LANES; vector++) {
    for (u32 word = 0; word < words; word++) result[word] = splat_u32(0);
    convert_vector(wave, insn, vector * VECTOR_LANES, plan->dpp ? &moved[vector] : NULL, scales[vector], result);
    store_vector(wave, &insn->operand[0], vector * VECTOR_LANES, exec, result, words, kept);
  }
  return STEP_NEXT;
}

// v_cvt[_scale|_scalef32][_sr][_[2x]pk[N]]_TO_FROM
static void read_mnemonic(const struct insn *insn, struct syntax *syntax, struct conversion *plan) {
  struct mnemonic_words words = split_mnemonic(insn->mnemonic);
  const struct item_type **types[] = {&plan->to, &plan->from};
  bool e5m3 =
      syntax->config->target->generation >= GFX12_5 && strstr(insn->mnemonic, "fp8") && take_flag(syntax, "clamp");
  for (u32 i = 0; i < 2; i++) {
    const char *name = words.word[words.count - 2 + i];
    *types[i] = item_type_named(e5m3 && !strcmp(name, "fp8") ? "e5m3" : name, syntax->config->target);
  }
  const char *packed = strstr(insn->mnemonic, "pk");
  plan->count = !packed                          ? 1
                : strstr(insn->mnemonic, "2xpk") ? 32
                : packed[2] == '_'               ? 2
                                                 : strtoul(packed + 2, NULL, 10);
  plan->scale_form = strstr(insn->mnemonic, "_scalef32_") ? SCALE_F32
                     : strstr(insn->mnemonic, "_scale_")  ? SCALE_BYTES
                                                          : SCALE_NONE;
  u8 end = insn->operand_count;
  if (plan->scale_form) plan->scale = --end;
  if (strstr(insn->mnemonic, "_sr_")) plan->random = --end;
  plan->sources = end - 1;
}

// Which byte or half, of a source or result that is narrower than a register. GFX9 has two bits of op_sel for each.
static void choose_parts(struct insn *insn, struct syntax *syntax, struct conversion *plan) {
  u32 source_bits = plan->count / plan->sources * plan->from->bits, result_bits = plan->count * plan->to->bits;
  const struct modifier *sdwa = take_modifier(syntax, "src0_sel");
  bool is_vop3 = insn->word >> 31, is_gfx9 = syntax->config->target->generation == GFX9;
  u32 op_sel = is_vop3 ? (u32)bit_field(insn->word, 11, 4) : 0, byte = (u32)take_number(syntax, "byte_sel", 0);
  take_flag(syntax, "op_sel");
  u32 source = source_bits == 8 ? (is_gfx9 ? op_sel & 3 : byte) : insn->operand[1].high_half || op_sel & 1;
  if (sdwa) source = sdwa->text[0] == 'D' ? 0 : (u32)(sdwa->text[strlen(sdwa->text) - 1] - '0');
  u32 result = result_bits == 8 ? op_sel >> 2 : insn->operand[0].high_half || op_sel >> 3;
  if (source_bits < 32) plan->source_bit = source * source_bits % 32;
  if (result_bits >= 32) return;
  plan->result_bit = result * result_bits;
  insn->operand[0].read = true;
  insn->operand[0].low_half = plan->result_bit < 16;
  insn->operand[0].high_half = plan->result_bit >= 16;
}

// Tables 36 and 37 of CDNA5. A block of 32 items lies in both halves of the wave for 8 bits, and in one for fewer.
static bool choose_scales(struct syntax *syntax, struct conversion *plan) {
  u32 choice = (u32)take_number(syntax, "scale_sel", 0), second = choice >> 1 & 1, third = choice >> 2 & 1;
  plan->scale_lane = choice % 2 * 16;
  for (u32 half = 0; half < 2; half++) {
    u32 byte = plan->from->bits < 8 ? (third ? second + 2 * half : 2 * second + half)
                                    : 2 * second + (choice & 8 ? half : third);
    plan->scale_bit[half] = 8 * byte;
  }
  return plan->from->bits < 8 || choice < 12;
}

static bool holds(const struct operand *operand, u32 bits) {
  return operand->kind == OPERAND_VECTOR ? operand->count * 32U >= bits : bits <= 64;
}

static bool prepare_conversion(struct insn *insn, struct syntax *syntax) {
  struct conversion *plan = ARENA_NEW(syntax->arena, struct conversion);
  bool is_gfx1250 = syntax->config->target->generation >= GFX12_5;
  mark_operands(insn, 1);
  read_mnemonic(insn, syntax, plan);
  choose_parts(insn, syntax, plan);
  plan->is_as_rdna4 = syntax->config->target->generation == GFX12;
  plan->splits_random = is_gfx1250 && plan->count > 1;
  plan->infinity_gets_nan = is_gfx1250 && plan->scale && plan->to->bits == 8;
  if (plan->scale_form == SCALE_BYTES && !choose_scales(syntax, plan))
    return unsupported(insn, "its scale_sel is reserved");
  if (!plan->scale && !is_gfx1250) { // the manuals say that these are ignored
    take_flag(syntax, "clamp");
    take_flag(syntax, "mul");
    take_flag(syntax, "div");
  }
  for (u32 i = 1; i <= plan->sources; i++) {
    if (plan->from->bits == 16)
      constant_as(&insn->operand[i], plan->from->exponent_bits == 8 ? CONSTANT_BF16 : CONSTANT_B16);
    if (!holds(&insn->operand[i], plan->count / plan->sources * plan->from->bits)) return false;
  }
  if (insn->operand[0].kind != OPERAND_VECTOR || !holds(&insn->operand[0], plan->count * plan->to->bits)) return false;
  if (syntax->encoding == ENCODING_SDWA) insn->flags |= INSN_SDWA;
  plan->dpp = plan_dpp(syntax);
  if (plan->dpp) {
    if (insn->operand[1].kind != OPERAND_VECTOR || insn->operand[1].count > 1) return false;
    insn->flags |= INSN_DPP;
    insn->operand[0].read |= plan->dpp->keeps_lanes;
  }
  insn->detail = plan;
  return finish_valu(insn, syntax);
}

#define CONVERT(spellings, more_flags)                                                                                 \
  OP(.names = (spellings), .run = run_conversion, .prepare = prepare_conversion, .flags = (more_flags))
#define WIDE_TYPES "{f32,f16,bf16}"
#define EXACT 0
#define RANDOM INSN_APPROXIMATE // the manuals leave open which random bits meet a denormal

CONVERT("v_cvt{,_pk}_{f32,f16}_{fp8,bf8} v_cvt_pk_{fp8,bf8}_{f32,f16}", EXACT);
CONVERT("v_cvt_sr_{fp8,bf8}_{f32,f16} v_cvt_sr{,_pk}_{f16,bf16}_f32", RANDOM);

CONVERT("v_cvt_scalef32_{f32,f16}_{fp8,bf8} v_cvt_scalef32_pk_" WIDE_TYPES "_{fp8,bf8,fp4}", EXACT);
CONVERT("v_cvt_scalef32_pk32_" WIDE_TYPES "_{fp6,bf6}", EXACT);
CONVERT("v_cvt_scale_pk8_" WIDE_TYPES "_{fp8,bf8,fp4} v_cvt_scale_pk16_" WIDE_TYPES "_{fp6,bf6}", EXACT);

CONVERT("v_cvt_scalef32_pk{,8}_{fp8,bf8,fp4}_" WIDE_TYPES " v_cvt_scalef32_pk16_{fp6,bf6}_" WIDE_TYPES, EXACT);
CONVERT("v_cvt_scalef32_pk32_{fp6,bf6}_{f16,bf16} v_cvt_scalef32_2xpk16_{fp6,bf6}_f32", EXACT);
CONVERT("v_cvt_scalef32_sr_{fp8,bf8,pk_fp4,pk8_fp8,pk8_bf8,pk8_fp4}_" WIDE_TYPES, RANDOM);
CONVERT("v_cvt_scalef32_sr_pk{16,32}_{fp6,bf6}_" WIDE_TYPES, RANDOM);

// v_perm_pk16: sixteen indices into a table of sixteen items, whose high words are the first source.

static enum step run_lookup(struct wave *wave, const struct insn *insn) {
  const struct operand *operand = insn->operand;
  u32 bits = 2U * operand[0].count, low_words = bits == 4 ? 1 : 2;
  for (u32 lane = 0; lane < wave->lanes; lane += VECTOR_LANES) {
    u32v table[5] = {0}, result[4] = {0};
    for (u32 word = 0; word < bits / 2; word++)
      table[word] = word < low_words ? vector_of(wave, &operand[2], word, lane)
                                     : vector_of(wave, &operand[1], word - low_words, lane);
    for (u32 item = 0; item < 16; item++) {
      u32v at = (bits_at(wave, &operand[3], lane, 4 * item, 4) & 15) * bits, found = {0};
      for (u32 i = 0; i < VECTOR_LANES; i++)
        found[i] = (u32)bit_field((u64)table[at[i] / 32 + 1][i] << 32 | table[at[i] / 32][i], at[i] % 32, bits);
      put_bits(result, item * bits, bits, found);
    }
    store_vector(wave, &operand[0], lane, exec_mask(wave), result, bits / 2, 0);
  }
  return STEP_NEXT;
}

static bool prepare_lookup(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 1);
  return insn->operand[0].kind == OPERAND_VECTOR && finish_valu(insn, syntax);
}

OP(.names = "v_perm_pk16_b{4,6,8}_u4", .run = run_lookup, .prepare = prepare_lookup);
