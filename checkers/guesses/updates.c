// Updates: stores of what has been computed from a load of the same address, as in `count[key]++`.
#include "checkers/guesses/study.h"

// To repeat one of these changes nothing, so two lanes that do it at once lose nothing.
static bool is_idempotent(const struct value *value) {
  return is_join(value) || insn_is(value->insn, CLASS_MOVES_BITS | CLASS_SELECT | CLASS_MIN_MAX);
}

static bool passes_value_on(const struct value *value) {
  if (value->is_exec || value->kind == VALUE_COMPARE) return false;
  return is_join(value) || (value->kind > VALUE_LOAD && !insn_is(value->insn, CLASS_CROSSES_LANES));
}

static bool is_same_place(const struct effect *a, const struct effect *b) {
  return a->place == b->place && (a->insn->unit == UNIT_LDS) == (b->insn->unit == UNIT_LDS);
}

// Walks back from the stored value to the arithmetic in it, and on from there to the loads.
static bool is_update(struct study *s, const struct effect *store) {
  u32 arithmetic[NEARBY_VALUES], count = 0;
  start_walk(s);
  see_all(s, store->data);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (!passes_value_on(value)) continue;
    if (!is_idempotent(value) && count < NEARBY_VALUES) arithmetic[count++] = id;
    else if (s->seen.count < NEARBY_VALUES) see_all(s, value->inputs);
  }
  start_walk(s);
  while (count) see(s, arithmetic[--count]);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    const struct effect *load = s->facts[id].effect;
    // A poll's value is its wave's own turn, as in a ticket lock.
    if (value->kind == VALUE_LOAD && !value->insn->memory.writes && is_same_place(load, store))
      return !(value->insn->guesses & GUESS_POLL);
    if (passes_value_on(value) && s->seen.count < NEARBY_VALUES) see_all(s, value->inputs);
  }
  return false;
}

static bool stores_floats(struct study *s, const struct effect *store) {
  start_walk(s);
  see_all(s, store->data);
  EACH_SEEN (id, s) {
    const struct value *value = &s->values[id];
    if (value->kind > VALUE_LOAD && insn_is(value->insn, CLASS_FLOAT_ARITHMETIC)) return true;
    if (passes_value_on(value) && is_idempotent(value) && s->seen.count < NEARBY_VALUES) see_all(s, value->inputs);
  }
  return false;
}

void find_updates(struct study *s) {
  struct map loads = {0}, atomic_loads = {0}; // by place
  VEC_EACH (effect, &s->chains.effects) {
    const struct insn *insn = effect->insn;
    if (!insn->memory.reads || insn->memory.writes || effect->on_stack) continue;
    map_put(&loads, effect->place, effect);
    if (insn->memory.scope > SCOPE_WAVE && !is_surely_volatile(insn)) map_put(&atomic_loads, effect->place, effect);
  }
  VEC_EACH (effect, &s->chains.effects) {
    struct insn *insn = effect->insn;
    if (!insn->memory.writes || insn->memory.reads || effect->on_stack) continue;
    if (stores_floats(s, effect)) insn->guesses |= GUESS_FLOAT_DATA;
    if (map_get(&loads, effect->place) && is_update(s, effect)) insn->guesses |= GUESS_UPDATE;
    if (map_get(&atomic_loads, effect->place)) insn->guesses |= GUESS_ATOMIC_WORD;
  }
  map_free(&loads);
  map_free(&atomic_loads);
}
