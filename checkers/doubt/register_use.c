// Sums up the registers of blocks, and finds those that a kernel might read before it writes them.
#include "checkers/doubt/register_use.h"

static u32 add_use(struct register_use *uses, u32 count, struct register_use use) {
  if (count < MOST_USES) uses[count++] = use;
  return count;
}

u32 list_register_uses(const struct insn *insn, struct register_use uses[MOST_USES]) {
  const struct program *program = insn->program;
  bool ignores_exec = insn->flags & (INSN_ALL_LANES | INSN_MATRIX);
  u32 count = 0, mask_words = program->config.lanes / 32;
  EACH_OPERAND (operand, insn) {
    bool is_vector = operand->kind == OPERAND_VECTOR;
    // What is written in part is read for the rest.
    bool reads =
        operand->read || (operand->written && (operand->low_half || operand->high_half || (is_vector && ignores_exec)));
    for (u32 reg = operand->reg; operand->kind >= OPERAND_SCALAR && reg < (u32)operand->reg + operand->count; reg++)
      if (is_vector ? reg < program->used_vgprs : reg < SGPR_REAL)
        count = add_use(uses, count,
                        (struct register_use){(u16)(reg + (is_vector ? FIRST_VECTOR_BIT : 0)), reads, operand->written,
                                              ignores_exec || !is_vector});
  }
  EACH_HALF (half, insn)
    EACH_BIT (bit, (half->implicit_reads | half->implicit_writes) & ~IMPLICIT_EXEC)
      for (u32 word = 0; word < (implicit_register(bit) == SGPR_VCC ? mask_words : 1); word++)
        count = add_use(uses, count,
                        (struct register_use){(u16)(implicit_register(bit) + word), half->implicit_reads >> bit & 1,
                                              half->implicit_writes >> bit & 1, true});
  return count;
}

bool writes_exec(const struct insn *insn) {
  EACH_OPERAND (operand, insn)
    if (operand->written && operand->kind == OPERAND_SCALAR && operand->reg <= SGPR_EXEC + 1 &&
        operand->reg + operand->count > SGPR_EXEC)
      return true;
  return insn->implicit_writes & IMPLICIT_EXEC;
}

static void add_to_stretch(struct stretch *stretch, const struct insn *insn, u32 words) {
  struct register_use uses[MOST_USES];
  u32 count = list_register_uses(insn, uses);
  for (const struct register_use *use = uses; use < uses + count; use++) {
    bool is_vector = use->bit >= FIRST_VECTOR_BIT;
    if (use->reads && (!set_has(stretch->writes, use->bit) || (is_vector && use->ignores_exec)))
      set_add(use->ignores_exec ? stretch->reads_any_lane : stretch->reads, use->bit);
  }
  for (const struct register_use *use = uses; use < uses + count; use++)
    if (use->writes) set_add(stretch->writes, use->bit);
  if (insn->flags & INSN_RELATIVE) memset(stretch->reads_any_lane, 0xff, words * sizeof(u64));
}

static const struct stretch *find_stretches(struct program *program, struct block *block) {
  if (block->stretches) return block->stretches;
  u32 words = set_words(program), count = 1;
  for (const struct insn *insn = block->insns; insn < block_last(block); insn++) count += writes_exec(insn);
  struct stretch *stretches = ARENA_ARRAY(&program->arena, struct stretch, count + 1), *stretch = NULL;
  u64 *sets = ARENA_ARRAY(&program->arena, u64, (size_t)4 * words * count + words);
  for (const struct insn *insn = block->insns; insn <= block_last(block); insn++) {
    if (!stretch || writes_exec(insn - 1)) {
      stretch = stretch ? stretch + 1 : stretches;
      *stretch = (struct stretch){insn, sets, sets + words, sets + 2 * words, sets + 3 * words};
      sets += 4 * words;
    }
    add_to_stretch(stretch, insn, words);
  }
  stretches[count].from_here = sets;
  while (count--) {
    stretch = &stretches[count];
    for (u32 i = 0; i < words; i++)
      stretch->from_here[i] =
          stretch[1].from_here[i] | stretch->reads[i] | stretch->reads_any_lane[i] | stretch->writes[i];
  }
  return block->stretches = stretches;
}

const struct stretch *stretches_of(struct program *program, struct block *block) {
  const struct stretch *stretches = block->stretches;
  if (LIKELY(stretches)) return stretches;
  pthread_mutex_lock(&program->lock);
  stretches = find_stretches(program, block);
  pthread_mutex_unlock(&program->lock);
  return stretches;
}

