// Flags: loads from LDS whose value only decides branches. The walk goes back from every branch and lane mask.
#include "checkers/guesses/study.h"

enum { WIDEST_FLAG = 8 }; // bytes

// A load, or the swap or exchange that tries a lock.
static bool can_be_flag(const struct study *s, const struct effect *effect) {
  const struct insn *insn = effect->insn;
  bool replaces = insn->memory.is_swap || insn_is(insn, CLASS_EXCHANGE);
  return insn->memory.reads && (!insn->memory.writes || (replaces && has_one_address(s, effect))) &&
         effect->result_count * 4 <= WIDEST_FLAG;
}

// A flag is tested against what is the same for all lanes and at all times, and not as a float.
static bool tests_one_operand(const struct study *s, const struct value *value) {
  if (value->kind == VALUE_COMPARE && insn_is(value->insn, CLASS_FLOAT_COMPARE)) return false;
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

void find_flags(struct study *s) {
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
    if (!can_be_flag(s, effect) || insn->guesses & (GUESS_POLL | GUESS_SEEDS_SWAP)) continue;
    if (effect->on_stack || (insn->unit != UNIT_LDS && insn->unit != UNIT_FLAT)) continue;
    bool decides = false, is_data = any_moves_at(s, effect->address, effect->node);
    // A value that is read again after each barrier is a broadcast, which that barrier is there to order.
    EACH_LOOP_AROUND (header, s->graph, effect->node) is_data |= s->loops[header].has_barrier;
    for (u32 id = effect->first_result; id < effect->first_result + effect->result_count; id++) {
      decides |= s->facts[id].decides;
      is_data |= s->facts[id].is_data;
    }
    if (!decides || is_data || insn->guesses & GUESS_FEEDS_BRANCH) continue;
    bool is_once = !insn->memory.writes && !s->graph->nodes[effect->node].loop;
    insn->guesses |= GUESS_FEEDS_BRANCH | (is_once ? GUESS_TESTED_ONCE : 0);
  }
}
