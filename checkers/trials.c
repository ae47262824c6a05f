// Runs one instruction again with other values in its undefined bits.
#include "checkers/trials.h"

#include "support/alloc.h"

enum { MOST_VGPR_WORDS = 1024 * MAX_LANES };
// The last makes a comparison's first source equal to its second where it can, which the others would seldom do.
enum trial { AS_IT_IS, FLIPPED, CLEARED, SET, MATCHED };

static u32 varied(u32 value, u32 undefined, enum trial trial) {
  return trial == FLIPPED   ? value ^ undefined
         : trial == CLEARED ? value & ~undefined
         : trial == SET     ? value | undefined
                            : value;
}

void trials_init(struct trials *trials) {
  trials->before.vgpr = allocate_aligned_raw(MOST_VGPR_WORDS * sizeof(u32));
  trials->plain.vgpr = allocate_aligned_raw(MOST_VGPR_WORDS * sizeof(u32));
  trials->results.vgpr = allocate_aligned_raw(MOST_VGPR_WORDS * sizeof(u32));
  trials->copy.vgpr = allocate_aligned_raw(MOST_VGPR_WORDS * sizeof(u32));
}

void trials_free(struct trials *trials) {
  free(trials->before.vgpr);
  free(trials->plain.vgpr);
  free(trials->results.vgpr);
  free(trials->copy.vgpr);
}

// The words of the vector registers that an operand may reach.
struct span {
  size_t first, end;
};

static struct span span_of(const struct wave *wave, const struct insn *insn, const struct operand *operand) {
  if (operand->kind != OPERAND_VECTOR) return (struct span){0, 0};
  if (insn->flags & INSN_RELATIVE) return (struct span){0, (size_t)wave->vgprs * wave->lanes};
  u32 end = MIN((u32)operand->reg + operand->count, wave->vgprs);
  return (struct span){(size_t)MIN(operand->reg, end) * wave->lanes, (size_t)end * wave->lanes};
}

static void copy_operands(struct wave *to, const struct wave *from, const struct insn *insn) {
  u32 *vgpr = to->vgpr;
  *to = *from;
  to->vgpr = vgpr;
  EACH_OPERAND (operand, insn) {
    struct span span = span_of(from, insn, operand);
    memcpy(vgpr + span.first, from->vgpr + span.first, (span.end - span.first) * sizeof(u32));
  }
}

void trials_begin(struct trials *trials, const struct wave *wave, const struct insn *insn) {
  copy_operands(&trials->before, wave, insn);
  trials->access_count = 0;
}

static enum step replay_access(struct wave *wave, struct access *access) {
  struct trials *trials = CONTAINER_OF(wave, struct trials, copy);
  if (trials->next_access == trials->access_count) {
    trials->strays |= access->lanes;
    return STEP_NEXT;
  }
  struct tried_access *tried = &trials->accesses[trials->next_access++];
  const struct access *real = &tried->access;
  trials->strays |= access->lanes ^ real->lanes;
  EACH_BIT (lane, access->lanes & real->lanes) {
    if (access->base + access->offset[lane] != real->base + real->offset[lane] || access->space != real->space)
      trials->strays |= 1ULL << lane;
    for (size_t k = 0; k < divide_up(MIN(access->bytes, real->bytes), 4); k++) {
      size_t word = k * access->stride + lane;
      if (access->data && trials->trial == AS_IT_IS) tried->stored[word] = access->data[word];
      if (access->data) tried->undefined_stored[word] |= tried->stored[word] ^ access->data[word];
      if (access->result)
        access->result[word] = varied(tried->loaded[word], tried->undefined_loaded[word], trials->trial);
    }
  }
  return STEP_NEXT;
}

static u32 *word_of(const struct wave *wave, const struct operand *operand, u32 dword, u32 lane) {
  return operand->kind == OPERAND_VECTOR ? &vgpr_at(wave, operand->reg + dword)[lane]
                                         : (u32 *)&wave->sgpr[operand->reg + dword];
}

static void match_sources(struct wave *wave, const struct insn *insn, const struct wave *undefined) {
  if (insn->operand_count < 2) return;
  const struct operand *pair = &insn->operand[insn->operand_count - 2];
  for (u32 i = 0; i < 2; i++)
    for (u32 dword = 0; pair[i].kind >= OPERAND_SCALAR && dword < pair[i].count; dword++)
      for (u32 lane = 0; lane < (pair[i].kind == OPERAND_VECTOR ? wave->lanes : 1); lane++) {
        u32 *word = word_of(wave, &pair[i], dword, lane), mask = *word_of(undefined, &pair[i], dword, lane);
        u32 other = *word_of(wave, &pair[!i], dword, lane) | (u32)(pair[!i].value >> 32 * (dword & 1));
        *word = (*word & ~mask) | (other & mask);
      }
}

static enum step run_trial(struct trials *trials, const struct insn *insn, const struct wave *undefined, u32 trial) {
  struct wave *wave = &trials->copy;
  const struct wave *before = &trials->before;
  copy_operands(wave, before, insn);
  wave->access = replay_access;
  wave->indexed = NULL;
  trials->trial = trial;
  trials->next_access = 0;
  for (u32 reg = 0; reg < SGPR_REAL; reg++) wave->sgpr[reg] = varied(wave->sgpr[reg], undefined->sgpr[reg], trial);
  EACH_OPERAND (operand, insn) {
    struct span span = span_of(wave, insn, operand);
    for (size_t i = span.first; i < span.end; i++) wave->vgpr[i] = varied(before->vgpr[i], undefined->vgpr[i], trial);
  }
  if (trial == MATCHED) match_sources(wave, insn, undefined);
  enum step step = insn->run(wave, insn);
  for (u32 i = trials->next_access; i < trials->access_count; i++) trials->strays |= trials->accesses[i].access.lanes;
  return step;
}

static void add_differences(struct wave *results, const struct trials *trials, const struct insn *insn, bool is_first) {
  const struct wave *wave = &trials->copy, *plain = &trials->plain;
  u32 kept = is_first ? 0 : ~0U;
  for (u32 reg = 0; reg < SGPR_REAL; reg++)
    results->sgpr[reg] = (results->sgpr[reg] & kept) | (wave->sgpr[reg] ^ plain->sgpr[reg]);
  EACH_OPERAND (operand, insn) {
    struct span span = span_of(wave, insn, operand);
    for (size_t i = span.first; i < span.end; i++)
      results->vgpr[i] = (results->vgpr[i] & kept) | (wave->vgpr[i] ^ plain->vgpr[i]);
  }
}

void trials_run(struct trials *trials, const struct insn *insn, struct wave *undefined) {
  struct wave *results = &trials->results;
  trials->steers = false;
  trials->strays = 0;
  for (u32 i = 0; i < trials->access_count; i++)
    memset(trials->accesses[i].undefined_stored, 0, sizeof trials->accesses[i].undefined_stored);
  enum step step = run_trial(trials, insn, undefined, AS_IT_IS);
  copy_operands(&trials->plain, &trials->copy, insn);
  bool compares = insn_is(insn, CLASS_COMPARE);
  for (u32 trial = FLIPPED; trial <= (compares ? MATCHED : SET); trial++) {
    trials->steers |=
        run_trial(trials, insn, undefined, trial) != step || trials->copy.jump_address != trials->plain.jump_address;
    add_differences(results, trials, insn, trial == FLIPPED);
  }
  results->lanes = undefined->lanes;
  results->vgprs = undefined->vgprs;
  copy_operands(undefined, results, insn);
}
