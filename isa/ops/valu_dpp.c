// DPP: the first source of an instruction comes from another lane (CDNA4 13.3.9, RDNA3 7.7).
#include "isa/ops/valu_plan.h"

enum { OUT_OF_RANGE = -1, ROW_LANES = 16 };

enum pattern {
  QUAD_PERM,
  DPP8,
  ROW_SHL,
  ROW_SHR,
  ROW_ROR,
  WAVE_SHL,
  WAVE_ROL,
  WAVE_SHR,
  WAVE_ROR,
  ROW_MIRROR,
  ROW_HALF_MIRROR,
  ROW_BCAST,
  ROW_NEWBCAST,
  ROW_SHARE,
  ROW_XMASK,
  PATTERNS
};

static const char *const pattern_names[PATTERNS] = {
    "quad_perm", "dpp8",       "row_shl",         "row_shr",   "row_ror",      "wave_shl",  "wave_rol", "wave_shr",
    "wave_ror",  "row_mirror", "row_half_mirror", "row_bcast", "row_newbcast", "row_share", "row_xmask"};

static i32 source_lane(enum pattern pattern, const struct modifier *control, i32 lane) {
  i32 n = (i32)(control->value & 31), column = lane % ROW_LANES, row = lane - column;
  switch (pattern) {
  case QUAD_PERM: return (lane & ~3) | (control->list[lane & 3] & 3);
  case DPP8: return (lane & ~7) | (control->list[lane & 7] & 7);
  case ROW_SHL: return column + n < ROW_LANES ? lane + n : OUT_OF_RANGE;
  case ROW_SHR: return column >= n ? lane - n : OUT_OF_RANGE;
  case ROW_ROR: return row + ((column - n) & 15);
  case WAVE_SHL: return lane < 63 ? lane + 1 : OUT_OF_RANGE;
  case WAVE_ROL: return (lane + 1) & 63;
  case WAVE_SHR: return lane ? lane - 1 : OUT_OF_RANGE;
  case WAVE_ROR: return (lane - 1) & 63;
  case ROW_MIRROR: return lane ^ 15;
  case ROW_HALF_MIRROR: return lane ^ 7;
  case ROW_BCAST: return lane <= n ? OUT_OF_RANGE : (lane & ~n) - 1;
  case ROW_XMASK: return lane ^ (n & 15);
  default: return row + (n & 15);
  }
}

// No pattern makes one vector read from more than two.
static void route(struct dpp_plan *dpp, enum pattern pattern, const struct modifier *control, u32 lanes) {
  for (u32 lane = 0; lane < lanes; lane++) {
    i32 source = source_lane(pattern, control, (i32)lane);
    if (source == OUT_OF_RANGE || (u32)source >= lanes) continue;
    u8 *from = dpp->from[lane / VECTOR_LANES], vector = (u8)(source / VECTOR_LANES);
    if (!bit_field(dpp->in_range, lane / VECTOR_LANES * VECTOR_LANES, VECTOR_LANES)) from[0] = vector;
    from[1] = vector;
    dpp->index[lane] = (u32)source % VECTOR_LANES + (vector == from[0] ? 0 : VECTOR_LANES);
    dpp->in_range |= 1ULL << lane;
  }
}

const struct dpp_plan *plan_dpp(struct syntax *syntax) {
  for (enum pattern pattern = 0; pattern < PATTERNS; pattern++) {
    const struct modifier *control = take_modifier(syntax, pattern_names[pattern]);
    if (!control) continue;
    struct dpp_plan *dpp = ARENA_NEW(syntax->arena, struct dpp_plan);
    route(dpp, pattern, control, syntax->config->lanes);
    u64 rows = (u64)take_number(syntax, "row_mask", 15), banks = (u64)take_number(syntax, "bank_mask", 15);
    for (u32 lane = 0; lane < MAX_LANES; lane++)
      dpp->writable |= (rows >> lane / ROW_LANES & banks >> lane / 4 % 4 & 1) << lane;
    dpp->reads_zero = take_flag(syntax, "bound_ctrl") || pattern == DPP8;
    dpp->reads_inactive = take_flag(syntax, "fi");
    u64 all = low_bits(syntax->config->lanes);
    bool always_fed = dpp->reads_zero || (dpp->reads_inactive && dpp->in_range == all);
    dpp->keeps_lanes = ~dpp->writable & all || !always_fed;
    return dpp;
  }
  return NULL;
}

static inline u32v routed(const struct dpp_plan *dpp, u32 vector, u32v first, u32v second) {
  u32v index = ((const u32v_unaligned *)dpp->index)[vector];
  return choose((i32v)index >= VECTOR_LANES, permuted(second, index), permuted(first, index));
}

static u64 lanes_with_active_source(const struct dpp_plan *dpp, u64 exec, u32 vectors) {
  u64 lanes = 0;
  for (u32 i = 0; i < vectors; i++) {
    u32v active = routed(dpp, i, lanes_from_bits(exec >> VECTOR_LANES * dpp->from[i][0]),
                         lanes_from_bits(exec >> VECTOR_LANES * dpp->from[i][1]));
    lanes |= bits_from_lanes(active) << VECTOR_LANES * i;
  }
  return lanes;
}

u64 apply_dpp(const struct dpp_plan *dpp, const struct wave *wave, const u32 *from, u32v *to) {
  const u32v *source = (const u32v *)from;
  u32 vectors = wave->lanes / VECTOR_LANES;
  u64 exec = exec_mask(wave), fed = dpp->in_range;
  if (exec != wave->all_lanes && !dpp->reads_inactive) fed &= lanes_with_active_source(dpp, exec, vectors);
  for (u32 i = 0; i < vectors; i++) to[i] = routed(dpp, i, source[dpp->from[i][0]], source[dpp->from[i][1]]);
  if (dpp->reads_zero && fed != wave->all_lanes)
    for (u32 i = 0; i < vectors; i++) to[i] &= lanes_from_bits(fed >> VECTOR_LANES * i);
  return exec & dpp->writable & (dpp->reads_zero ? ~0ULL : fed);
}

enum step run_dpp(struct wave *wave, const struct insn *insn) {
  const struct valu_plan *plan = insn->detail;
  const struct operand *source = &insn->operand[plan->source[0][0].operand];
  u32v moved[2 * MAX_LANES / VECTOR_LANES];
  u64 exec = apply_dpp(plan->dpp, wave, vgpr_of(wave, source), moved);
  wave_reads_inactive(wave, insn, exec_mask(wave) & plan->dpp->writable & plan->dpp->in_range & ~exec);
  if (source->count > 1)
    apply_dpp(plan->dpp, wave, vgpr_at(wave, source->reg + 1U), moved + wave->lanes / VECTOR_LANES);
  return run_groups(wave, insn, plan->row, plan->group, exec, (const u32 *)moved);
}
