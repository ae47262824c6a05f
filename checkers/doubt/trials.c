// Runs one instruction again with other values in its doubtful bits.
#include "checkers/doubt/trials.h"

#include "support/alloc.h"

#define WORDS_AT(words) (*(u32x8_unaligned *)(words))
_Static_assert(SGPR_REAL + CHUNK_LANES <= SGPR_SLOTS, "whole chunks hold the scalar registers");

// The last makes a comparison's first source equal to its second where it can, which the others would seldom do.
enum trial { AS_IT_IS, FLIPPED, CLEARED, SET, MATCHED };

// Like the next, for whole chunks of words.
static void vary(u32 *to, const u32 *from, const u32 *doubtful, size_t words, enum trial trial) {
  u32x8 cleared = splat(trial == CLEARED || trial == SET ? ~0U : 0),
        flipped = splat(trial == FLIPPED || trial == SET ? ~0U : 0);
  for (size_t i = 0; i < words; i += CHUNK_LANES)
    WORDS_AT(to + i) = (WORDS_AT(from + i) & ~(WORDS_AT(doubtful + i) & cleared)) ^ (WORDS_AT(doubtful + i) & flipped);
}

static void add_different_bits(u32 *to, const u32 *a, const u32 *b, size_t words, bool is_first) {
  for (size_t i = 0; i < words; i += CHUNK_LANES)
    WORDS_AT(to + i) = (is_first ? splat(0) : WORDS_AT(to + i)) | (WORDS_AT(a + i) ^ WORDS_AT(b + i));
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
  vary(wave->sgpr, before->sgpr, doubtful->sgpr, SGPR_REAL, trial);
  EACH_OPERAND (operand, insn) {
    struct word_range span = span_of(wave, insn, operand);
    vary(wave->vgpr + span.first, before->vgpr + span.first, doubtful->vgpr + span.first, span.end - span.first, trial);
  }
  if (trial == MATCHED) match_sources(wave, insn, doubtful);
  enum step step = insn->run(wave, insn);
  for (u32 i = trials->next_access; i < trials->access_count; i++) trials->strays |= trials->accesses[i].access.lanes;
  return step;
}

static void add_differences(struct wave *results, const struct trials *trials, const struct insn *insn, bool is_first) {
  const struct wave *wave = &trials->copy, *plain = &trials->plain;
  add_different_bits(results->sgpr, wave->sgpr, plain->sgpr, SGPR_REAL, is_first);
  EACH_OPERAND (operand, insn) {
    struct word_range span = span_of(wave, insn, operand);
    add_different_bits(results->vgpr + span.first, wave->vgpr + span.first, plain->vgpr + span.first,
                       span.end - span.first, is_first);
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
