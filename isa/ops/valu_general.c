// The general path of the vector ALU: every modifier and float mode, around any row (see valu_plan.h).
#include "isa/ops/valu.h"

static struct float_format format_of(enum valu_type type) { return type == F64 ? FORMAT_F64 : FORMAT_F32; }

// bf16 ignores MODE, like the integers.
static u32 denormals_of(u32 mode, enum valu_type type) {
  return type == F32                  ? mode >> MODE_DENORM_F32 & 3
         : type == F16 || type == F64 ? mode >> MODE_DENORM_WIDE & 3
                                      : KEEPS_INPUT_DENORMALS | KEEPS_OUTPUT_DENORMALS;
}

static enum rounding rounding_of(u32 mode, const struct valu_row *row) {
  if (row->traits & TO_ZERO) return ROUND_TO_ZERO;
  if (row->traits & (TO_NEAREST | TRANSCENDENTAL) || row->result == BF16 || !is_float(row->result))
    return ROUND_NEAREST;
  return mode >> (row->result == F32 ? MODE_ROUND_F32 : MODE_ROUND_WIDE) & 3;
}

// On values as they lie in a register. A zero keeps its sign only if asked to.
static void flush_denormals(struct words *value, enum valu_type type, bool keeps_sign) {
  u32 exponent = type == F16 ? 0x7c00 : type == BF16 ? 0x7f80 : type == F32 ? 0x7f800000 : 0x7ff00000;
  u32 sign = !keeps_sign ? 0 : is_16_bit(type) ? 0x8000 : SIGN32;
  u32v *top = type == F64 ? value->high : value->low;
  EACH_VECTOR(i) {
    u32v normal = (u32v)((top[i] & exponent) != 0);
    if (type == F64) value->low[i] &= normal;
    top[i] &= normal | sign;
  }
}

static void widen_keeping_nans(u32v *word) {
  EACH_VECTOR(i) {
    u32v nan = (word[i] & 0x8000) << 16 | 0x7f800000 | word[i] << 13;
    word[i] = choose((i32v)(word[i] & 0x7fff) > 0x7c00, nan, (u32v)widened_f16(word[i]));
  }
}

ALWAYS_INLINE void load(struct words *to, const struct wave *wave, const struct insn *insn,
                        const struct source_plan *source, const u32 *moved, u32 first, u32 mode) {
  bool wide = is_64_bit(source->type);
  fetch_word(to->low, wave, &insn->operand[source->operand], source->word, first, moved);
  if (wide) fetch_word(to->high, wave, &insn->operand[source->operand], 1, first, moved);
  modify_word(wide ? to->high : to->low, source);
  if (!is_float(source->type)) return;
  const struct valu_plan *plan = insn->detail;
  if (!(denormals_of(mode, source->type) & KEEPS_INPUT_DENORMALS || plan->row->traits & SEES_DENORMALS))
    flush_denormals(to, source->type, true);
  if (source->type == F16) widen_keeping_nans(to->low);
  else widen_floats(to->low, source->type);
}

// A value's bits as an f64 NaN would hold them: the sign, then the payload from the top of the fraction.
ALWAYS_INLINE void as_wide_nan(const struct words *value, enum valu_type type, u32 vector, u32v *high, u32v *low) {
  u32v word = value->low[vector];
  *high = type == F64 ? value->high[vector] : (word & SIGN32) | (word >> 3 & 0xfffff);
  *low = type == F64 ? word : word << 29;
}

ALWAYS_INLINE i32v is_nan(const struct words *value, enum valu_type type, u32 vector) {
  u32v low = value->low[vector];
  if (type != F64) return unordered_f32v((f32v)low, (f32v)low);
  return (i32v)((value->high[vector] & ~SIGN32) | ((u32v)(low != 0) & 1)) > 0x7ff00000;
}

// A NaN result is the first source that is a NaN, made quiet; or else the NaN of an invalid operation.
static void choose_nans(struct alu *alu, const struct source_plan *source, enum valu_type type) {
  for (u32 vector = 0; vector < GROUP_VECTORS; vector++) {
    u32v high = splat_u32(SIGN32), low = {0};
    for (u32 i = MAX_SOURCES; i--;) {
      if (!is_float(source[i].type)) continue;
      u32v its_high, its_low;
      as_wide_nan(&alu->source[i], source[i].type, vector, &its_high, &its_low);
      i32v nan = is_nan(&alu->source[i], source[i].type, vector);
      high = choose(nan, its_high, high);
      low = choose(nan, its_low, low);
    }
    struct words *result = &alu->result;
    i32v nan = is_nan(result, type, vector);
    if (type == F64) result->high[vector] = choose(nan, high | 0x7ff80000, result->high[vector]);
    else low = (high & SIGN32) | 0x7fc00000 | (high & 0xfffff) << 3 | low >> 29;
    result->low[vector] = choose(nan, low, result->low[vector]);
  }
}

