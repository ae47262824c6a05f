// Averages and sums of absolute differences of packed bytes.
#include "isa/constant.h"
#include "isa/ops/valu.h"

// A masked sum skips the fields where the reference is zero.
static u64 differences(u64 value, u32 reference, u32 width, bool masked) {
  u64 sum = 0;
  for (u32 at = 0; at < 32; at += width) {
    u64 x = bit_field(value, at, width), y = bit_field(reference, at, width);
    if (y || !masked) sum += x > y ? x - y : y - x;
  }
  return sum;
}

static u64 fit(u64 sum, u32 width, bool clamp) { return clamp ? MIN(sum, low_bits(width)) : sum & low_bits(width); }

// Four sums, each with the window one byte further on.
static u64 sliding_differences(u64 value, u32 reference, u64 sums, bool masked, bool clamp) {
  u64 result = 0;
  for (u32 i = 0; i < 4; i++)
    result |= fit(differences(value >> 8 * i, reference, 8, masked) + bit_field(sums, 16 * i, 16), 16, clamp) << 16 * i;
  return result;
}

LANE3("v_lerp_u8", U32, (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & c & 0x01010101));
LANE3("v_sad_u8", U32, fit(differences(a, b, 8, false) + c, 32, clamp));
LANE3("v_sad_hi_u8", U32, fit((differences(a, b, 8, false) << 16) + c, 32, clamp));
LANE3("v_sad_u16", U32, fit(differences(a, b, 16, false) + c, 32, clamp));
LANE3("v_sad_u32", U32, fit(differences(a, b, 32, false) + c, 32, clamp));
LANE3("v_msad_u8", U32, fit(differences(a, b, 8, true) + c, 32, clamp));
LANE("v_qsad_pk_u16_u8", (U64, U64, U32, U64), sliding_differences(a, b, c, false, clamp));
LANE("v_mqsad_pk_u16_u8", (U64, U64, U32, U64), sliding_differences(a, b, c, true, clamp));

// The one operation with operands of 128 bits, which rows cannot have. `detail` is set if it clamps.
static enum step run_wide_sums(struct wave *wave, const struct insn *insn) {
  const struct operand *operand = insn->operand;
  EACH_BIT (lane, exec_mask(wave)) {
    u64 value = lane_word(wave, &operand[1], 0, lane) | (u64)lane_word(wave, &operand[1], 1, lane) << 32;
    u32 reference = lane_word(wave, &operand[2], 0, lane), sums[4];
    for (u32 i = 0; i < 4; i++)
      sums[i] = (u32)fit(differences(value >> 8 * i, reference, 8, true) + lane_word(wave, &operand[3], i, lane), 32,
                         insn->detail);
    for (u32 i = 0; i < 4; i++) vgpr_at(wave, operand[0].reg + i)[lane] = sums[i];
  }
  return STEP_NEXT;
}

static bool prepare_wide_sums(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 1);
  constant_as(&insn->operand[1], CONSTANT_U64);
  insn->detail = take_flag(syntax, "clamp") ? insn->op : NULL;
  return insn->operand[3].kind == OPERAND_VECTOR && finish_valu(insn, syntax);
}

OP(.names = "v_mqsad_u32_u8", .run = run_wide_sums, .prepare = prepare_wide_sums);
