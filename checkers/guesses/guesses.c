// Surveys a function's loops, then makes each guess by a walk back through the def-use chains. A load that is wrongly
// taken for synchronisation hides a race, so where a walk meets something that data would do, it stops.
#include "checkers/guesses/guesses.h"

#include "checkers/guesses/study.h"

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
      if (insn->memory.reads || (insn->flow == FLOW_CALL && node->loop)) return true;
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
  find_first_looks(&s);
  find_flags(&s);
  find_updates(&s);
  def_use_free(&s.chains);
  map_free(&s.overwritten);
  VEC_FREE(&s.seen);
  free(s.facts);
  free(s.loops);
}

// LLVM gives a volatile access system scope and waits for it at once. It does the same to some atomic ones, but puts a
// write-back before those or an invalidate after them. gfx11 has a bit for it instead.
static bool looks_volatile(const struct insn *insn, const struct block *block) {
  const struct memory_use *memory = &insn->memory;
  if (memory->reads == memory->writes || memory->is_copy || insn->unit == UNIT_SMEM) return false;
  const struct memory_rules *rules = insn->program->config.memory;
  if (rules->marks_volatile) return memory->is_volatile;
  if (memory->scope != SCOPE_SYSTEM && !(memory->writes && rules->stores_have_no_scope && insn->unit != UNIT_LDS))
    return false;
  const struct wait_rules *waits = insn->program->config.target->waits;
  u32 counter = waits->counter[memory->writes ? waits->store_queue : QUEUE_LOAD];
  const struct insn *next = insn + 1, *before = insn;
  bool is_awaited = false;
  for (; next <= block_last(block) && next->flags & INSN_WAIT; next++) is_awaited |= !next->wait[counter];
  while (before > block->insns && !(--before)->memory.queues) continue;
  // Where the wait is the only sign, it may as well be a release's.
  if (memory->writes && rules->stores_have_no_scope)
    return is_awaited && next <= block_last(block) && !next->memory.writes && !next->memory.invalidates &&
           !(next->flags & INSN_BARRIER) && !(before->memory.writes_back);
  if (memory->writes) return is_awaited && !(before->memory.writes_back && before->memory.scope == SCOPE_SYSTEM);
  return is_awaited && !(next <= block_last(block) && next->memory.invalidates);
}

static void study_function(const struct flow_graph *graph, const struct routine *function) {
  for (const struct flow_node *node = graph->nodes + 1; node < graph->nodes + graph->count; node++)
    for (struct insn *insn = node->block->insns; insn <= block_last(node->block); insn++)
      if (looks_volatile(insn, node->block)) insn->guesses |= GUESS_VOLATILE;
  if (function->is_polled || has_candidates(graph)) study_loads(graph, function);
  for (const struct flow_node *node = graph->nodes + 1; node < graph->nodes + graph->count; node++)
    for (struct insn *insn = node->block->insns; insn <= block_last(node->block); insn++)
      insn->memory.may_spin = insn->guesses & GUESS_POLL;
}

static void summarise_insn(struct synchronisation *uses, const struct insn *insn) {
  const struct memory_use *memory = &insn->memory;
  uses->polls_lds |= (memory->may_spin || memory->returns) && memory->queues >> QUEUE_LDS & 1;
  uses->acquires_lds |= (insn->unit == UNIT_LDS || insn->unit == UNIT_FLAT) && insn_can_acquire(insn, true);
  if (insn->unit == UNIT_LDS) return;
  uses->has_global_atomics |= memory->atomic != NULL;
  uses->acquires_global |= insn_can_acquire(insn, false);
  uses->releases_global |=
      memory->writes && (memory->atomic || memory->scope || memory->global_scopes.widest >= SCOPE_DEVICE);
}

struct program *program_create_with_guesses(struct code_object *object, const struct kernel *kernel, u32 options,
                                            struct error *error) {
  struct program *program = program_create(object, kernel, options, study_function, error);
  if (!program) return NULL;
  struct synchronisation *uses = &program->uses;
  VEC_EACH (block, &program->blocks)
    for (u32 at = 0; at < (*block)->insn_count; at++) summarise_insn(uses, &(*block)->insns[at]);
  if (program->has_unknown_jumps)
    uses->acquires_global = uses->releases_global = uses->acquires_lds = uses->has_global_atomics = true;
  return program;
}
