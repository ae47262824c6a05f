// How each instruction passes on what may differ between turns of a loop.
#include "emu/taint.h"

#include "isa/inspect.h"
#include "isa/ops/memory.h"

#define ALL_LANES (~0ULL)

static u64 *taint_of(const struct taint *taint, const struct operand *operand, u32 dword) {
  if (operand->kind == OPERAND_VECTOR) return vgpr_taint(taint, MIN(operand->reg + dword, taint->vgprs - 1));
  return &taint->lanes[operand->reg + dword];
}

static u64 mask_taint(const struct taint *taint, const struct wave *wave, u32 reg) {
  return taint->lanes[reg] | taint->lanes[reg + (wave->lanes > 32)];
}

static u64 operand_taint(const struct taint *taint, const struct wave *wave, const struct operand *operand) {
  if (operand->kind < OPERAND_SCALAR) return 0;
  if (operand->kind == OPERAND_SCALAR && operand->reg == SGPR_VCCZ) return mask_taint(taint, wave, SGPR_VCC);
  u64 lanes = 0;
  for (u32 dword = 0; dword < operand->count; dword++) lanes |= *taint_of(taint, operand, dword);
  return lanes;
}

static u64 source_taint(const struct taint *taint, const struct wave *wave, const struct insn *insn, u32 operands) {
  u64 lanes = 0;
  EACH_BIT (i, operands & low_bits(insn->operand_count))
    if (insn->operand[i].read) lanes |= operand_taint(taint, wave, &insn->operand[i]);
  if (insn->implicit_reads & IMPLICIT_SCC) lanes |= taint->lanes[SGPR_SCC];
  if (insn->implicit_reads & IMPLICIT_VCC) lanes |= mask_taint(taint, wave, SGPR_VCC);
  if (insn->implicit_reads & IMPLICIT_M0) lanes |= taint->lanes[SGPR_M0];
  return lanes;
}

static bool touches_memory(const struct insn *insn) { return insn->memory.reads || insn->memory.writes; }

static bool crosses_lanes(const struct insn *insn) {
  if (insn_is(insn, CLASS_CROSSES_LANES)) return true;
  return touches_memory(insn) ? insn->unit == UNIT_SMEM : insn->unit != UNIT_VALU;
}

static bool is_clean(const struct taint *taint) {
  for (u32 i = 0; i < SGPR_SLOTS + taint->vgprs; i++)
    if (taint->lanes[i]) return false;
  return true;
}

// The lane that v_readlane or v_writelane names by a constant, as spills do; else no lane.
static u64 spill_lane(const struct wave *wave, const struct insn *insn) {
  bool is_spill = insn_is(insn, CLASS_READ_LANE | CLASS_WRITE_LANE) && insn->operand[2].kind == OPERAND_CONSTANT;
  return is_spill ? 1ULL << insn->operand[2].value % wave->lanes : 0;
}

bool taint_before(struct taint *taint, const struct wave *wave, const struct insn *insn) {
  if (insn->flags & INSN_RELATIVE && !is_clean(taint)) return false;
  taint->exec = exec_mask(wave);
  memset(taint->loaded, 0, sizeof taint->loaded);
  u64 seen = crosses_lanes(insn) ? ALL_LANES : taint->exec;
  taint->sources = source_taint(taint, wave, insn, ~0U) & seen;
  if (insn->second) taint->sources |= source_taint(taint, wave, insn->second, ~0U) & seen;
  if (touches_memory(insn)) {
    const struct transfer *transfer = transfer_of(insn);
    u32 address = 1U << transfer->address | 1U << transfer->base | 1U << transfer->scalar_offset;
    return !(source_taint(taint, wave, insn, address) & seen);
  }
  if (insn->flags & (INSN_CLOCK | INSN_BARRIER) && (insn->operand[0].written || insn->implicit_writes)) {
    bool is_steady = !taint->sources;
    taint->sources = ALL_LANES;
    return is_steady;
  }
  if (!taint->sources || insn_is(insn, CLASS_SLEEP)) return true;
  // What has no result of its own steers the wave or sets its mode.
  return insn->flow == FLOW_NEXT && (insn->operand[0].written || insn->implicit_writes);
}

static void taint_results(struct taint *taint, const struct wave *wave, const struct insn *insn, u64 sources) {
  bool crosses = crosses_lanes(insn), loads = touches_memory(insn);
  for (const struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++) {
    for (u32 dword = 0; operand->written && dword < operand->count; dword++) {
      u64 *lanes = taint_of(taint, operand, dword), given = sources;
      if (loads)
        given = taint->loaded[dword % MOST_RESULT_DWORDS] | (operand->low_half || operand->high_half ? *lanes : 0);
      if (operand->kind == OPERAND_SCALAR) *lanes = given ? ALL_LANES : 0;
      else if (crosses && (given || insn->flags & INSN_MATRIX || insn_is(insn, CLASS_SWAPS_REGISTERS)))
        *lanes |= given ? wave->all_lanes : 0;
      else *lanes = (*lanes & ~taint->exec) | (given & taint->exec);
    }
  }
  EACH_BIT (bit, insn->implicit_writes) {
    taint->lanes[implicit_register(bit)] = sources ? ALL_LANES : 0;
    if (implicit_register(bit) == SGPR_VCC && wave->lanes > 32) taint->lanes[SGPR_VCC + 1] = taint->lanes[SGPR_VCC];
  }
}

bool taint_after(struct taint *taint, const struct wave *wave, const struct insn *insn) {
  u64 lane = spill_lane(wave, insn);
  if (lane) {
    u64 *to = taint_of(taint, &insn->operand[0], 0), from = operand_taint(taint, wave, &insn->operand[1]) & lane;
    if (insn->operand[0].kind == OPERAND_VECTOR) *to = (*to & ~lane) | from;
    else *to = from ? ALL_LANES : 0;
  } else if (insn->second) {
    u64 first = source_taint(taint, wave, insn, ~0U), second = source_taint(taint, wave, insn->second, ~0U);
    taint_results(taint, wave, insn, first);
    taint_results(taint, wave, insn->second, second);
  } else {
    taint_results(taint, wave, insn, taint->sources);
  }
  return !mask_taint(taint, wave, SGPR_EXEC);
}

void taint_loaded_lanes(struct taint *taint, u64 lanes) {
  for (u32 dword = 0; dword < MOST_RESULT_DWORDS; dword++) taint->loaded[dword] |= lanes;
}

void taint_scratch_access(struct taint *taint, const struct access *access) {
  const struct operand *data = &access->insn->operand[transfer_of(access->insn)->data];
  EACH_BIT (lane, access->lanes) {
    u32 offset = access->offset[lane], first = offset / 4, last = (offset + access->bytes - 1) / 4;
    bool is_whole = !((offset | access->bytes) % 4) && access->kind != ACCESS_ATOMIC;
    u64 bit = 1ULL << lane;
    for (u32 dword = first; dword <= last; dword++) {
      u64 *word = scratch_taint(taint, dword);
      if (!is_whole && access->result) taint_loaded_lanes(taint, *word & bit);
      if (!is_whole && access->kind != ACCESS_LOAD) *word |= taint->sources & bit;
      if (is_whole && access->kind == ACCESS_LOAD) taint->loaded[dword - first] |= *word & bit;
      if (is_whole && access->kind == ACCESS_STORE)
        *word = (*word & ~bit) | (*taint_of(taint, data, dword - first) & bit);
    }
  }
}
