// What the parts of def_use_build share: def_use.c, ssa.c, stack_slots.c and value_numbers.c.
#pragma once

#include "isa/analysis/def_use.h"
#include "isa/inspect.h"

// A location is a scalar register, a vector register or an offset in the stack.
enum { FIRST_VGPR = 256, FIRST_SLOT = 4096, MAX_SLOT = 1 << 24 };

enum guess_kind { GUESS_LATER, GUESS_NONE, GUESS_NUMBER, GUESS_PRIVATE }; // the last: the high word of a stack address
struct assumed_value {
  u32 kind, number;
};

// What only the building needs to know of a value.
struct draft {
  struct assumed_value guess;
  u32 location, whole, lane; // a phi is of a location, or of one lane of the phi `whole`
  u32 same;                  // what a dropped phi stands for
  u32 next_phi;              // of its node
};

struct write {
  u32 location, value;
};

struct slot_access {
  const struct insn *insn;
  struct inputs address;
};

struct builder {
  struct def_use *chains;
  VEC(struct draft) drafts;
  struct map held, constants, lane_phis;
  struct map writers; // for each location, the nodes that write it
  u32 *phis;          // the first of each node
  u32 node;
  VEC(struct write) writes; // of the instruction, which take effect together
  VEC(struct write) hidden; // what vector registers held before they were written under a narrowed EXEC
  bool narrowed;
  bool uses_stack;
  VEC(struct slot_access) slot_accesses;
  struct map *bad_guesses; // instructions whose slot an earlier pass guessed wrongly
};

static inline struct value *value_at(const struct builder *b, u32 value) { return &b->chains->values.items[value]; }
static inline u32 input_at(const struct builder *b, u32 index) { return b->chains->inputs.items[index].value; }

static inline struct inputs no_inputs(const struct builder *b) {
  return (struct inputs){(u32)b->chains->inputs.count, 0};
}

static inline void add_input(struct builder *b, struct inputs *inputs, u32 value, u32 operand, u32 dword) {
  VEC_PUSH(&b->chains->inputs, (struct input){value, (u8)operand, (u8)dword});
  inputs->count++;
}

// The low words of an operation's first three sources.
static inline void low_sources(const struct def_use *chains, struct inputs inputs, u32 sources[3]) {
  u32 count = 0;
  EACH_INPUT (input, chains, inputs)
    if (!input->dword && count < 3) sources[count++] = input->value;
  while (count < 3) sources[count++] = 0;
}

// ssa.c
void ssa_start(struct builder *b);
void ssa_free(struct builder *b);
u32 ssa_add_value(struct builder *b, struct value value, struct draft draft);
u32 ssa_constant(struct builder *b, u32 number);
void ssa_hold(struct builder *b, u32 location, u32 value);
// What a location holds at the end of a node, or so far in the node at hand.
u32 ssa_held_in(struct builder *b, u32 node, u32 location);
// Whether the node at hand has read or written it.
bool ssa_is_known_here(const struct builder *b, u32 location);
// What v_readlane finds in a value.
u32 ssa_lane_of(struct builder *b, u32 id, u32 lane);
u32 ssa_incoming(struct builder *b, u32 phi, u32 edge);
void ssa_complete_phis(struct builder *b);

// stack_slots.c
bool may_use_stack(const struct flow_graph *graph);
void guess_result(struct builder *b, u32 first);
// Whether the access is to the stack, and its location there if that seems to be fixed; else 0.
bool find_slot(struct builder *b, const struct insn *insn, struct inputs address, u32 *slot);
// Adds to `bad_guesses` those that another path contradicts. Returns whether all held.
bool confirm_slots(struct builder *b);

// value_numbers.c
void number_values(struct def_use *chains);
