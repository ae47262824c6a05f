// Each purpose is found by walking back through the def-use chains: from the exits of a loop to its polls, from
// branches to flags, and from a compare-and-swap to its first guess. A load that is wrongly given a purpose hides a
// race, so where a walk meets something that data would do, it stops.
#include "isa/purpose.h"

#include "isa/def_use.h"
#include "isa/liveness.h"
#include "isa/ops/memory.h"

enum { MAX_DEPTH = 32, NEARBY_VALUES = 128, NEARBY_NODES = 8, WIDEST_FLAG = 8 };

struct fact {
  u32 moves; // a bit for each loop around it, from the outermost, in which it may change with each turn
  u32 walk;  // the last that saw it
  const struct effect *effect;
  bool decides, is_data, is_stored;
};

struct loop {
  bool writes, has_barrier, has_poll;
  VEC(u32) exits;
  VEC(const struct effect *) swaps; // with a result, and in no inner loop
};

struct study {
  const struct flow_graph *graph;
  struct def_use chains;
  const struct value *values;
  struct fact *facts;
  struct loop *loops;     // by header
  struct map overwritten; // (header, place) for each plain store in a loop
  u32 walk;
  VEC(u32) seen; // by this walk, in order; what is added is visited in its turn
};

#define EACH_SEEN(id, s)                                                                                               \
  for (u32 id##_at = 0, id; id##_at < (s)->seen.count && (id = (s)->seen.items[id##_at]); id##_at++)

static void start_walk(struct study *s) {
  s->walk++;
  s->seen.count = 0;
}

static void see(struct study *s, u32 id) {
  if (s->facts[id].walk == s->walk) return;
  s->facts[id].walk = s->walk;
  VEC_PUSH(&s->seen, id);
}

static void see_all(struct study *s, struct inputs inputs) {
  EACH_INPUT (input, &s->chains, inputs) see(s, input->value);
}

static void see_operands(struct study *s, struct inputs inputs, u32 operands) {
  EACH_INPUT (input, &s->chains, inputs)
    if (operands >> input->operand & 1) see(s, input->value);
}

static bool is_join(const struct value *value) { return value->kind == VALUE_PHI || value->kind == VALUE_MERGE; }
static bool is_carried(const struct study *s, const struct value *value) {
  return value->kind == VALUE_PHI && s->graph->nodes[value->node].loop == value->node;
}
static u32 loop_bit(const struct study *s, u32 header) {
  return 1U << (MIN(s->graph->nodes[header].depth, MAX_DEPTH) - 1);
}
static u64 place_in(u32 header, const struct effect *effect) { return (u64)header << 32 | effect->place; }

// The loops around `node` in which a value that is used there moves.
static u32 moves_at(const struct study *s, u32 id, u32 node) {
  if (!s->facts[id].moves) return 0;
  return s->facts[id].moves & (u32)low_bits(s->graph->nodes[common_loop(s->graph, s->values[id].node, node)].depth);
}

static u32 any_moves_at(const struct study *s, struct inputs inputs, u32 node) {
  u32 moves = 0;
  EACH_INPUT (input, &s->chains, inputs) moves |= moves_at(s, input->value, node);
  return moves;
}

// NULL where the call is through a pointer.
static struct routine *callee_of(const struct study *s, const struct effect *call) {
  const struct insn *naming = call->insn;
  if (!naming->target) naming = s->values[s->chains.inputs.items[call->data.first].value].insn;
  return map_get(&call->insn->program->callees, (uintptr_t)naming);
}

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

// The conditions of the branches that lead from `top`, or from near `node`, to `node` and nowhere else.
static void see_guards(struct study *s, u32 node, u32 top) {
  for (u32 steps = 0; node > top && steps < NEARBY_NODES; steps++, node = s->graph->nodes[node].dominator) {
    const struct flow_node *at = &s->graph->nodes[node];
    if (at->predecessor_count == 1 || at->predecessors[1] >= node) see_all(s, s->chains.conditions[at->dominator]);
  }
}

// Where paths join with constants, the value tells which path was taken.
static void see_join(struct study *s, const struct value *value, bool every_path_counts) {
  bool tells_path = every_path_counts;
  EACH_INPUT (input, &s->chains, value->inputs) tells_path |= s->values[input->value].kind == VALUE_CONSTANT;
  see_operands(s, value->inputs, tells_path ? ~0U : ~(1U << IMPLICIT_OPERAND));
  if (!tells_path || value->kind != VALUE_PHI || is_carried(s, value)) return;
  const struct flow_node *node = &s->graph->nodes[value->node];
  for (u32 i = 0; i < node->predecessor_count; i++) {
    see_all(s, s->chains.conditions[node->predecessors[i]]);
    see_guards(s, node->predecessors[i], node->dominator);
  }
}

static bool has_one_address(const struct study *s, const struct effect *effect) {
  EACH_INPUT (input, &s->chains, effect->address)
    if (!s->values[input->value].is_uniform) return false;
  return true;
}

// A load, or the swap or exchange that tries a lock.
static bool can_be_flag(const struct study *s, const struct effect *effect) {
  const struct insn *insn = effect->insn;
  bool replaces = insn->memory.is_swap || strstr(insn->mnemonic, "xchg") || strstr(insn->mnemonic, "swap");
  return insn->memory.reads && (!insn->memory.writes || (replaces && has_one_address(s, effect))) &&
         effect->result_count * 4 <= WIDEST_FLAG;
}

// An LDS atomic that adds hands out tickets. Taken for a poll, it would not race with a store that resets it.
static bool draws_ticket(const struct study *s, const struct effect *effect) {
  const struct insn *insn = effect->insn;
  if (insn->unit != UNIT_LDS || !(strstr(insn->mnemonic, "_add_") || strstr(insn->mnemonic, "_sub_"))) return false;
  EACH_INPUT (input, &s->chains, effect->data)
    if (s->values[input->value].kind != VALUE_CONSTANT || s->values[input->value].number) return true;
  return false;
}

static bool can_spin(const struct study *s, const struct effect *load, u32 header) {
  const struct memory_use *memory = &load->insn->memory;
  if (any_moves_at(s, load->address, load->node) & loop_bit(s, header) || draws_ticket(s, load)) return false;
  if (memory->writes || (memory->scope > SCOPE_WAVE && load->insn->unit != UNIT_LDS)) return true;
  // A loop that meets its writer at a barrier, or is itself the writer, does not wait.
  return !s->loops[header].has_barrier && !map_get(&s->overwritten, place_in(header, load));
}

// The call that has returned this value, or NULL.
static const struct effect *call_behind(const struct study *s, u32 id) {
  const struct effect *effect = s->facts[id].effect;
  return effect && effect->insn->flow == FLOW_CALL ? effect : NULL;
}

// A register that is no argument may hold spilled scalars, or what the last turn's call returned.
static bool is_left_over(const struct study *s, u32 id) {
  if (!is_carried(s, &s->values[id])) return s->values[id].kind == VALUE_LANES;
  EACH_INPUT (input, &s->chains, s->values[id].inputs)
    if (call_behind(s, input->value)) return true;
  return false;
}

// `header` is 0 where the loop is in a caller.
static void note_polled_call(const struct study *s, const struct effect *call, u32 header) {
  struct routine *callee = callee_of(s, call);
  if (!callee || callee->has_barrier) return;
  if (header) {
    if (s->loops[header].has_barrier) return;
    EACH_INPUT (input, &s->chains, call->data)
      if (moves_at(s, input->value, call->node) & loop_bit(s, header) && !is_left_over(s, input->value)) return;
  }
  callee->is_polled = true;
}

// In a function that only looks, for a loop in its caller.
static void find_returned_polls(struct study *s) {
  start_walk(s);
  VEC_EACH (effect, &s->chains.effects) {
    const struct insn *insn = effect->insn;
    if (insn->memory.writes && !insn->memory.reads && !effect->on_stack) return;
    if (insn->flow == FLOW_JUMP) see_operands(s, effect->data, 1U << IMPLICIT_OPERAND);
  }
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (call_behind(s, id)) note_polled_call(s, call_behind(s, id), 0);
    else if (value->kind != VALUE_LOAD) see_all(s, value->inputs);
    else if (!s->graph->nodes[value->node].loop && value->insn->unit != UNIT_SMEM) value->insn->flags |= INSN_POLL;
  }
}

