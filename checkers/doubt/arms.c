// Walks every path from a branch to where the paths meet again.
#include "checkers/doubt/arms.h"

#include "isa/classes.h"

enum { MOST_STEPS = 4096, MOST_JOINS = 16 }; // a loop within the arms uses up the steps

// Moves between lanes count as computing, since every lane of what the arms write becomes doubtful.
static bool only_computes(const struct insn *insn) {
  if (insn->problem || insn->flags & (INSN_RELATIVE | INSN_BARRIER)) return false;
  if (insn->flow != FLOW_NEXT) return insn->flow == FLOW_BRANCH || insn->flow == FLOW_GOTO;
  return insn->unit <= UNIT_VALU || !insn->run || insn->flags & INSN_WAIT;
}

static void add_writes(struct arms *arms, const struct insn *insn) {
  struct register_use uses[MOST_USES];
  for (u32 i = list_register_uses(insn, uses); i--;)
    if (uses[i].writes && uses[i].bit / 2 != SGPR_EXEC / 2) set_add(arms->writes, uses[i].bit);
}

// LLVM opens an `if` by narrowing EXEC, turns to its `else` by other logic, and closes both with an OR. `depth` counts
// those that are open.
static bool all_paths_meet(struct arms *arms, const struct block *block, const struct insn *insn, u32 depth,
                           i32 *steps) {
  for (; insn <= block_last(block); insn++) {
    if (--*steps < 0 || !only_computes(insn)) return false;
    add_writes(arms, insn);
    if (!writes_exec(insn)) continue;
    if (insn_is(insn, CLASS_OPENS_IF)) depth++;
    else if (!depth || !insn_is(insn, CLASS_LOGIC)) return false;
    else if (insn_is(insn, CLASS_OR) && !insn_is(insn, CLASS_SAVES_EXEC)) depth--;
    if (depth || arms->join) continue;
    if (!arms->end) arms->end = insn;
    return arms->end == insn;
  }
  const struct block *successors[] = {block->next, block->taken};
  for (size_t i = 0; i < COUNT_OF(successors); i++) {
    const struct block *next = successors[i];
    if (next && (next == arms->join ? depth : !all_paths_meet(arms, next, next->insns, depth, steps))) return false;
  }
  return block->next || block->taken;
}

bool find_arms(struct arms *arms, const struct block *block, const struct insn *first) {
  *arms = (struct arms){0};
  if (first->flow != FLOW_BRANCH)
    return insn_is(first, CLASS_OPENS_IF) && all_paths_meet(arms, block, first, 0, &(i32){MOST_STEPS});
  // Where all paths meet lies on any one of them.
  const struct block *join = block;
  for (u32 tries = 0; tries < MOST_JOINS && (join = join->next ?: join->taken); tries++) {
    *arms = (struct arms){.join = join};
    if (all_paths_meet(arms, block, first, 0, &(i32){MOST_STEPS})) return true;
  }
  return false;
}