// For each block, the registers that some path to it has written without going round a loop.
static u64 *written_on_the_way(struct program *program, u32 words) {
  u64 *written = allocate(program->blocks.count * words * sizeof(u64)), after[MOST_SET_WORDS];
  for (bool again = true; again;) {
    again = false;
    VEC_EACH (block, &program->blocks) {
      memcpy(after, &written[(size_t)(*block)->number * words], words * sizeof(u64));
      for (const struct stretch *stretch = find_stretches(program, *block); stretch->first; stretch++)
        for (u32 i = 0; i < words; i++) after[i] |= stretch->writes[i];
      const struct block *successors[] = {(*block)->next, (*block)->taken};
      for (size_t k = 0; k < COUNT_OF(successors); k++)
        for (u32 i = 0; successors[k] && successors[k]->insns->address > (*block)->insns->address && i < words; i++) {
          u64 *before = &written[(size_t)successors[k]->number * words + i];
          again |= (after[i] & ~*before) != 0;
          *before |= after[i];
        }
    }
  }
  return written;
}

// A compiler reads unwritten registers on purpose wherever the value does not matter: the high half of a 64-bit
// multiply-add, the other half or lanes of a register that it fills in part, the start of a lane mask. What is left is
// a variable that some lanes or paths set and others do not.
static void drop_deliberate_reads(struct program *program, u64 *unwritten, u32 words) {
  u64 *written = written_on_the_way(program, words);
  for (u32 reg = 0; reg < FIRST_VECTOR_BIT; reg++) set_remove(unwritten, reg);
  VEC_EACH (block, &program->blocks) {
    u64 *so_far = &written[(size_t)(*block)->number * words];
    for (const struct stretch *stretch = (*block)->stretches; stretch->first; stretch++)
      for (u32 i = 0; i < words; i++) {
        unwritten[i] &= ~(stretch->reads[i] & ~so_far[i]) & ~stretch->reads_any_lane[i];
        so_far[i] |= stretch->writes[i];
      }
    for (const struct insn *insn = (*block)->insns; insn <= block_last(*block); insn++)
      EACH_OPERAND (operand, insn)
        if (operand->kind == OPERAND_VECTOR && operand->written && (operand->low_half || operand->high_half) &&
            operand->reg < program->used_vgprs)
          set_remove(unwritten, FIRST_VECTOR_BIT + operand->reg);
  }
  free(written);
}

static u32 first_free_sgpr(const struct program *program) {
  u32 rsrc2 = program->kernel->descriptor.compute_pgm_rsrc2;
  const struct abi_rules *abi = &program->config.target->abi;
  return (u32)bit_field(rsrc2, 1, abi->user_sgpr_count_bits) +
         (abi->has_ids_in_ttmp ? 0 : (u32)__builtin_popcount(rsrc2 & (abi->has_scratch_descriptor ? 0x781 : 0x780)));
}

static u64 *find_unwritten(struct program *program) {
  u32 words = set_words(program);
  u64 *unwritten = ARENA_ARRAY(&program->arena, u64, words);
  bool is_compiled = program->object->language != LANGUAGE_ASSEMBLY;
  if (is_compiled && program->has_unknown_jumps) return unwritten; // a function saves registers whatever they hold
  VEC_EACH (block, &program->blocks)
    for (const struct stretch *stretch = find_stretches(program, *block); stretch->first; stretch++)
      for (u32 i = 0; i < words; i++) unwritten[i] |= stretch->reads[i] | stretch->reads_any_lane[i];
  for (u32 bit = 0; bit < 64 * words; bit++)
    if (bit < first_free_sgpr(program) ||
        (bit >= SGPR_FLAT_SCRATCH && bit < (u32)FIRST_VECTOR_BIT + program->config.id_vgprs) ||
        bit >= FIRST_VECTOR_BIT + program->used_vgprs)
      set_remove(unwritten, bit);
  if (is_compiled) drop_deliberate_reads(program, unwritten, words);
  return unwritten;
}

const u64 *unwritten_at_entry(struct program *program) {
  pthread_mutex_lock(&program->lock);
  if (!program->unwritten_at_entry) program->unwritten_at_entry = find_unwritten(program);
  pthread_mutex_unlock(&program->lock);
  return program->unwritten_at_entry;
}
