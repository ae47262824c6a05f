// How a vector ALU instruction moves its operands in and its result out. A row (valu.h) says only what to compute;
// decoding boils every modifier down to a plan, and two paths follow it, 32 lanes at a time:
//
//   the plain path (here) is compiled into each common row, with the row's types as constants: once for any 32 lanes,
//   and once for gangs of each size of wave, without DPP, which is the handler that nearly every instruction has;
//   the general path (valu_general.c) is shared. It serves the rare rows, and takes over for clamp, omod, SDWA
//   results, float modes other than the default, operands that a row finds hard, and NaN results, whose bits the host
//   must not choose.
#pragma once

#include "isa/gang.h"
#include "isa/op.h"
#include "isa/ops/vector.h"

enum { GROUP_LANES = 32, GROUP_VECTORS = GROUP_LANES / VECTOR_LANES, MAX_SOURCES = 3 };
#define EACH_VECTOR(i) _Pragma("GCC unroll 4") for (u32 i = 0; i < GROUP_VECTORS; i++)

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
  SELECTS = 1 << 8,           // the result is one of the sources, and is not flushed again
  SEES_DENORMALS = 1 << 9,    // sources are never flushed
  RDNA4_FLUSHES = 1 << 10,    // f32 denormals, whatever MODE says (RDNA4 7.2.4); only for a row without a plain path
  MEASURED_ON_RDNA = 1 << 11, // with TRANSCENDENTAL: its bits are those of RDNA3 and RDNA4
  OFTEN_SDWA = 1 << 12,       // a row of whole integers that compilers often give a part of a source
};

// One operand of 32 lanes. Only a 64-bit type has a high word.
struct words {
  u32v low[GROUP_VECTORS], high[GROUP_VECTORS];
};

// What a row sees.
struct alu {
  struct words source[MAX_SOURCES], result;
  u32v hard;          // lanes that the plain path cannot do
  u32 flags, carries; // a bit for each lane
  u32 first_lane, mode, truth_table;
  bool clamp, may_be_hard;
  bool is_unmodified; // every source
};

ALWAYS_INLINE void mark_hard(struct alu *alu, u32v lanes) {
  alu->hard |= lanes;
  alu->may_be_hard = true; // a constant, which spares the other rows the test
}

typedef void compute_fn(struct alu *alu, u32 vector, bool is_plain);

// Either path, for the 32 lanes from `first`. `moved`, if not NULL, stands in for the registers of the first source.
// Returns the lanes' bits of the mask that the row writes, or 0.
typedef u32 group_fn(struct wave *wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved);

