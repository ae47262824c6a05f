// Handlers that wrap another: VOPD pairs (RDNA4 7.8), and registers that M0 chooses (RDNA4 7.11, CDNA3 6.6).
#include "isa/ops/valu_plan.h"

static enum step run_pair(struct wave *wave, const struct insn *insn) {
  insn->wrapped(wave, insn);
  return insn->second->run(wave, insn->second);
}

static enum step run_pair_backwards(struct wave *wave, const struct insn *insn) {
  insn->second->run(wave, insn->second);
  return insn->wrapped(wave, insn);
}

static enum step run_gang_pair(const struct gang *gang, const struct insn *insn) {
  insn->wrapped_gang(gang, insn);
  return insn->second->run_gang(gang, insn->second);
}

static enum step run_gang_pair_backwards(const struct gang *gang, const struct insn *insn) {
  insn->second->run_gang(gang, insn->second);
  return insn->wrapped_gang(gang, insn);
}

// Each half reads what the other writes, so the first one's result waits aside.
static enum step run_crossed_pair(struct wave *wave, const struct insn *insn) {
  u32 before[2 * MAX_LANES], after[2 * MAX_LANES], *result = vgpr_of(wave, &insn->operand[0]);
  size_t bytes = sizeof(u32) * wave->lanes * MIN(insn->operand[0].count, 2);
  memcpy(before, result, bytes);
  insn->wrapped(wave, insn);
  memcpy(after, result, bytes);
  memcpy(result, before, bytes);
  insn->second->run(wave, insn->second);
  memcpy(result, after, bytes);
  return STEP_NEXT;
}

// Only the low eight bits of a register number are known yet.
static bool may_feed(const struct insn *writer, const struct insn *reader) {
  const struct operand *result = &writer->operand[0];
  for (u32 i = 0; i < reader->operand_count; i++) {
    const struct operand *source = &reader->operand[i];
    if (source->kind != OPERAND_VECTOR || !source->read) continue;
    if ((u8)(source->reg - result->reg) < result->count || (u8)(result->reg - source->reg) < source->count) return true;
  }
  return false;
}

// Past the wave's registers a source reads v0, and a destination cancels the instruction (RDNA4 3.3.2.2).
static enum step run_moved(struct wave *wave, const struct insn *insn, u32 fields, u32 source_offset,
                           u32 result_offset) {
  struct insn moved = *insn;
  for (struct operand *operand = moved.operand; operand < moved.operand + moved.operand_count; operand++) {
    if (operand->kind != OPERAND_VECTOR || !(fields >> operand->field & 1)) continue;
    u64 reg = (u64)operand->reg + (operand->field == FIELD_DST ? result_offset : source_offset);
    wave_indexed(wave, insn, *operand, reg);
    bool exists = reg + operand->count <= wave->vgprs;
    if (!exists && operand->written) return STEP_NEXT;
    operand->reg = exists ? (u16)reg : 0;
  }
  return insn->wrapped(wave, &moved);
}

static enum step run_relative(struct wave *wave, const struct insn *insn) {
  return run_moved(wave, insn, insn->relative_fields, wave->sgpr[SGPR_M0], wave->sgpr[SGPR_M0]);
}

static enum step run_twice_relative(struct wave *wave, const struct insn *insn) {
  return run_moved(wave, insn, insn->relative_fields, wave->sgpr[SGPR_M0] & 0x3ff, wave->sgpr[SGPR_M0] >> 16 & 0x3ff);
}

static enum step run_in_index_mode(struct wave *wave, const struct insn *insn) {
  return run_moved(wave, insn, insn->relative_fields, wave->sgpr[SGPR_M0] & 0xff, wave->sgpr[SGPR_M0] & 0xff);
}

static const struct {
  const char *mnemonic;
  u8 fields;
  insn_fn *run;
} relative_moves[] = {
    {"v_movreld_b32", 1 << FIELD_DST, run_relative},
    {"v_movrels_b32", 1 << FIELD_SRC0, run_relative},
    {"v_movrelsd_b32", 1 << FIELD_DST | 1 << FIELD_SRC0, run_relative},
    {"v_movrelsd_2_b32", 1 << FIELD_DST | 1 << FIELD_SRC0, run_twice_relative},
    {"v_swaprel_b32", 1 << FIELD_DST | 1 << FIELD_SRC0, run_twice_relative},
};

static void wrap(struct insn *insn, insn_fn *run, gang_fn *run_gang) {
  insn->wrapped = insn->run;
  insn->run = run;
  insn->wrapped_gang = insn->run_gang;
  insn->run_gang = insn->run_gang ? run_gang : NULL;
}

static void make_relative(struct insn *insn, u8 fields, insn_fn *run) {
  wrap(insn, run, NULL);
  insn->relative_fields = fields;
  insn->flags |= INSN_RELATIVE;
  insn->implicit_reads |= IMPLICIT_M0;
  // The register that the text names may well keep its value.
  if (fields >> FIELD_DST & 1 && insn->operand[0].kind == OPERAND_VECTOR) insn->operand[0].read = true;
}

bool finish_valu(struct insn *insn, const struct syntax *syntax) {
  if (insn->second) {
    if (!insn->second->run_gang) insn->run_gang = NULL;
    if (!may_feed(insn, insn->second)) wrap(insn, run_pair, run_gang_pair);
    else if (!may_feed(insn->second, insn)) wrap(insn, run_pair_backwards, run_gang_pair_backwards);
    else wrap(insn, run_crossed_pair, NULL);
  } else if (syntax->mode.index_mode && insn->run) make_relative(insn, syntax->mode.index_mode, run_in_index_mode);
  for (size_t i = 0; i < COUNT_OF(relative_moves); i++)
    if (!strcmp(insn->mnemonic, relative_moves[i].mnemonic))
      make_relative(insn, relative_moves[i].fields, relative_moves[i].run);
  return true;
}
