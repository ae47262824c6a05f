// Under the weak model a load reaches its registers only at the wait that covers it, so code that lacks the wait
// computes with the old contents, as it may on a GPU.
#include "emu/resident.h"

struct late_load {
  u32x8_unaligned issued; // it lands once all of this is done; 0 in the queues that it did not join
  struct operand operand;
  u64 lanes;
  u32 words[];
};

static u32 *words_of(struct wave *wave, const struct operand *operand) {
  return operand->kind == OPERAND_VECTOR ? vgpr_of(wave, operand) : &wave->sgpr[operand->reg];
}

static u32 width_of(const struct wave *wave, const struct operand *operand) {
  return operand->kind == OPERAND_VECTOR ? wave->lanes : 1;
}

static void land(struct wave *wave, const struct late_load *load) {
  const struct operand *operand = &load->operand;
  u32 *to = words_of(wave, operand), width = width_of(wave, operand);
  u32 bits = operand->low_half ? 0xffff : operand->high_half ? 0xffff0000 : ~0U;
  for (u32 i = 0; i < operand->count * width; i++)
    if (load->lanes >> i % width & 1) to[i] = (to[i] & ~bits) | (load->words[i] & bits);
}

static bool overlap(const struct operand *a, const struct operand *b) {
  return a->kind == b->kind && a->reg < b->reg + b->count && b->reg < a->reg + a->count;
}

// Loads into one register stay in order, so those before one into `reused` land too.
static void land_due(struct live_wave *live, const struct operand *reused) {
  u32x8 done = live->wave.progress.done;
  size_t kept = 0;
  VEC_EACH (load, &live->late_loads) {
    if (bits_from_chunk((u32x8)((*load)->issued > done)) && !(reused && overlap(reused, &(*load)->operand))) {
      live->late_loads.items[kept++] = *load;
      continue;
    }
    land(&live->wave, *load);
    free(*load);
  }
  live->late_loads.count = kept;
}

static const struct operand *destination_of(const struct insn *insn) {
  if (!insn->memory.queues || insn->flags & INSN_BARRIER) return NULL;
  for (const struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++)
    if (operand->written && (operand->kind == OPERAND_VECTOR || operand->reg + operand->count <= SGPR_TTMP))
      return operand;
  return NULL;
}

enum step run_with_late_loads(struct live_wave *live, const struct insn *insn) {
  struct wave *wave = &live->wave;
  const struct operand *operand = destination_of(insn);
  if (operand && operand->kind == OPERAND_VECTOR && (u32)operand->reg + operand->count > wave->vgprs) operand = NULL;
  if (live->late_loads.count) land_due(live, operand);
  if (!operand || hash_pair(live->group->cluster->random, insn->address) % 4 == 0) return run_watched(live, insn);

  u32 *registers = words_of(wave, operand), count = operand->count * width_of(wave, operand);
  struct late_load *load = allocate_raw(sizeof *load + count * sizeof(u32));
  memcpy(load->words, registers, count * sizeof(u32));
  enum step step = run_watched(live, insn);
  for (u32 i = 0; i < count; i++) {
    u32 loaded = registers[i];
    registers[i] = load->words[i];
    load->words[i] = loaded;
  }
  load->issued = wave->progress.issued & chunk_from_bits(insn->memory.queues);
  load->operand = *operand;
  load->lanes = operand->kind == OPERAND_VECTOR ? exec_mask(wave) : 1;
  VEC_PUSH(&live->late_loads, load);
  return step;
}

void land_late_loads_in(struct wave *copy, const struct live_wave *live) {
  VEC_EACH (load, &live->late_loads) land(copy, *load);
}

void forget_late_loads(struct live_wave *live) {
  VEC_EACH (load, &live->late_loads) free(*load);
  VEC_FREE(&live->late_loads);
}
