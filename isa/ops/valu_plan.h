// How a vector ALU instruction moves its operands in and its result out. A row (valu.h) says only what to compute;
// decoding boils every modifier down to a plan, and two paths follow it, 32 lanes at a time:
//
//   the plain path (here) is compiled into each common row, with the row's types as constants;
//   the general path (valu_general.c) is shared. It serves the rare rows, and takes over for DPP, clamp, omod, SDWA
//   results, float modes other than the default, and NaN results, whose bits the host must not choose.
#pragma once

#include "isa/op.h"
#include "isa/ops/chunk.h"

enum { GROUP_LANES = 32, GROUP_CHUNKS = GROUP_LANES / CHUNK_LANES, MAX_SOURCES = 3 };
#define EACH_CHUNK(i) _Pragma("GCC unroll 4") for (u32 i = 0; i < GROUP_CHUNKS; i++)

// A row computes on 16-bit values in 32 bits: integers are extended, and floats are f32.
enum valu_type {
  NONE,
  MASK, // a result with one bit for each lane
  U16,
  I16,
  F16,
  BF16,
  U32,
  I32,
  F32,
  MIXED, // a source of v_fma_mix: op_sel_hi chooses between f32 and 16 bits
  U64,
  I64,
  F64,
};

ALWAYS_INLINE bool is_16_bit(enum valu_type type) { return type >= U16 && type <= BF16; }
ALWAYS_INLINE bool is_64_bit(enum valu_type type) { return type >= U64; }
ALWAYS_INLINE bool is_float(enum valu_type type) { return type == F16 || type == BF16 || type == F32 || type == F64; }

enum valu_trait {
  READS_MASK = 1 << 0,   // `flag` comes from the operand after the sources, or else from VCC
  WRITES_CARRY = 1 << 1, // `carry` goes to the operand after the result
  TWO_WORDS = 1 << 2,    // packed 32-bit: the row runs on each register of a pair
  PAIRS_UP = 1 << 3,     // the row runs on each of two sources, and the results are packed
  OWN_NANS = 1 << 4,     // the row chooses the bits of a NaN result
  TO_NEAREST = 1 << 5,   // rounds so whatever MODE says, like the next
  TO_ZERO = 1 << 6,
  TRANSCENDENTAL = 1 << 7,
  SELECTS = 1 << 8,        // the result is one of the sources, and is not flushed again
  SEES_DENORMALS = 1 << 9, // sources are never flushed
};

// One operand of 32 lanes. Only a 64-bit type has a high word.
struct words {
  u32x8 low[GROUP_CHUNKS], high[GROUP_CHUNKS];
};

// What a row sees.
struct alu {
  struct words source[MAX_SOURCES], result;
  u32 flags, carries; // a bit for each lane
  u32 first_lane, mode, truth_table;
  bool clamp;
};

typedef void compute_fn(struct alu *alu, u32 chunk);

struct valu_row {
  u8 result, source[MAX_SOURCES]; // enum valu_type
  u32 traits;
  compute_fn *compute;
};

// The word that holds the sign becomes (((i32)(word << left) >> right) & keep) ^ flip. That one formula selects a
// half or a byte, extends it, and applies abs and neg.
struct source_plan {
  u8 operand, word; // which operand, and which of its registers
  u8 type;
  bool modified;
  u8 left, right;
  u32 keep, flip;
};

// Lane i of chunk c reads lane index[c][i] % 8 of chunk from[c][index[c][i] / 8].
struct dpp_plan {
  u32 index[MAX_LANES];
  u8 from[MAX_LANES / CHUNK_LANES][2];
  u64 in_range, writable; // a bit for each lane
  bool reads_zero;        // a lane that has nothing to read gets 0, instead of being switched off
  bool reads_inactive;
  bool keeps_lanes; // an active lane may keep its old value
};

struct valu_plan {
  struct source_plan source[2][MAX_SOURCES]; // a packed instruction has two parts
  u8 parts;
  u8 mask_in; // an operand
  u8 truth_table;
  // A result narrower than its register is shifted up, and joins the old bits that are `kept`.
  u8 result_bits, result_shift;
  bool extends_sign;
  u32 kept;
  bool clamp;
  bool is_gfx12; // omod and clamp no longer depend on MODE
  bool is_scalar;
  bool writes_mask_operand, writes_exec;
  f32 omod; // 0 if there is none
  const struct dpp_plan *dpp;
  const struct valu_row *row;
};

bool prepare_valu(struct insn *insn, struct syntax *syntax);
const struct dpp_plan *plan_dpp(struct syntax *syntax); // NULL without DPP
// Fills `to` with the source as each lane sees it, and returns the lanes that remain active.
u64 apply_dpp(const struct dpp_plan *dpp, const struct wave *wave, const u32 *from, u32x8 *to);

enum step run_general(struct wave *wave, const struct insn *insn);
enum step run_general_from(struct wave *wave, const struct insn *insn, u32 first_lane);