static void mark_if_alike(const struct insn *poll, struct insn *load) {
  if (poll && poll->op == load->op && poll->memory.scope == load->memory.scope) load->flags |= INSN_POLL;
}

// In `for (x = load(); !x; x = load())` the first load stands in for the poll, however its address is computed.
static void find_first_turn(const struct study *s, struct insn *first, const struct value *later, u32 joins_left) {
  if (later->kind == VALUE_LOAD && later->insn->flags & INSN_POLL) mark_if_alike(later->insn, first);
  if (!is_join(later) || !joins_left) return;
  EACH_INPUT (input, &s->chains, later->inputs) find_first_turn(s, first, &s->values[input->value], joins_left - 1);
}

// Compilers test once before a loop. Goes on from the walk that found the polls, which saw what enters the loop.
static void find_peeled_copies(struct study *s, u32 header, const struct map *polls) {
  see_guards(s, header, 0);
  size_t limit = s->seen.count + NEARBY_VALUES;
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (value->kind == VALUE_PHI && value->node == header) {
      const struct value *first = &s->values[s->chains.inputs.items[value->inputs.first].value];
      if (first->kind == VALUE_LOAD) find_first_turn(s, first->insn, value, 2);
    }
    if (in_loop(s->graph, value->node, header)) continue;
    if (value->kind != VALUE_LOAD) {
      if (s->seen.count < limit && !is_carried(s, value)) see_all(s, value->inputs);
      continue;
    }
    mark_if_alike(map_get(polls, s->facts[id].effect->place), value->insn);
  }
}

