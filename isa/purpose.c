// Surveys a function's loops, then has isa/analysis/ find each purpose by a walk back through the def-use chains. A
// load that is wrongly given a purpose hides a race, so where a walk meets something that data would do, it stops.
#include "isa/purpose.h"

#include "isa/analysis/liveness.h"
#include "isa/analysis/study.h"

static void survey_loops(struct study *s) {
  for (u32 at = 1; at < s->graph->count; at++) {
    const struct flow_node *node = &s->graph->nodes[at];
    bool has_barrier = false;
    for (u32 i = 0; i < node->block->insn_count; i++) has_barrier |= node->block->insns[i].flags & INSN_BARRIER;
    EACH_LOOP_AROUND (header, s->graph, at) {
      s->loops[header].has_barrier |= has_barrier;
      if (block_last(node->block)->flow != FLOW_BRANCH) continue;
      if (!in_loop(s->graph, node->successor[0], header) || !in_loop(s->graph, node->successor[1], header))
        VEC_PUSH(&s->loops[header].exits, at);
    }
  }
  VEC_EACH (effect, &s->chains.effects) {
    for (u32 i = 0; i < effect->result_count; i++) s->facts[effect->first_result + i].effect = effect;
    const struct insn *insn = effect->insn;
    if (effect->on_stack || (!insn->memory.writes && insn->flow == FLOW_NEXT)) continue;
    u32 innermost = s->graph->nodes[effect->node].loop;
    if (innermost && insn->memory.is_swap && insn->memory.returns) VEC_PUSH(&s->loops[innermost].swaps, effect);
    const struct routine *callee = insn->flow == FLOW_CALL ? callee_of(s, effect) : NULL;
    EACH_LOOP_AROUND (header, s->graph, effect->node) {
      s->loops[header].writes = true;
      s->loops[header].has_barrier |= callee && callee->has_barrier;
      if (insn->memory.writes && !insn->memory.reads) map_put(&s->overwritten, place_in(header, effect), effect);
    }
  }
}

static void find_what_moves(struct study *s) {
  for (u32 id = 1; id < s->chains.values.count; id++) {
    const struct value *value = &s->values[id];
    if (is_carried(s, value)) s->facts[id].moves = loop_bit(s, value->node);
    if (value->kind != VALUE_OPAQUE && value->kind != VALUE_LOAD) continue;
    EACH_LOOP_AROUND (header, s->graph, value->node)
      if (value->kind == VALUE_OPAQUE || s->loops[header].writes) s->facts[id].moves |= loop_bit(s, header);
  }
  for (bool again = true; again;) {
    again = false;
    for (u32 id = 1; id < s->chains.values.count; id++) {
      const struct value *value = &s->values[id];
      if (!s->graph->nodes[value->node].loop) continue;
      u32 moves = s->facts[id].moves | any_moves_at(s, value->inputs, value->node);
      again |= moves != s->facts[id].moves;
      s->facts[id].moves = moves;
    }
  }
}

static bool has_candidates(const struct flow_graph *graph) {
  for (const struct flow_node *node = graph->nodes + 1; node < graph->nodes + graph->count; node++)
    for (const struct insn *insn = node->block->insns; insn <= block_last(node->block); insn++)
      if ((insn->flow == FLOW_CALL && node->loop) ||
          (insn->memory.reads && (node->loop || insn->memory.is_swap || insn->memory.queues >> QUEUE_LDS & 1)))
        return true;
  return false;
}

static void study_loads(const struct flow_graph *graph, const struct routine *function) {
  struct study s = {graph, .loops = allocate(graph->count * sizeof *s.loops)};
  def_use_build(&s.chains, graph);
  s.values = s.chains.values.items;
  s.facts = allocate(s.chains.values.count * sizeof *s.facts);
  survey_loops(&s);
  find_what_moves(&s);
  for (u32 node = 1; node < graph->count; node++) {
    if (graph->nodes[node].loop == node) find_polls(&s, node);
    VEC_FREE(&s.loops[node].exits);
    VEC_FREE(&s.loops[node].swaps);
  }
  if (function->is_polled) find_returned_polls(&s);
  find_guesses(&s);
  find_flags(&s);
  def_use_free(&s.chains);
  map_free(&s.overwritten);
  VEC_FREE(&s.seen);
  free(s.facts);
  free(s.loops);
}

void find_purposes(const struct program *program, const struct routine *function) {
  struct flow_graph graph;
  flow_graph_build(&graph, program->blocks.items + function->first_block, function->block_count);
  find_dead_dwords(&graph);
  if (function->is_polled || has_candidates(&graph)) study_loads(&graph, function);
  flow_graph_free(&graph);
}