// The last step of every vector ALU `prepare`, once `run` is chosen and the operands are marked: makes `run` carry
// out the second half of a VOPD pair, or index its registers under s_set_gpr_idx_on. Returns true.
bool finish_valu(struct insn *insn, const struct syntax *syntax);

// For the few operations that are not rows.
static inline u32 lane_word(const struct wave *wave, const struct operand *operand, u32 word, u64 lane) {
  if (operand->kind == OPERAND_VECTOR) return vgpr_at(wave, operand->reg + word)[lane];
  return wave->sgpr[operand->reg + word] | (u32)(operand->value >> 32 * word);
}

ALWAYS_INLINE void fetch_word(u32x8 *to, const struct wave *wave, const struct operand *operand, u32 word, u32 first) {
  if (operand->kind == OPERAND_VECTOR) {
    const u32x8 *from = (const u32x8 *)(vgpr_at(wave, operand->reg + word) + first);
    EACH_CHUNK(i) to[i] = from[i];
  } else {
    u32x8 value = splat(lane_word(wave, operand, word, 0));
    EACH_CHUNK(i) to[i] = value;
  }
}

ALWAYS_INLINE void modify_word(u32x8 *word, const struct source_plan *source) {
  if (LIKELY(!source->modified)) return;
  if (source->right) EACH_CHUNK(i) word[i] = (u32x8)((i32x8)(word[i] << source->left) >> source->right);
  EACH_CHUNK(i) word[i] = (word[i] & source->keep) ^ source->flip;
}

ALWAYS_INLINE void widen_floats(u32x8 *word, enum valu_type type) {
  if (type == F16) EACH_CHUNK(i) word[i] = (u32x8)widened_f16(word[i]);
  else if (type == BF16) EACH_CHUNK(i) word[i] <<= 16;
}

ALWAYS_INLINE void narrow_result(u32x8 *word, enum valu_type type, enum rounding rounding) {
  if (type == F16) EACH_CHUNK(i) word[i] = narrowed_f16((f32x8)word[i], rounding);
  else if (type == BF16) EACH_CHUNK(i) word[i] = narrowed_bf16((f32x8)word[i]);
  else if (is_16_bit(type)) EACH_CHUNK(i) word[i] &= 0xffff;
}

ALWAYS_INLINE bool has_nan(const struct words *value, enum valu_type type) {
  u32x8 found = {0};
  EACH_CHUNK(i) {
    if (type == F64) {
      f64x4 half0 = (f64x4)joined_half(value->low[i], value->high[i], 0);
      f64x4 half1 = (f64x4)joined_half(value->low[i], value->high[i], 1);
      found |= (u32x8)((half0 != half0) | (half1 != half1));
    } else found |= (u32x8)((f32x8)value->low[i] != (f32x8)value->low[i]);
  }
  return any_lane(found);
}

ALWAYS_INLINE void store_word(u32 *lanes, const u32x8 *value, u32 exec, u32 kept) {
  u32x8 *to = (u32x8 *)lanes;
  if (LIKELY(exec == ~0U)) EACH_CHUNK(i) to[i] = value[i] | (to[i] & kept);
  else EACH_CHUNK(i) to[i] = choose(chunk_from_bits(exec >> CHUNK_LANES * i), value[i] | (to[i] & kept), to[i]);
}

ALWAYS_INLINE void start_group(struct alu *alu, const struct wave *wave, const struct insn *insn,
                               const struct valu_row *row, u32 first, bool clamp) {
  const struct valu_plan *plan = insn->detail;
  const struct operand *mask = &insn->operand[plan->mask_in];
  alu->flags = row->traits & READS_MASK ? wave->sgpr[mask->reg + first / GROUP_LANES] | (u32)(mask->value >> first) : 0;
  alu->carries = 0;
  alu->first_lane = first;
  alu->mode = wave->mode;
  alu->truth_table = plan->truth_table;
  alu->clamp = clamp;
}

// Masks are written last, since a source may lie in the same scalar register.
ALWAYS_INLINE void store_mask(struct wave *wave, const struct insn *insn, const struct valu_row *row, u64 mask) {
  const struct valu_plan *plan = insn->detail;
  if (row->traits & WRITES_CARRY) set_lane_mask(wave, insn->operand[1].reg, mask);
  if (row->result != MASK) return;
  if (plan->writes_mask_operand) set_lane_mask(wave, insn->operand[0].reg, mask);
  if (plan->writes_exec) set_lane_mask(wave, SGPR_EXEC, mask);
}

enum { MODE_DEFAULT = 0xf << MODE_DENORM_F32 }; // to nearest, with denormals

// The bits of MODE that matter to a type.
ALWAYS_INLINE u32 mode_bits(enum valu_type type) {
  const u32 single = 3 << MODE_ROUND_F32 | 3 << MODE_DENORM_F32, wide = 3 << MODE_ROUND_WIDE | 3 << MODE_DENORM_WIDE;
  switch (type) {
  case F16: return wide | 1 << MODE_FP16_OVERFLOW;
  case BF16: return 1 << MODE_FP16_OVERFLOW;
  case F32: return single;
  case MIXED: return single | wide;
  case F64: return wide;
  default: return 0;
  }
}