struct valu_row {
  u8 result, source[MAX_SOURCES]; // enum valu_type
  u32 traits;
  void (*compute)(struct alu *alu); // for the general path
  group_fn *plain;                  // NULL for a rare row, like the next
  gang_fn *wave32, *wave64;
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

// A lane in vector v reads lane index[lane] of the two vectors from[v], taken as one.
struct dpp_plan {
  u32 index[MAX_LANES];
  u8 from[MAX_LANES / VECTOR_LANES][2];
  u64 in_range, writable; // a bit for each lane
  bool reads_zero;        // a lane that has nothing to read gets 0, instead of being switched off
  bool reads_inactive;
  bool keeps_lanes; // an active lane may keep its old value
};

struct valu_plan {
  struct source_plan source[2][MAX_SOURCES]; // a packed instruction has two parts
  u8 parts;
  u8 mask_in; // an operand
  u16 truth_table;
  // A result narrower than its register is shifted up, and joins the old bits that are `kept`.
  u8 result_bits, result_shift;
  bool extends_sign;
  u32 kept;
  bool clamp;
  bool is_gfx12; // omod and clamp no longer depend on MODE
  bool flushes_f32;
  bool is_scalar;
  bool writes_mask_operand, writes_exec;
  f32 omod; // 0 if there is none
  const struct dpp_plan *dpp;
  const struct valu_row *row;
  group_fn *group;
};

bool prepare_valu(struct insn *insn, struct syntax *syntax);
const struct dpp_plan *plan_dpp(struct syntax *syntax); // NULL without DPP
// Fills `to` with the source as each lane sees it, and returns the lanes that remain active.
u64 apply_dpp(const struct dpp_plan *dpp, const struct wave *wave, const u32 *from, u32v *to);

enum step run_by_groups(struct wave *wave, const struct insn *insn);
// Takes over from a gang's plain handler, at the first of `waves` and its lanes from `first`, with the bits of the mask
// that are known so far.
enum step finish_by_groups(struct wave *const *waves, const struct insn *insn, u32 first, u64 mask);
enum step run_dpp(struct wave *wave, const struct insn *insn);
group_fn general_group;
group_fn group_in_other_mode; // for a plain form, when MODE is not the default

// The last step of every vector ALU `prepare`, once `run` is chosen and the operands are marked: makes `run` carry
// out the second half of a VOPD pair, or index its registers under s_set_gpr_idx_on. Returns true.
bool finish_valu(struct insn *insn, const struct syntax *syntax);

// For the few operations that are not rows.
static inline u32 lane_word(const struct wave *wave, const struct operand *operand, u32 word, u64 lane) {
  if (operand->kind == OPERAND_VECTOR) return vgpr_at(wave, operand->reg + word)[lane];
  return wave->sgpr[operand->reg + word] | (u32)(operand->value >> 32 * word);
}

ALWAYS_INLINE void fetch_word(u32v *to, const struct wave *wave, const struct operand *operand, u32 word, u32 first,
                              const u32 *moved) {
  if (LIKELY(operand->kind == OPERAND_VECTOR)) {
    const u32 *from = vgpr_at(wave, operand->reg + word);
    if (UNLIKELY(moved)) from = moved + word * wave->lanes;
    EACH_VECTOR(i) to[i] = ((const u32v *)(from + first))[i];
  } else {
    u32v value = splat_u32(lane_word(wave, operand, word, 0));
    EACH_VECTOR(i) to[i] = value;
  }
}

ALWAYS_INLINE void modify_word(u32v *word, const struct source_plan *source) {
  if (LIKELY(!source->modified)) return;
  if (source->right) EACH_VECTOR(i) word[i] = (u32v)((i32v)(word[i] << source->left) >> source->right);
  EACH_VECTOR(i) word[i] = (word[i] & source->keep) ^ source->flip;
}

ALWAYS_INLINE void widen_floats(u32v *word, enum valu_type type) {
  if (type == F16) EACH_VECTOR(i) word[i] = (u32v)widened_f16(word[i]);
  else if (type == BF16) EACH_VECTOR(i) word[i] <<= 16;
}

ALWAYS_INLINE void narrow_result(u32v *word, enum valu_type type, enum rounding rounding) {
  if (type == F16) EACH_VECTOR(i) word[i] = narrowed_f16((f32v)word[i], rounding);
  else if (type == BF16) EACH_VECTOR(i) word[i] = narrowed_bf16((f32v)word[i]);
  else if (is_16_bit(type)) EACH_VECTOR(i) word[i] &= 0xffff;
}

// Not zero if any lane may be a NaN. The high word of an f64 reads as one also from 2^1017 on.
ALWAYS_INLINE u32v nans_among(const struct words *value, enum valu_type type) {
  const u32v *words = type == F64 ? value->high : value->low;
  u32v found = {0};
  EACH_VECTOR(i) {
    if (i % 2) found |= (u32v)unordered_f32v((f32v)words[i - 1], (f32v)words[i]);
  }
  return found;
}

ALWAYS_INLINE void store_word(u32 *lanes, const u32v *value, u32 exec, u32 kept) {
  u32v *to = (u32v *)lanes;
  if (LIKELY(exec == ~0U)) EACH_VECTOR(i) to[i] = value[i] | (to[i] & kept);
  else EACH_VECTOR(i) to[i] = choose_by_bits(exec >> VECTOR_LANES * i, value[i] | (to[i] & kept), to[i]);
}

ALWAYS_INLINE void start_group(struct alu *alu, const struct wave *wave, const struct insn *insn,
                               const struct valu_row *row, u32 first, bool clamp) {
  const struct valu_plan *plan = insn->detail;
  const struct operand *mask = &insn->operand[plan->mask_in];
  alu->flags = row->traits & READS_MASK ? wave->sgpr[mask->reg + first / GROUP_LANES] | (u32)(mask->value >> first) : 0;
  alu->carries = 0;
  alu->hard = splat_u32(0);
  alu->may_be_hard = alu->is_unmodified = false;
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

ALWAYS_INLINE bool moves_with_dpp(const struct valu_row *row, u32 part, u32 source) {
  return !source && !(part && row->traits & PAIRS_UP);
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

ALWAYS_INLINE bool is_default_mode(u32 mode, const struct valu_row *row) {
  return !((mode ^ MODE_DEFAULT) & (mode_bits(row->result) | mode_bits(row->source[0]) | mode_bits(row->source[1]) |
                                    mode_bits(row->source[2])));
}

// Where a source lies in any wave. A gang's handler works this out once, and keeps it in the host's registers.
struct plain_source {
  const struct operand *operand;
  size_t pair; // of lanes, if it is a vector register: the host's addresses scale by 8 at most
};

struct plain_operands {
  struct plain_source source[MAX_SOURCES]; // of the first part
  size_t result;                           // as a source's `pair`
  const struct valu_plan *plan;
};

// Source `i` of one part. Which operand it is, is mostly known from the row alone.
ALWAYS_INLINE struct plain_source find_source(const struct insn *insn, const struct valu_row *row, u32 part, u32 i,
                                              u32 lanes) {
  const struct source_plan *source = &((const struct valu_plan *)insn->detail)->source[part][i];
  bool is_known = row->result != MASK && i < 2 && !(row->traits & PAIRS_UP);
  const struct operand *operand = &insn->operand[is_known ? i + (row->traits & WRITES_CARRY ? 2 : 1) : source->operand];
  return (struct plain_source){operand,
                               (size_t)(operand->reg + (row->traits & TWO_WORDS ? source->word : 0)) * lanes / 2};
}

// Otherwise gcc gives the offset of each vector a register of its own, and runs out of them.
ALWAYS_INLINE u32v *vectors_at(const u32 *words) {
  __asm__("" : "+r"(words));
  return (u32v *)words;
}

ALWAYS_INLINE struct plain_operands find_operands_of(const struct insn *insn, const struct valu_row *row, u32 lanes) {
  struct plain_operands operands = {.result = (size_t)insn->operand[0].reg * lanes / 2, insn->detail};
  UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) {
    if (row->source[i] != NONE) operands.source[i] = find_source(insn, row, 0, i, lanes);
  }
  return operands;
}

ALWAYS_INLINE void load_plain(struct alu *alu, const struct wave *wave, const struct insn *insn,
                              const struct valu_row *row, const struct plain_operands *operands, u32 part, u32 i,
                              const u32 *moved) {
  enum valu_type type = row->source[i];
  if (type == NONE) return;
  const struct source_plan *source = &operands->plan->source[part][i];
  struct plain_source from =
      part && row->traits & (PAIRS_UP | TWO_WORDS) ? find_source(insn, row, part, i, wave->lanes) : operands->source[i];
  struct words *to = &alu->source[i];
  u32 word = row->traits & TWO_WORDS ? source->word : 0;
  if (LIKELY(from.operand->kind == OPERAND_VECTOR)) {
    const u32 *words =
        UNLIKELY(moved) && moves_with_dpp(row, part, i) ? moved + word * wave->lanes : wave->vgpr + 2 * from.pair;
    const u32v *vectors = vectors_at(words) + alu->first_lane / VECTOR_LANES;
    EACH_VECTOR(k) to->low[k] = vectors[k];
    if (is_64_bit(type)) EACH_VECTOR(k) to->high[k] = vectors[wave->lanes / VECTOR_LANES + k];
  } else {
    const u32 *words = &wave->sgpr[from.operand->reg];
    EACH_VECTOR(k) to->low[k] = splat_u32(words[word] | (u32)(from.operand->value >> 32 * word));
    if (is_64_bit(type)) EACH_VECTOR(k) to->high[k] = splat_u32(words[1] | (u32)(from.operand->value >> 32));
  }
  if (!alu->is_unmodified) modify_word(is_64_bit(type) ? to->high : to->low, source);
  widen_floats(to->low, type == MIXED ? source->type : type);
}

// With eight lanes the host has too few registers for all the sources of a wide row at once.
ALWAYS_INLINE bool outgrows_registers(const struct valu_row *row) {
  u32 words = 0;
  UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) words += (row->source[i] != NONE) + is_64_bit(row->source[i]);
  return words * GROUP_VECTORS > 12;
}

// Reads each vector of a source only when it is needed, from the wave's registers if it can.
ALWAYS_INLINE void compute_by_vectors(struct alu *alu, const struct wave *wave, const struct insn *insn,
                                      const struct valu_row *row, const struct plain_operands *operands,
                                      compute_fn *compute, const u32 *moved) {
  struct alu staged;
  staged.first_lane = alu->first_lane;
  staged.is_unmodified = alu->is_unmodified;
  const u32v *low[MAX_SOURCES], *high[MAX_SOURCES];
  UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) {
    struct plain_source from = operands->source[i];
    if (row->source[i] == NONE) continue;
    if (from.operand->kind == OPERAND_VECTOR && !moved &&
        (alu->is_unmodified || !operands->plan->source[0][i].modified)) {
      low[i] = (const u32v *)(wave->vgpr + 2 * from.pair + alu->first_lane);
      high[i] = low[i] + wave->lanes / VECTOR_LANES;
    } else {
      load_plain(&staged, wave, insn, row, operands, 0, i, moved);
      low[i] = staged.source[i].low;
      high[i] = staged.source[i].high;
    }
  }
  EACH_VECTOR(k) {
    UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) {
      if (row->source[i] != NONE) alu->source[i].low[k] = low[i][k];
      if (is_64_bit(row->source[i])) alu->source[i].high[k] = high[i][k];
    }
    compute(alu, k, true);
  }
}