// Whether some path round its loop leaves a carried value as it was.
static bool may_stay(struct study *s, u32 carried) {
  start_walk(s);
  see_all(s, s->values[carried].inputs);
  EACH_SEEN (id, s) {
    if (id == carried) return true;
    if (is_join(&s->values[id]) && in_loop(s->graph, s->values[id].node, s->values[carried].node))
      see_operands(s, s->values[id].inputs, ~(1U << IMPLICIT_OPERAND));
  }
  return false;
}

static bool tests_fixed_bound(const struct study *s, const struct value *value, u32 header) {
  u32 counters = 0, others = 0;
  EACH_INPUT (input, &s->chains, value->inputs) {
    const struct value *source = &s->values[input->value];
    if (in_loop(s->graph, source->node, header))
      ++*(is_join(source) || source->kind == VALUE_ADD ? &counters : &others);
  }
  return value->kind == VALUE_COMPARE && counters == 1 && !others;
}

// After a walk from a loop's exits: whether they test just one counter, against a fixed bound, and it need not advance,
// as in `while (i < n) if (load(&head) > i) use(i++)`. Such a loop waits for whatever lets it advance.
static bool can_idle(struct study *s, u32 header) {
  u32 counter = 0;
  bool has_bound = false;
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (value->kind <= VALUE_LOGIC || !in_loop(s->graph, value->node, header)) continue;
    has_bound |= tests_fixed_bound(s, value, header);
    EACH_INPUT (input, &s->chains, value->inputs) {
      const struct value *source = &s->values[input->value];
      if (source->kind != VALUE_PHI || source->node != header) continue;
      if (counter && counter != input->value) return false;
      counter = input->value;
    }
  }
  return counter && has_bound && may_stay(s, counter);
}

static bool is_expected(const struct effect *swap, const struct input *input) {
  const struct transfer *transfer = transfer_of(swap->insn);
  return transfer->second == NO_OPERAND ||
         (input->operand == transfer->second && input->dword >= transfer->second_register);
}

// A swap that always offers one value waits for a lock, as does one on what the loop polls. Others update a value.
static void find_waiting_swaps(struct study *s, u32 header, struct map *polls) {
  VEC_EACH (at, &s->loops[header].swaps) {
    const struct effect *swap = *at;
    u32 moves = 0;
    EACH_INPUT (input, &s->chains, swap->data)
      if (!is_expected(swap, input)) moves |= moves_at(s, input->value, swap->node);
    bool waits = !(moves & loop_bit(s, header)) || map_get(polls, swap->place);
    if (waits && can_spin(s, swap, header)) swap->insn->flags |= INSN_POLL;
  }
}