ALWAYS_INLINE bool has_default_mode(const struct wave *wave, const struct valu_row *row) {
  return !((wave->mode ^ MODE_DEFAULT) & (mode_bits(row->result) | mode_bits(row->source[0]) |
                                          mode_bits(row->source[1]) | mode_bits(row->source[2])));
}

ALWAYS_INLINE void load_plain(struct words *to, const struct wave *wave, const struct insn *insn,
                              const struct source_plan *source, enum valu_type type, u32 word, u32 first) {
  if (type == NONE) return;
  const struct operand *operand = &insn->operand[source->operand];
  fetch_word(to->low, wave, operand, word, first);
  if (is_64_bit(type)) fetch_word(to->high, wave, operand, 1, first);
  modify_word(is_64_bit(type) ? to->high : to->low, source);
  widen_floats(to->low, type == MIXED ? source->type : type);
}

// Leaves one part's result in alu->result, as it will be stored. False if the general path must do it instead.
ALWAYS_INLINE bool compute_plain(struct alu *alu, const struct wave *wave, const struct insn *insn,
                                 const struct valu_row *row, compute_fn *compute, u32 part) {
  const struct source_plan *source = ((const struct valu_plan *)insn->detail)->source[part];
  bool two_words = row->traits & TWO_WORDS;
  load_plain(&alu->source[0], wave, insn, &source[0], row->source[0], two_words ? source[0].word : 0, alu->first_lane);
  load_plain(&alu->source[1], wave, insn, &source[1], row->source[1], two_words ? source[1].word : 0, alu->first_lane);
  load_plain(&alu->source[2], wave, insn, &source[2], row->source[2], two_words ? source[2].word : 0, alu->first_lane);
  if (row->traits & OWN_NANS) { // widening may have made a signalling NaN quiet
    if (row->source[0] == F16 && has_nan(&alu->source[0], F16)) return false;
    if (row->source[1] == F16 && has_nan(&alu->source[1], F16)) return false;
    if (row->source[2] == F16 && has_nan(&alu->source[2], F16)) return false;
  }
  EACH_CHUNK(i) compute(alu, i);
  if (is_float(row->result) && !(row->traits & OWN_NANS) && UNLIKELY(has_nan(&alu->result, row->result))) return false;
  narrow_result(alu->result.low, row->result, row->traits & TO_ZERO ? ROUND_TO_ZERO : ROUND_NEAREST);
  return true;
}

ALWAYS_INLINE bool run_plain_group(struct alu *alu, struct wave *wave, const struct insn *insn,
                                   const struct valu_row *row, compute_fn *compute, u32 exec) {
  const struct valu_plan *plan = insn->detail;
  struct words result = {0};
  if (is_16_bit(row->result)) {
    for (u32 part = 0; part < plan->parts; part++) {
      if (!compute_plain(alu, wave, insn, row, compute, part)) return false;
      EACH_CHUNK(i) result.low[i] |= alu->result.low[i] << (plan->result_shift + 16 * part);
    }
  } else {
    if (!compute_plain(alu, wave, insn, row, compute, 0)) return false;
    if (row->result == MASK) return true;
    EACH_CHUNK(i) result.low[i] = alu->result.low[i];
    if (is_64_bit(row->result)) EACH_CHUNK(i) result.high[i] = alu->result.high[i];
    if (row->traits & TWO_WORDS) {
      if (!compute_plain(alu, wave, insn, row, compute, 1)) return false;
      EACH_CHUNK(i) result.high[i] = alu->result.low[i];
    }
  }
  u32 *to = vgpr_of(wave, &insn->operand[0]) + alu->first_lane, lanes = wave->lanes;
  store_word(to, result.low, exec, is_16_bit(row->result) ? plan->kept : 0);
  if (is_64_bit(row->result) || row->traits & TWO_WORDS) store_word(to + lanes, result.high, exec, 0);
  return true;
}

ALWAYS_INLINE enum step run_plain(struct wave *wave, const struct insn *insn, const struct valu_row *row,
                                  compute_fn *compute) {
  if (UNLIKELY(!has_default_mode(wave, row))) return run_general(wave, insn);
  u64 mask = 0;
  u32 first = 0;
  do {
    u32 exec = wave->sgpr[SGPR_EXEC + first / GROUP_LANES];
    if (UNLIKELY(!exec)) continue;
    struct alu alu;
    start_group(&alu, wave, insn, row, first, false);
    if (!run_plain_group(&alu, wave, insn, row, compute, exec)) return run_general_from(wave, insn, first);
    mask |= (u64)(alu.carries & exec) << first;
  } while (UNLIKELY((first += GROUP_LANES) < wave->lanes));
  store_mask(wave, insn, row, mask);
  return STEP_NEXT;
}
