// A wait for zero before one consumer also mends every other pair, on the same counters, whose paths all lead through
// that consumer. Going through a kernel by address, each pair joins a recent lead that covers it, or becomes a lead.
#include "emu/shared_waits.h"

#include "checkers/path.h"
#include "support/hash.h"

#include <inttypes.h>

enum { LEADS_TRIED = 8 }; // the code of a pair lies close to that of its lead, and each try is a walk

struct unwaited_pair {
  const struct insn *producer, *consumer;
  struct consan_finding *finding;
  struct unwaited_pair *lead;
  u32 followers;
};

struct walk {
  struct map seen;
  VEC(const struct insn *) due;
};

static void enter(struct walk *walk, const struct block *block) {
  if (!block || map_get(&walk->seen, block->number)) return;
  map_put(&walk->seen, block->number, block);
  VEC_PUSH(&walk->due, block->insns);
}

// Blocks can overlap, so instructions are known by their addresses. A path that jumps through a register may lead
// anywhere.
static bool can_avoid(const struct unwaited_pair *pair, u64 avoided) {
  struct walk walk = {0};
  bool arrives = false;
  VEC_PUSH(&walk.due, pair->producer);
  for (bool is_first = true; walk.due.count && !arrives; is_first = false) {
    const struct insn *insn = walk.due.items[--walk.due.count];
    const struct block *block = insn->block;
    for (insn += is_first; insn <= block_last(block); insn++)
      if (insn->address == avoided || insn->address == pair->consumer->address) break;
    if (insn <= block_last(block)) {
      arrives = insn->address != avoided;
      continue;
    }
    arrives = block_last(block)->flow == FLOW_CALL || block_last(block)->flow == FLOW_JUMP;
    enter(&walk, block->taken);
    enter(&walk, block->next);
  }
  map_free(&walk.seen);
  VEC_FREE(&walk.due);
  return arrives;
}

static int compare(u64 a, u64 b) { return (a > b) - (a < b); }

static int compare_kinds(const struct unwaited_pair *a, const struct unwaited_pair *b) {
  const struct program *first = a->consumer->program, *second = b->consumer->program;
  return compare(first->object->hash, second->object->hash)
             ?: compare(first->kernel->entry, second->kernel->entry)
             ?: compare(a->producer->memory.queues, b->producer->memory.queues);
}

static int by_kind_and_address(const void *left, const void *right) {
  const struct unwaited_pair *a = left, *b = right;
  return compare_kinds(a, b) ?: compare(a->consumer->address, b->consumer->address)
                             ?: compare(a->producer->address, b->producer->address);
}

static void choose_lead(struct unwaited_pair *pair, const struct unwaited_pair *first) {
  u32 tries = LEADS_TRIED;
  for (struct unwaited_pair *lead = pair; lead != first && tries && !compare_kinds(lead - 1, pair);) {
    lead--;
    if (lead->lead != lead) continue;
    if (!can_avoid(pair, lead->consumer->address)) {
      pair->lead = lead;
      lead->followers++;
      return;
    }
    tries--;
  }
  pair->lead = pair;
}

void find_shared_waits(struct arena *arena, struct kept_finding **kept, struct consan_finding *findings, size_t count) {
  VEC(struct unwaited_pair) pairs = {0};
  for (size_t i = 0; i < count; i++)
    if (findings[i].is_error && !strcmp(findings[i].kind, "missing-wait") && !kept[i]->finding.mend)
      VEC_PUSH(&pairs, (struct unwaited_pair){kept[i]->sites[0].site.insn, kept[i]->sites[1].site.insn,
                                              .finding = &findings[i]});
  if (pairs.count) qsort(pairs.items, pairs.count, sizeof *pairs.items, by_kind_and_address);
  VEC_EACH (pair, &pairs) choose_lead(pair, pairs.items);
  VEC_EACH (pair, &pairs) {
    const struct unwaited_pair *lead = pair->lead;
    if (!lead->followers) continue;
    u64 offset = lead->consumer->address - lead->consumer->program->object->text_address;
    pair->finding->mend = hash_pair(offset, lead->producer->memory.queues);
    pair->finding->fix =
        arena_format(arena, "%s; `%s` before .text+0x%" PRIx64 " mends all %u pairs", pair->finding->fix,
                     spell_full_wait(arena, lead->producer), offset, lead->followers + 1);
  }
  VEC_FREE(&pairs);
}
