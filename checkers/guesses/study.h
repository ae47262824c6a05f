// What the searches for polls, flags and first guesses share: the facts about one function, and walks back through
// its def-use chains.
#pragma once

#include "checkers/guesses/guesses.h"
#include "isa/analysis/def_use.h"
#include "isa/inspect.h"
#include "isa/ops/memory.h"

enum { MAX_DEPTH = 32, NEARBY_VALUES = 128, NEARBY_NODES = 8 };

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

static inline void start_walk(struct study *s) {
  s->walk++;
  s->seen.count = 0;
}

static inline void see(struct study *s, u32 id) {
  if (s->facts[id].walk == s->walk) return;
  s->facts[id].walk = s->walk;
  VEC_PUSH(&s->seen, id);
}

static inline void see_all(struct study *s, struct inputs inputs) {
  EACH_INPUT (input, &s->chains, inputs) see(s, input->value);
}

static inline void see_operands(struct study *s, struct inputs inputs, u32 operands) {
  EACH_INPUT (input, &s->chains, inputs)
    if (operands >> input->operand & 1) see(s, input->value);
}

static inline bool is_join(const struct value *value) { return value->kind == VALUE_PHI || value->kind == VALUE_MERGE; }
static inline bool is_carried(const struct study *s, const struct value *value) {
  return value->kind == VALUE_PHI && s->graph->nodes[value->node].loop == value->node;
}
static inline u32 loop_bit(const struct study *s, u32 header) {
  return 1U << (MIN(s->graph->nodes[header].depth, MAX_DEPTH) - 1);
}
static inline u64 place_in(u32 header, const struct effect *effect) { return (u64)header << 32 | effect->place; }

// The loops around `node` in which a value that is used there moves.
static inline u32 moves_at(const struct study *s, u32 id, u32 node) {
  if (!s->facts[id].moves) return 0;
  return s->facts[id].moves & (u32)low_bits(s->graph->nodes[common_loop(s->graph, s->values[id].node, node)].depth);
}

static inline u32 any_moves_at(const struct study *s, struct inputs inputs, u32 node) {
  u32 moves = 0;
  EACH_INPUT (input, &s->chains, inputs) moves |= moves_at(s, input->value, node);
  return moves;
}

// NULL where the call is through a pointer.
static inline struct routine *callee_of(const struct study *s, const struct effect *call) {
  const struct insn *naming = call->insn;
  if (!naming->target) naming = s->values[s->chains.inputs.items[call->data.first].value].insn;
  return map_get(&call->insn->program->callees, (uintptr_t)naming);
}

// The conditions of the branches that lead from `top`, or from near `node`, to `node` and nowhere else.
static inline void see_guards(struct study *s, u32 node, u32 top) {
  for (u32 steps = 0; node > top && steps < NEARBY_NODES; steps++, node = s->graph->nodes[node].dominator) {
    const struct flow_node *at = &s->graph->nodes[node];
    if (at->predecessor_count == 1 || at->predecessors[1] >= node) see_all(s, s->chains.conditions[at->dominator]);
  }
}

static inline bool has_one_address(const struct study *s, const struct effect *effect) {
  EACH_INPUT (input, &s->chains, effect->address)
    if (!s->values[input->value].is_uniform) return false;
  return true;
}

// Whether an input of a compare-and-swap is what it compares with.
static inline bool is_expected(const struct effect *swap, const struct input *input) {
  const struct transfer *transfer = transfer_of(swap->insn);
  return transfer->second == NO_OPERAND ||
         (input->operand == transfer->second && input->dword >= transfer->second_register);
}

// In this order, since the later ones look at the marks of the earlier.
void find_polls(struct study *s, u32 header); // polls.c, like the next
void find_returned_polls(struct study *s);
void find_first_looks(struct study *s); // first_looks.c
void find_flags(struct study *s);       // flags.c
void find_updates(struct study *s);     // updates.c