// What is combined with something that moves is a bound or a step, and nothing that the loop waits for.
static void walk_from_exits(struct study *s, u32 header, bool idles, struct map *polls) {
  start_walk(s);
  VEC_EACH (exit, &s->loops[header].exits) {
    see_all(s, s->chains.conditions[*exit]);
    see_guards(s, *exit, header);
  }
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (!in_loop(s->graph, value->node, header)) continue;
    if (value->kind == VALUE_OPAQUE) {
      if (call_behind(s, id)) note_polled_call(s, call_behind(s, id), header);
    } else if (value->kind == VALUE_LOAD) {
      if (!can_spin(s, s->facts[id].effect, header)) continue;
      value->insn->flags |= INSN_POLL;
      map_put(polls, s->facts[id].effect->place, value->insn);
    } else if (is_join(value)) {
      see_join(s, value, idles);
    } else if (value->is_exec && !value->inputs.count) {
      see_guards(s, value->node, header); // the lanes that came together again are those that got this far
    } else {
      u32 moving = 0;
      EACH_INPUT (input, &s->chains, value->inputs)
        if (moves_at(s, input->value, value->node) & loop_bit(s, header)) moving |= 1U << input->operand;
      if (!moving || idles || value->kind == VALUE_LOGIC) see_all(s, value->inputs);
      else if (!(moving & (moving - 1))) see_operands(s, value->inputs, moving);
    }
  }
}

static void find_polls(struct study *s, u32 header) {
  struct map polls = {0};
  walk_from_exits(s, header, false, &polls);
  if (!polls.count && can_idle(s, header)) walk_from_exits(s, header, true, &polls);
  find_waiting_swaps(s, header, &polls);
  s->loops[header].has_poll = polls.count;
  if (polls.count) find_peeled_copies(s, header, &polls);
  map_free(&polls);
}

// A flag is tested against what is the same for all lanes and at all times, and not as a float.
static bool tests_one_operand(const struct study *s, const struct value *value) {
  if (value->kind == VALUE_COMPARE && strstr(value->insn->mnemonic + strlen("v_cmp_f"), "_f")) return false;
  u32 open = 0;
  EACH_INPUT (input, &s->chains, value->inputs) {
    const struct value *source = &s->values[input->value];
    if (is_carried(s, source) && value->kind != VALUE_SELECT) return false;
    if (!source->is_steady || !source->is_uniform) open |= 1U << input->operand;
  }
  return !(open & (open - 1));
}

// A consumer that polls for the end holds its own count against its producer's, which it reads again with each turn.
static bool tests_progress(const struct study *s, const struct value *value) {
  u32 counts = 0, loads = 0;
  EACH_INPUT (input, &s->chains, value->inputs) {
    const struct value *source = &s->values[input->value];
    counts += is_carried(s, source);
    loads += source->kind == VALUE_LOAD && s->loops[s->graph->nodes[source->node].loop].has_poll &&
             has_one_address(s, s->facts[input->value].effect);
  }
  return value->kind == VALUE_COMPARE && counts && counts == loads;
}

static void find_what_decides(struct study *s) {
  start_walk(s);
  for (u32 node = 1; node < s->graph->count; node++) see_all(s, s->chains.conditions[node]);
  for (u32 id = 1; id < s->chains.values.count; id++)
    if (s->values[id].is_exec) see(s, id);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    s->facts[id].decides = true;
    if (value->kind == VALUE_LOAD || !value->inputs.count) continue;
    if (is_join(value) || value->kind == VALUE_LOGIC || tests_one_operand(s, value) || tests_progress(s, value))
      see_all(s, value->inputs);
    else
      EACH_INPUT (input, &s->chains, value->inputs) s->facts[input->value].is_data = true;
  }
}