// Before GFX12, omod works only outside IEEE mode and where results are flushed (CDNA3 6.2.2, RDNA4 7.2.3.1).
static bool applies_omod(const struct valu_plan *plan, u32 mode) {
  if (plan->omod == 0) return false;
  return plan->is_gfx12 || !(mode >> MODE_IEEE & 1 || denormals_of(mode, plan->row->result) & KEEPS_OUTPUT_DENORMALS);
}

static NOINLINE void scale(struct words *value, enum valu_type type, f32 factor) {
  for (u32 lane = 0; lane < GROUP_LANES; lane++) {
    u64 bits = lane_bits(value, type, lane);
    if (float_is_nan(format_of(type), bits)) continue;
    set_lane_bits(value, type, lane,
                  type == F64 ? f64_bits(f64_of(bits) * factor) : f32_bits(f32_of((u32)bits) * factor));
  }
}

static void clamp_to_unit(struct words *value, enum valu_type type, bool keeps_nan) {
  if (type == F64) {
    for (u32 lane = 0; lane < GROUP_LANES; lane++) {
      f64 x = f64_of(lane_bits(value, type, lane));
      if (!keeps_nan || !isnan(x)) set_lane_bits(value, type, lane, f64_bits(x > 1 ? 1 : x > 0 ? x : 0));
    }
    return;
  }
  EACH_VECTOR(i) {
    f32v x = (f32v)value->low[i];
    value->low[i] = (u32v)choose(x > 1, splat_f32(1), x) & (u32v)(keeps_nan ? ~(x <= 0) : x > 0);
  }
}

// With MODE.FP16_OVFL a finite value becomes the greatest 16-bit one rather than infinity (RDNA4 3.4.3).
// On gfx1201 so does a transcendental's pole, such as 1 / 0; `argument` is NULL for other rows.
static void saturate_16(u32v *word, enum valu_type type, const u32v *argument) {
  f32v greatest = splat_f32(type == F16 ? 0x1.ffcp15F : 0x1.fep127F);
  EACH_VECTOR(i) {
    f32v size = abs_f32v((f32v)word[i]);
    word[i] = choose((size > greatest) & ((argument ? abs_f32v((f32v)argument[i]) : size) < INFINITY),
                     (word[i] & SIGN32) | (u32v)greatest, word[i]);
  }
}

static void finish_float(struct alu *alu, const struct valu_plan *plan, u32 part, enum rounding rounding) {
  enum valu_type type = plan->row->result;
  struct words *result = &alu->result;
  bool own_nans = plan->row->traits & OWN_NANS, omod = applies_omod(plan, alu->mode);
  if (!own_nans && any_lane(nans_among(result, type))) choose_nans(alu, plan->source[part], type);
  if (omod) {
    if (rounding != ROUND_NEAREST) set_host_rounding(rounding);
    scale(result, type, plan->omod);
    if (rounding != ROUND_NEAREST) set_host_rounding(ROUND_NEAREST);
  }
  if (plan->clamp) clamp_to_unit(result, type, !plan->is_gfx12 && !(alu->mode >> MODE_DX10_CLAMP & 1));
  if (is_16_bit(type) && alu->mode >> MODE_FP16_OVERFLOW & 1)
    saturate_16(result->low, type, plan->row->traits & TRANSCENDENTAL ? alu->source[0].low : NULL);
  narrow_result(result->low, type, rounding);
  if (omod || !(plan->row->traits & SELECTS || denormals_of(alu->mode, type) & KEEPS_OUTPUT_DENORMALS))
    flush_denormals(result, type, !omod);
}

static void compute_part(struct alu *alu, const struct valu_plan *plan, u32 part) {
  const struct valu_row *row = plan->row;
  enum rounding rounding = rounding_of(alu->mode, row);
  if (rounding != ROUND_NEAREST) set_host_rounding(rounding);
  row->compute(alu);
  if (rounding != ROUND_NEAREST) set_host_rounding(ROUND_NEAREST);
  if (is_float(row->result)) finish_float(alu, plan, part, rounding);
  else narrow_result(alu->result.low, row->result, rounding);
}

static void place(u32v *word, const struct valu_plan *plan) {
  u32 unused = 32 - plan->result_bits;
  EACH_VECTOR(i) {
    u32v top = word[i] << unused;
    word[i] = (plan->extends_sign ? (u32v)((i32v)top >> unused) : top >> unused) << plan->result_shift;
  }
}

