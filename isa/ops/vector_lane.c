// Vector operations that move values between lanes, or between two registers at once (RDNA4 7.9).
#include "isa/ops/valu.h"

static u32 chosen_lane(const struct wave *wave, const struct insn *insn) {
  return scalar32(wave, &insn->operand[2]) & (wave->lanes - 1);
}

static enum step run_readlane(struct wave *wave, const struct insn *insn) {
  wave->sgpr[insn->operand[0].reg] = lane_word(wave, &insn->operand[1], 0, chosen_lane(wave, insn));
  return STEP_NEXT;
}

static enum step run_readfirstlane(struct wave *wave, const struct insn *insn) {
  u64 exec = exec_mask(wave);
  wave->sgpr[insn->operand[0].reg] = lane_word(wave, &insn->operand[1], 0, exec ? (u64)__builtin_ctzll(exec) : 0);
  return STEP_NEXT;
}

static enum step run_writelane(struct wave *wave, const struct insn *insn) {
  vgpr_of(wave, &insn->operand[0])[chosen_lane(wave, insn)] = scalar32(wave, &insn->operand[1]);
  return STEP_NEXT;
}

static bool prepare_one_lane(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 1);
  insn->operand[0].read = insn->operand[0].kind == OPERAND_VECTOR; // the other lanes stay
  // v_readfirstlane works with no lane active, but its choice of lane depends on EXEC.
  if (insn->run == run_readfirstlane) insn->implicit_reads |= IMPLICIT_EXEC;
  return insn->operand[2].kind != OPERAND_VECTOR && finish_valu(insn, syntax);
}

OP(.names = "v_readlane_b32", .run = run_readlane, .prepare = prepare_one_lane, .flags = INSN_ALL_LANES);
OP(.names = "v_readfirstlane_b32", .run = run_readfirstlane, .prepare = prepare_one_lane, .flags = INSN_ALL_LANES);
OP(.names = "v_writelane_b32", .run = run_writelane, .prepare = prepare_one_lane, .flags = INSN_ALL_LANES);

// Gathers: each lane reads the first source from a lane that `b` and `c`, the other two, choose.

struct gather {
  u32v (*source_lanes)(u32v lane, u32v b, u32v c);
  bool reads_inactive, reads_zero; // as in DPP
};

static u32v by_table(u32v lane, u32v b, u32v c) {
  return (lane & ~15U) | (choose((lane & 8) != 0, c, b) >> (lane & 7) * 4 & 15);
}
static u32v by_table_across(u32v lane, u32v b, u32v c) { return by_table(lane, b, c) ^ 16; }
static u32v by_register(u32v lane, u32v b, UNUSED u32v c) { return (lane & ~15U) | (b & 15); }
static u32v by_register_across(u32v lane, u32v b, u32v c) { return by_register(lane, b, c) ^ 16; }
static u32v other_half(u32v lane, UNUSED u32v b, UNUSED u32v c) { return lane ^ 32; }
// For these, c is the width of a group of lanes, a power of two.
static u32v broadcast(u32v lane, u32v b, u32v c) { return (lane & -c) | (b & (c - 1)); }
static u32v up(u32v lane, u32v b, u32v c) { return choose((lane & (c - 1)) >= b, lane - b, lane); }
static u32v down(u32v lane, u32v b, u32v c) { return choose((~lane & (c - 1)) >= b, lane + b, lane); }
static u32v butterfly(u32v lane, u32v b, u32v c) {
  return choose((b < 32) & ((lane ^ b) < (lane & -c) + c), lane ^ b, lane);
}

static inline u32v gathered(const u32 *source, u32v from) { RETURN_LANES(u32v, source[from[i]]); }

static void store_lanes(struct wave *wave, const struct operand *operand, const u32v *value, u64 lanes) {
  for (u32 first = 0; first < wave->lanes; first += GROUP_LANES)
    store_word(vgpr_of(wave, operand) + first, value + first / VECTOR_LANES, (u32)(lanes >> first), 0);
}

static enum step run_gather(struct wave *wave, const struct insn *insn) {
  const struct gather *gather = insn->detail;
  const u32 *source = vgpr_of(wave, &insn->operand[1]);
  u64 exec = exec_mask(wave), readable = gather->reads_inactive ? ~0ULL : exec, fed = 0;
  u32v result[MAX_LANES / VECTOR_LANES], b[GROUP_VECTORS], c[GROUP_VECTORS];
  for (u32 first = 0; first < wave->lanes; first += GROUP_LANES) {
    fetch_word(b, wave, &insn->operand[2], 0, first, NULL);
    fetch_word(c, wave, &insn->operand[3], 0, first, NULL);
    for (u32 i = 0; i < GROUP_VECTORS; i++) {
      u32 lane = first + i * VECTOR_LANES;
      u32v from = gather->source_lanes(numbers_from(lane), b[i], c[i]) & (wave->lanes - 1);
      u32v word = choose((i32v)from > 31, splat_u32((u32)(readable >> 32)), splat_u32((u32)readable));
      u32v has_source = -(word >> (from & 31) & 1);
      result[lane / VECTOR_LANES] = gathered(source, from) & has_source;
      fed |= bits_from_lanes(has_source) << lane;
    }
  }
  if (!gather->reads_zero) wave_reads_inactive(wave, insn, exec & ~fed);
  store_lanes(wave, &insn->operand[0], result, gather->reads_zero ? exec : exec & fed);
  return STEP_NEXT;
}

