// First looks: loads that only look ahead of an atomic on the same address, which then confirms or ignores what they
// saw.
#include "checkers/guesses/study.h"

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
      value->insn->guesses |= GUESS_SEEDS_SWAP;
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
      first->effect->insn->guesses |= GUESS_SEEDS_SWAP;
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
    } else if (!value->insn->memory.writes && !(value->insn->guesses & (GUESS_POLL | GUESS_SEEDS_SWAP)) &&
               value->insn->unit == atomic->insn->unit && !s->facts[id].is_stored &&
               s->facts[id].effect->place == atomic->place) {
      value->insn->guesses |= GUESS_FEEDS_BRANCH;
    }
  }
}

void find_first_looks(struct study *s) {
  find_what_is_stored(s);
  VEC_EACH (effect, &s->chains.effects) {
    if (effect->insn->memory.is_swap) find_seeds(s, effect);
    if (effect->insn->flow == FLOW_CALL) find_seeds_of_call(s, effect);
  }
  VEC_EACH (effect, &s->chains.effects)
    if (effect->insn->memory.atomic && effect->insn->memory.queues >> QUEUE_LDS & 1) find_first_look(s, effect);
}
