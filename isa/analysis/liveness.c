// Walks back through a function until the set of live scalar registers settles.
#include "isa/analysis/liveness.h"

#include "isa/inspect.h"

// A bit for each scalar register below SCC.
typedef unsigned __int128 register_set;
#define ALL_REGISTERS (~(register_set)0)

static register_set registers_in(const struct operand *operand) {
  bool is_real = operand->kind == OPERAND_SCALAR && operand->reg < SGPR_SCC;
  return is_real ? (register_set)low_bits(operand->count) << operand->reg : 0;
}

static register_set live_before(const struct insn *insn, register_set live) {
  if (insn->flow == FLOW_CALL || (insn->flags & INSN_RELATIVE && insn->unit == UNIT_SALU)) return ALL_REGISTERS;
  register_set read = (register_set)3 << SGPR_EXEC | (register_set)1 << SGPR_M0;
  EACH_HALF (half, insn) {
    if (half->implicit_reads & IMPLICIT_VCC) read |= (register_set)3 << SGPR_VCC;
    for (const struct operand *operand = half->operand; operand < half->operand + half->operand_count; operand++) {
      if (operand->written) live &= ~registers_in(operand);
      if (operand->read) read |= registers_in(operand);
    }
  }
  return live | read;
}

static register_set walk_back(const struct flow_node *node, const register_set *live_in) {
  register_set live = node->leaves ? ALL_REGISTERS : live_in[node->successor[0]] | live_in[node->successor[1]];
  for (u32 i = node->block->insn_count; i--;) {
    struct insn *insn = &node->block->insns[i];
    register_set loaded = registers_in(&insn->operand[0]);
    if (insn->unit == UNIT_SMEM && insn->memory.reads && !insn->memory.writes && loaded)
      insn->memory.dead_dwords = (u16)((loaded & ~live) >> insn->operand[0].reg);
    live = live_before(insn, live);
  }
  return live;
}

void find_dead_dwords(const struct flow_graph *graph) {
  register_set *live_in = allocate(graph->count * sizeof *live_in);
  for (bool again = true; again;) {
    again = false;
    for (u32 at = graph->count - 1; at; at--) {
      register_set live = walk_back(&graph->nodes[at], live_in);
      again |= live != live_in[at] && graph->nodes[at].loop == at;
      live_in[at] = live;
    }
  }
  free(live_in);
}