static bool prepare_gather(struct insn *insn, struct syntax *syntax) {
  struct gather *gather = arena_copy(syntax->arena, insn->op->data, sizeof *gather);
  u32 op_sel = take_bits(syntax, "op_sel", 0);
  gather->reads_inactive |= op_sel & 1;
  gather->reads_zero = op_sel & 2;
  insn->detail = gather;
  mark_operands(insn, 1);
  insn->operand[0].read = !gather->reads_inactive && !gather->reads_zero;
  if (gather->source_lanes == other_half && syntax->config->lanes == 32) {
    insn->run = NULL;
    insn->operand[0].read = true;
  }
  return insn->operand[1].kind == OPERAND_VECTOR && finish_valu(insn, syntax);
}

#define GATHER(name, ...)                                                                                              \
  OP(.names = (name), .run = run_gather, .prepare = prepare_gather,                                                    \
     .data = &(const struct gather){.source_lanes = __VA_ARGS__})
GATHER("v_permlane16_b32", by_table);
GATHER("v_permlanex16_b32", by_table_across);
GATHER("v_permlane16_var_b32", by_register);
GATHER("v_permlanex16_var_b32", by_register_across);
GATHER("v_permlane64_b32", other_half, .reads_inactive = true);
GATHER("v_permlane_bcast_b32", broadcast, .reads_inactive = true);
GATHER("v_permlane_up_b32", up, .reads_inactive = true);
GATHER("v_permlane_down_b32", down, .reads_inactive = true);
GATHER("v_permlane_xor_b32", butterfly, .reads_inactive = true);
RARE2("v_permlane_idx_gen_b32", U32, broadcast(lane, a & 63, b) << 2);

// Swaps

// The odd blocks of `width` lanes in the first register change places with the even blocks in the second.
static enum step swap_blocks(struct wave *wave, const struct insn *insn, u32 width, u64 even_lanes) {
  u32v first[MAX_LANES / VECTOR_LANES], second[MAX_LANES / VECTOR_LANES];
  for (u32 lane = 0; lane < wave->lanes; lane += VECTOR_LANES) {
    first[lane / VECTOR_LANES] = *(const u32v *)(vgpr_of(wave, &insn->operand[1]) + (lane ^ width));
    second[lane / VECTOR_LANES] = *(const u32v *)(vgpr_of(wave, &insn->operand[0]) + (lane ^ width));
  }
  store_lanes(wave, &insn->operand[0], first, exec_mask(wave) & (width ? ~even_lanes : even_lanes));
  store_lanes(wave, &insn->operand[1], second, exec_mask(wave) & even_lanes);
  return STEP_NEXT;
}
static enum step run_swap(struct wave *wave, const struct insn *insn) { return swap_blocks(wave, insn, 0, ~0ULL); }
static enum step run_swap_rows(struct wave *wave, const struct insn *insn) {
  return swap_blocks(wave, insn, 16, 0x0000ffff0000ffff);
}
static enum step run_swap_halves(struct wave *wave, const struct insn *insn) {
  return swap_blocks(wave, insn, 32, 0xffffffff);
}

static enum step run_swap_16(struct wave *wave, const struct insn *insn) {
  u16 *first = (u16 *)vgpr_of(wave, &insn->operand[0]) + insn->operand[0].high_half;
  u16 *second = (u16 *)vgpr_of(wave, &insn->operand[1]) + insn->operand[1].high_half;
  EACH_BIT (lane, exec_mask(wave)) {
    u16 held = first[2 * lane];
    first[2 * lane] = second[2 * lane];
    second[2 * lane] = held;
  }
  return STEP_NEXT;
}

static bool prepare_swap(struct insn *insn, struct syntax *syntax) {
  mark_operands(insn, 1);
  insn->operand[0].read = insn->operand[1].written = true;
  // The pseudocode reads every lane, whatever these say.
  take_flag(syntax, "fi");
  take_flag(syntax, "bound_ctrl");
  return insn->operand[1].kind == OPERAND_VECTOR && finish_valu(insn, syntax);
}

OP(.names = "v_swap{,rel}_b32", .run = run_swap, .prepare = prepare_swap);
OP(.names = "v_swap_b16", .run = run_swap_16, .prepare = prepare_swap);
OP(.names = "v_permlane16_swap_b32", .run = run_swap_rows, .prepare = prepare_swap);
OP(.names = "v_permlane32_swap_b32", .run = run_swap_halves, .prepare = prepare_swap, .until = GFX9);

// Instructions without operands

static enum step run_illegal(struct wave *wave, UNUSED const struct insn *insn) {
  wave->problem = "it exists to be refused";
  return STEP_ILLEGAL;
}

static bool prepare_nothing(UNUSED struct insn *insn, struct syntax *syntax) {
  plan_dpp(syntax);
  return true;
}

static bool prepare_illegal(struct insn *insn, UNUSED struct syntax *syntax) {
  insn->flow = FLOW_STOP;
  return true;
}

// Float exceptions are not recorded, so v_clrexcp has nothing to clear.
OP(.names = "v_nop v_pipeflush v_clrexcp", .prepare = prepare_nothing);
OP(.names = "v_illegal", .run = run_illegal, .prepare = prepare_illegal);