static void store(struct wave *wave, const struct insn *insn, struct alu *alu, const u32v *first_part, u32 exec) {
  const struct valu_plan *plan = insn->detail;
  struct words *result = &alu->result;
  bool two_words = plan->row->traits & TWO_WORDS;
  if (plan->is_scalar) {
    wave->sgpr[insn->operand[0].reg] = result->low[0][0];
    return;
  }
  if (two_words) EACH_VECTOR(i) result->high[i] = result->low[i], result->low[i] = first_part[i];
  else if (plan->parts == 2) EACH_VECTOR(i) result->low[i] = result->low[i] << 16 | first_part[i];
  else if (plan->result_bits < 32) place(result->low, plan);
  u32 *to = vgpr_of(wave, &insn->operand[0]) + alu->first_lane;
  store_word(to, result->low, exec, plan->kept);
  if (two_words || is_64_bit(plan->row->result)) store_word(to + wave->lanes, result->high, exec, 0);
}

u32 general_group(struct wave *wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved) {
  const struct valu_plan *plan = insn->detail;
  struct alu alu;
  start_group(&alu, wave, insn, plan->row, first, plan->clamp);
  if (UNLIKELY(plan->flushes_f32)) alu.mode &= ~(3U << MODE_DENORM_F32);
  u32v first_part[GROUP_VECTORS] = {0};
  for (u32 part = 0; part < plan->parts; part++) {
    if (part) EACH_VECTOR(i) first_part[i] = alu.result.low[i];
    for (u32 i = 0; i < MAX_SOURCES && plan->source[part][i].type != NONE; i++)
      load(&alu.source[i], wave, insn, &plan->source[part][i], moves_with_dpp(plan->row, part, i) ? moved : NULL, first,
           alu.mode);
    compute_part(&alu, plan, part);
  }
  if (plan->row->result != MASK) store(wave, insn, &alu, first_part, exec);
  return writes_mask(plan->row) ? alu.carries & exec : 0;
}

static bool reads_f32_denormal(const struct wave *wave, const struct insn *insn, u32 first, const u32 *moved) {
  const struct valu_plan *plan = insn->detail;
  u32v least = splat_u32(~0U), word[GROUP_VECTORS];
  for (u32 part = 0; part < plan->parts; part++) {
    for (u32 i = 0; i < MAX_SOURCES; i++) {
      const struct source_plan *source = &plan->source[part][i];
      if (source->type != F32) continue;
      fetch_word(word, wave, &insn->operand[source->operand], source->word, first,
                 moves_with_dpp(plan->row, part, i) ? moved : NULL);
      modify_word(word, source);
      EACH_VECTOR(vector) least = min_u32v(least, (word[vector] << 1) - 1); // a zero becomes the greatest
    }
  }
  return any_lane(least < (1U << 24) - 1);
}

// Many libraries are built to flush f32 denormals. While no source is one, the plain path will do for them too.
u32 group_in_other_mode(struct wave *wave, const struct insn *insn, u32 first, u32 exec, const u32 *moved) {
  const struct valu_row *row = ((const struct valu_plan *)insn->detail)->row;
  u32 mode = wave->mode, keeping = mode | 3 << MODE_DENORM_F32;
  if (!is_default_mode(keeping, row) || reads_f32_denormal(wave, insn, first, moved))
    return general_group(wave, insn, first, exec, moved);
  wave->mode = keeping;
  u32 mask = row->plain(wave, insn, first, exec, moved);
  wave->mode = mode;
  if (row->result != F32 || row->traits & SELECTS || denormals_of(mode, F32) & KEEPS_OUTPUT_DENORMALS) return mask;
  for (u32 word = 0; word < insn->operand[0].count; word++) {
    u32 *lanes = vgpr_at(wave, insn->operand[0].reg + word) + first;
    u32v flushed[GROUP_VECTORS];
    EACH_VECTOR(i) flushed[i] = (u32v)flushed_f32v(((f32v *)lanes)[i]);
    store_word(lanes, flushed, exec, 0);
  }
  return mask;
}

enum step run_by_groups(struct wave *wave, const struct insn *insn) {
  const struct valu_plan *plan = insn->detail;
  return run_groups(wave, insn, plan->row, plan->group, plan->is_scalar ? 1 : exec_mask(wave), NULL);
}

enum step finish_by_groups(struct wave *const *waves, const struct insn *insn, u32 first, u64 mask) {
  const struct valu_plan *plan = insn->detail;
  struct wave *wave = *waves;
  for (; first < wave->lanes; first += GROUP_LANES) {
    u32 exec = (u32)(exec_mask(wave) >> first);
    if (exec) mask |= (u64)plan->group(wave, insn, first, exec, NULL) << first;
  }
  store_mask(wave, insn, plan->row, mask);
  while (*++waves) run_by_groups(*waves, insn);
  return STEP_NEXT;
}