// Leaves one part's result in alu->result, as it will be stored.
ALWAYS_INLINE void compute_plain(struct alu *alu, const struct wave *wave, const struct insn *insn,
                                 const struct valu_row *row, const struct plain_operands *operands, compute_fn *compute,
                                 u32 part, const u32 *moved) {
  if (outgrows_registers(row)) {
    compute_by_vectors(alu, wave, insn, row, operands, compute, moved);
  } else {
    UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) load_plain(alu, wave, insn, row, operands, part, i, moved);
    EACH_VECTOR(i) compute(alu, i, true);
  }
  if (is_float(row->result) && !(row->traits & OWN_NANS)) mark_hard(alu, nans_among(&alu->result, row->result));
  narrow_result(alu->result.low, row->result, row->traits & TO_ZERO ? ROUND_TO_ZERO : ROUND_NEAREST);
}

ALWAYS_INLINE bool writes_mask(const struct valu_row *row) { return row->result == MASK || row->traits & WRITES_CARRY; }

// Whole integers are seldom modified, so a gang's handler for such a row does not look.
ALWAYS_INLINE bool expects_modifiers(const struct valu_row *row) {
  bool expects = is_float(row->result) || row->traits & OFTEN_SDWA;
  UNROLLED for (u32 i = 0; i < MAX_SOURCES; i++) {
    expects |= is_float(row->source[i]) || is_16_bit(row->source[i]) || row->source[i] == MIXED;
  }
  return expects;
}

