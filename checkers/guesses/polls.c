// Polls: the loads that a loop repeats until their value lets it out. The walk goes back from its exits.
#include "checkers/guesses/study.h"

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

// An LDS atomic that adds hands out tickets. Taken for a poll, it would not race with a store that resets it.
static bool draws_ticket(const struct study *s, const struct effect *effect) {
  const struct insn *insn = effect->insn;
  if (insn->unit != UNIT_LDS || !insn_is(insn, CLASS_ATOMIC_ADD)) return false;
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
void find_returned_polls(struct study *s) {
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
    else if (!s->graph->nodes[value->node].loop && value->insn->unit != UNIT_SMEM) value->insn->guesses |= GUESS_POLL;
  }
}

static void mark_if_alike(const struct insn *poll, struct insn *load) {
  if (poll && poll->op == load->op && poll->memory.scope == load->memory.scope) load->guesses |= GUESS_POLL;
}

// In `for (x = load(); !x; x = load())` the first load stands in for the poll, however its address is computed.
static void find_first_turn(const struct study *s, struct insn *first, const struct value *later, u32 joins_left) {
  if (later->kind == VALUE_LOAD && later->insn->guesses & GUESS_POLL) mark_if_alike(later->insn, first);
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

// A swap that always offers one value waits for a lock, as does one on what the loop polls. Others update a value.
static void find_waiting_swaps(struct study *s, u32 header, struct map *polls) {
  VEC_EACH (at, &s->loops[header].swaps) {
    const struct effect *swap = *at;
    u32 moves = 0;
    EACH_INPUT (input, &s->chains, swap->data)
      if (!is_expected(swap, input)) moves |= moves_at(s, input->value, swap->node);
    bool waits = !(moves & loop_bit(s, header)) || map_get(polls, swap->place);
    if (waits && can_spin(s, swap, header)) swap->insn->guesses |= GUESS_POLL;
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
      value->insn->guesses |= GUESS_POLL;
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

void find_polls(struct study *s, u32 header) {
  struct map polls = {0};
  walk_from_exits(s, header, false, &polls);
  if (!polls.count && can_idle(s, header)) walk_from_exits(s, header, true, &polls);
  find_waiting_swaps(s, header, &polls);
  s->loops[header].has_poll = polls.count;
  if (polls.count) find_peeled_copies(s, header, &polls);
  map_free(&polls);
}