static void find_flags(struct study *s) {
  find_what_decides(s);
  start_walk(s);
  for (u32 id = 1; id < s->chains.values.count; id++)
    if (s->facts[id].is_data) see(s, id);
  VEC_EACH (effect, &s->chains.effects) {
    see_all(s, effect->address);
    see_all(s, effect->data);
  }
  EACH_SEEN (id, s) {
    s->facts[id].is_data = true;
    if (!s->values[id].is_exec) see_all(s, s->values[id].inputs);
  }
  VEC_EACH (effect, &s->chains.effects) {
    struct insn *insn = effect->insn;
    if (!can_be_flag(s, effect) || insn->flags & (INSN_POLL | INSN_SEEDS_SWAP)) continue;
    if (effect->on_stack || (insn->unit != UNIT_LDS && insn->unit != UNIT_FLAT)) continue;
    bool decides = false, is_data = any_moves_at(s, effect->address, effect->node);
    // A value that is read again after each barrier is a broadcast, which that barrier is there to order.
    EACH_LOOP_AROUND (header, s->graph, effect->node) is_data |= s->loops[header].has_barrier;
    for (u32 id = effect->first_result; id < effect->first_result + effect->result_count; id++) {
      decides |= s->facts[id].decides;
      is_data |= s->facts[id].is_data;
    }
    if (decides && !is_data) insn->flags |= INSN_FEEDS_BRANCH;
  }
}

// Past a join, a first guess has been confirmed by the swap or replaced by its result.
static void find_what_is_stored(struct study *s) {
  start_walk(s);
  VEC_EACH (effect, &s->chains.effects)
    if (effect->insn->memory.writes && !effect->insn->memory.is_swap && !effect->on_stack) see_all(s, effect->data);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    s->facts[id].is_stored = true;
    if (value->kind > VALUE_LOAD && value->kind != VALUE_COMPARE) see_all(s, value->inputs);
  }
}

static void find_seeds(struct study *s, const struct effect *swap) {
  start_walk(s);
  EACH_INPUT (input, &s->chains, swap->data)
    if (is_expected(swap, input)) see(s, input->value);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (value->kind != VALUE_LOAD) {
      if (s->seen.count < NEARBY_VALUES && !value->is_exec) see_all(s, value->inputs);
    } else if (!value->insn->memory.writes && !s->facts[id].is_stored && s->facts[id].effect->place == swap->place) {
      value->insn->flags |= INSN_SEEDS_SWAP;
    }
  }
}

static bool has_argument(const struct study *s, const struct effect *call, u32 number) {
  EACH_INPUT (argument, &s->chains, call->data)
    if (s->values[argument->value].number == number) return true;
  return false;
}

// Unoptimised code calls atomicCAS: `old = *at; do old = f(at, old, ...); while (...)`.
static void find_seeds_of_call(const struct study *s, const struct effect *call) {
  EACH_INPUT (argument, &s->chains, call->data) {
    const struct value *guess = &s->values[argument->value];
    if (!is_carried(s, guess) || guess->inputs.count != 2) continue;
    const struct input *inputs = &s->chains.inputs.items[guess->inputs.first];
    const struct fact *first = &s->facts[inputs[0].value];
    if (s->values[inputs[0].value].kind != VALUE_LOAD || s->values[inputs[1].value].insn != call->insn) continue;
    if (!first->effect->insn->memory.writes && !first->is_stored && has_argument(s, call, first->effect->place))
      first->effect->insn->flags |= INSN_SEEDS_SWAP;
  }
}

// In `if (x < best) atomic_min(&best, x)` the load only spares the atomic, whatever it is compared with.
static void find_first_look(struct study *s, const struct effect *atomic) {
  start_walk(s);
  see(s, atomic->mask);
  see_guards(s, atomic->node, 0);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (value->kind != VALUE_LOAD) {
      if (s->seen.count < NEARBY_VALUES && !is_carried(s, value)) see_all(s, value->inputs);
    } else if (!value->insn->memory.writes && !(value->insn->flags & (INSN_POLL | INSN_SEEDS_SWAP)) &&
               value->insn->unit == atomic->insn->unit && !s->facts[id].is_stored &&
               s->facts[id].effect->place == atomic->place) {
      value->insn->flags |= INSN_FEEDS_BRANCH;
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
  find_what_is_stored(&s);
  VEC_EACH (effect, &s.chains.effects) {
    if (effect->insn->memory.is_swap) find_seeds(&s, effect);
    if (effect->insn->flow == FLOW_CALL) find_seeds_of_call(&s, effect);
  }
  VEC_EACH (effect, &s.chains.effects)
    if (effect->insn->memory.atomic && effect->insn->memory.queues >> QUEUE_LDS & 1) find_first_look(&s, effect);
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