// Returns false, and has changed nothing, if some lane needs the general path.
ALWAYS_INLINE bool try_plain(struct wave *wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved,
                             const struct valu_row *row, const struct plain_operands *operands, compute_fn *compute,
                             bool is_unmodified, u32 *mask) {
  const struct valu_plan *plan = operands->plan;
  struct alu alu;
  start_group(&alu, wave, insn, row, first, false);
  alu.is_unmodified = is_unmodified;
  struct words result = {0};
  if (is_16_bit(row->result)) {
    compute_plain(&alu, wave, insn, row, operands, compute, 0, moved);
    EACH_VECTOR(i) result.low[i] = alu.result.low[i] << plan->result_shift;
    if (plan->parts == 2) {
      compute_plain(&alu, wave, insn, row, operands, compute, 1, moved);
      EACH_VECTOR(i) result.low[i] |= alu.result.low[i] << 16;
    }
  } else {
    compute_plain(&alu, wave, insn, row, operands, compute, 0, moved);
    EACH_VECTOR(i) result.low[i] = alu.result.low[i];
    if (is_64_bit(row->result)) EACH_VECTOR(i) result.high[i] = alu.result.high[i];
    if (row->traits & TWO_WORDS) {
      compute_plain(&alu, wave, insn, row, operands, compute, 1, moved);
      EACH_VECTOR(i) result.high[i] = alu.result.low[i];
    }
  }
  if (alu.may_be_hard && UNLIKELY(any_lane(alu.hard))) return false;
  *mask = writes_mask(row) ? alu.carries & exec : 0;
  if (row->result == MASK) return true;
  u32 *to = (u32 *)vectors_at(wave->vgpr + 2 * operands->result) + first, lanes = wave->lanes;
  store_word(to, result.low, exec, is_16_bit(row->result) ? plan->kept : 0);
  if (is_64_bit(row->result) || row->traits & TWO_WORDS) store_word(to + lanes, result.high, exec, 0);
  return true;
}

