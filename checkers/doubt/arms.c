#include "checkers/doubt/arms.h"

#include "isa/classes.h"

static bool only_computes(const struct insn *insn) {
  if (insn->problem || insn->flags & (INSN_ALL_LANES | INSN_RELATIVE | INSN_DPP | INSN_BARRIER) ||
      insn_is(insn, CLASS_CROSSES_LANES))
    return false;
  if (insn->flow != FLOW_NEXT) return insn->flow == FLOW_BRANCH && insn->target > insn->address;
  return insn->unit <= UNIT_VALU || !insn->run || insn->flags & INSN_WAIT;
}

static void add_writes(struct arms *arms, const struct insn *insn) {
  struct register_use uses[MOST_USES];
  for (u32 i = list_register_uses(insn, uses); i--;)
    if (uses[i].writes && uses[i].bit / 2 != SGPR_EXEC / 2) set_add(arms->writes, uses[i].bit);
}

// LLVM opens an `if` by narrowing EXEC, turns to its `else` by other logic, and closes both with an OR.
struct arms arms_after(const struct block *block, const struct insn *first) {
  struct arms arms = {0};
  u64 furthest = 0;
  u32 depth = 0;
  for (const struct insn *insn = first; insn_is(first, CLASS_OPENS_IF) && only_computes(insn);) {
    add_writes(&arms, insn);
    if (insn->flow == FLOW_BRANCH) furthest = MAX(furthest, insn->target);
    if (writes_exec(insn)) {
      if (insn_is(insn, CLASS_OPENS_IF)) depth++;
      else if (!insn_is(insn, CLASS_LOGIC)) break;
      else if (insn_is(insn, CLASS_OR) && !insn_is(insn, CLASS_SAVES_EXEC)) depth--;
    }
    if (!depth) {
      arms.end = furthest <= insn->address && insn != first ? insn : NULL;
      break;
    }
    if (++insn < block->insns + block->insn_count) continue;
    if (!(block = block->next)) break;
    insn = block->insns;
  }
  return arms;
}
