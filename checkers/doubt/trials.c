// Runs one instruction again with other values in its doubtful bits.
#include "checkers/doubt/trials.h"

#include "support/alloc.h"

enum { MOST_VGPR_WORDS = 1024 * MAX_LANES };
// The last makes a comparison's first source equal to its second where it can, which the others would seldom do.
enum trial { AS_IT_IS, FLIPPED, CLEARED, SET, MATCHED };

static u32 varied(u32 value, u32 doubtful, enum trial trial) {
  return trial == FLIPPED   ? value ^ doubtful
         : trial == CLEARED ? value & ~doubtful
         : trial == SET     ? value | doubtful
                            : value;
}

struct trials *trials_create(const struct wave *like) {
  struct trials *trials = allocate_aligned(sizeof *trials);
  struct wave *waves[] = {&trials->masks, &trials->plain, &trials->copy, &trials->results};
  for (size_t i = 0; i < COUNT_OF(waves); i++)
    *waves[i] = (struct wave){.vgpr = allocate_aligned((size_t)like->vgprs * like->lanes * sizeof(u32)),
                              .lanes = like->lanes,
                              .vgprs = like->vgprs};
  return trials;
}

void trials_destroy(struct trials *trials) {
  if (!trials) return;
  free(trials->masks.vgpr);
  free(trials->plain.vgpr);
  free(trials->copy.vgpr);
  free(trials->results.vgpr);
  free(trials);
}

// The words of the vector registers that an operand may reach.
struct word_range {
  size_t first, end;
};

static struct word_range span_of(const struct wave *wave, const struct insn *insn, const struct operand *operand) {
  if (operand->kind != OPERAND_VECTOR) return (struct word_range){0, 0};
  if (insn->flags & INSN_RELATIVE) return (struct word_range){0, (size_t)wave->vgprs * wave->lanes};
  u32 end = MIN((u32)operand->reg + operand->count, wave->vgprs);
  return (struct word_range){(size_t)MIN(operand->reg, end) * wave->lanes, (size_t)end * wave->lanes};
}

static void copy_operands(struct wave *to, const struct wave *from, const struct insn *insn) {
  u32 *vgpr = to->vgpr;
  *to = *from;
  to->vgpr = vgpr;
  EACH_OPERAND (operand, insn) {
    struct word_range span = span_of(from, insn, operand);
    memcpy(vgpr + span.first, from->vgpr + span.first, (span.end - span.first) * sizeof(u32));
  }
}

static enum step try_access(struct wave *wave, struct access *access) {
  struct trials *trials = CONTAINER_OF(wave, struct trials, copy);
  size_t dwords = divide_up(access->bytes, 4);
  struct tried_access *tried =
      trials->next_access < MOST_TRIED_ACCESSES ? &trials->accesses[trials->next_access++] : NULL;
  if (tried && trials->trial == AS_IT_IS) {
    tried->access = *access;
    memset(tried->doubtful, 0, sizeof tried->doubtful);
    trials->access_count++;
  }
  const struct access *real = tried && trials->next_access <= trials->access_count ? &tried->access : NULL;
  if (tried) trials->strays |= access->lanes ^ (real ? real->lanes : 0);
  EACH_BIT (lane, access->lanes) {
    if (real &&
        (access->base + access->offset[lane] != real->base + real->offset[lane] || access->space != real->space))
      trials->strays |= 1ULL << lane;
    for (size_t word = lane; word < dwords * access->stride; word += access->stride) {
      if (real && access->data && word < MOST_STORED_WORDS) {
        if (trials->trial == AS_IT_IS) tried->stored[word] = access->data[word];
        tried->doubtful[word] |= tried->stored[word] ^ access->data[word];
      }
      if (access->result) access->result[word] = 0;
    }
  }
  return STEP_NEXT;
}

static u32 *word_of(const struct wave *wave, const struct operand *operand, u32 dword, u32 lane) {
  return operand->kind == OPERAND_VECTOR ? &vgpr_at(wave, operand->reg + dword)[lane]
                                         : (u32 *)&wave->sgpr[operand->reg + dword];
}

static void match_sources(struct wave *wave, const struct insn *insn, const struct wave *doubtful) {
  if (insn->operand_count < 2) return;
  const struct operand *pair = &insn->operand[insn->operand_count - 2];
  for (u32 i = 0; i < 2; i++)
    for (u32 dword = 0; pair[i].kind >= OPERAND_SCALAR && dword < pair[i].count; dword++)
      for (u32 lane = 0; lane < (pair[i].kind == OPERAND_VECTOR ? wave->lanes : 1); lane++) {
        u32 *word = word_of(wave, &pair[i], dword, lane), mask = *word_of(doubtful, &pair[i], dword, lane);
        u32 other = *word_of(wave, &pair[!i], dword, lane) | (u32)(pair[!i].value >> 32 * (dword & 1));
        *word = (*word & ~mask) | (other & mask);
      }
}

static enum step run_trial(struct trials *trials, const struct wave *before, const struct insn *insn, u32 trial) {
  struct wave *wave = &trials->copy;
  const struct wave *doubtful = &trials->masks;
  copy_operands(wave, before, insn);
  wave->access = try_access;
  wave->reads_inactive = NULL;
  wave->indexed = NULL;
  trials->trial = trial;
  trials->next_access = 0;
  for (u32 reg = 0; reg < SGPR_REAL; reg++) wave->sgpr[reg] = varied(wave->sgpr[reg], doubtful->sgpr[reg], trial);
  EACH_OPERAND (operand, insn) {
    struct word_range span = span_of(wave, insn, operand);
    for (size_t i = span.first; i < span.end; i++) wave->vgpr[i] = varied(before->vgpr[i], doubtful->vgpr[i], trial);
  }
  if (trial == MATCHED) match_sources(wave, insn, doubtful);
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
    struct word_range span = span_of(wave, insn, operand);
    for (size_t i = span.first; i < span.end; i++)
      results->vgpr[i] = (results->vgpr[i] & kept) | (wave->vgpr[i] ^ plain->vgpr[i]);
  }
}

void trials_run(struct trials *trials, const struct wave *wave, const struct insn *insn) {
  trials->steers = false;
  trials->strays = trials->access_count = 0;
  enum step step = run_trial(trials, wave, insn, AS_IT_IS);
  copy_operands(&trials->plain, &trials->copy, insn);
  for (u32 trial = FLIPPED; trial <= (insn_is(insn, CLASS_COMPARE) ? MATCHED : SET); trial++) {
    trials->steers |=
        run_trial(trials, wave, insn, trial) != step || trials->copy.jump_address != trials->plain.jump_address;
    add_differences(&trials->results, trials, insn, trial == FLIPPED);
  }
}