ALWAYS_INLINE u32 plain_group(struct wave *wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved,
                              const struct valu_row *row, compute_fn *compute) {
  if (UNLIKELY(!is_default_mode(wave->mode, row))) return group_in_other_mode(wave, insn, first, exec, moved);
  u32 mask;
  const struct plain_operands operands = find_operands_of(insn, row, wave->lanes);
  return try_plain(wave, insn, first, exec, moved, row, &operands, compute, false, &mask)
             ? mask
             : general_group(wave, insn, first, exec, moved);
}

ALWAYS_INLINE enum step run_groups(struct wave *wave, const struct insn *insn, const struct valu_row *row,
                                   group_fn *group, u64 exec, const u32 *moved) {
  u64 mask = (u32)exec ? group(wave, insn, 0, (u32)exec, moved) : 0;
  if (exec >> GROUP_LANES)
    mask |= (u64)group(wave, insn, GROUP_LANES, (u32)(exec >> GROUP_LANES), moved) << GROUP_LANES;
  store_mask(wave, insn, row, mask);
  return STEP_NEXT;
}

// Returns false, with the lanes and the mask that it has got to, if the rest needs a slower path.
ALWAYS_INLINE bool plain_wave(struct wave *restrict wave, const struct insn *restrict insn, u32 lanes,
                              const struct valu_row *row, const struct plain_operands *operands, compute_fn *compute,
                              u32 *first, u64 *mask) {
  if (wave->lanes != lanes) __builtin_unreachable();
  if (!COPIES_FOR_WAVES || UNLIKELY(!is_default_mode(wave->mode, row))) return false;
  UNROLLED for (; *first < lanes; *first += GROUP_LANES) {
    u32 exec = wave->sgpr[SGPR_EXEC + *first / GROUP_LANES], bits;
    if (UNLIKELY(!try_plain(wave, insn, *first, exec, NULL, row, operands, compute, !expects_modifiers(row), &bits)))
      return false;
    *mask |= (u64)bits << *first;
  }
  store_mask(wave, insn, row, *mask);
  return true;
}

// The way out to a slower path is a tail call, so nothing has to be saved across it.
ALWAYS_INLINE enum step plain_gang(const struct gang *gang, const struct insn *restrict insn, u32 lanes,
                                   const struct valu_row *row, compute_fn *compute) {
  const struct plain_operands operands = find_operands_of(insn, row, lanes);
  EACH_WAVE(wave, gang) {
    u32 first = 0;
    u64 mask = 0;
    if (!plain_wave(wave, insn, lanes, row, &operands, compute, &first, &mask))
      return finish_by_groups(wave_at, insn, first, mask);
  }
  return STEP_NEXT;
}
