// Def-use chains, in static single assignment form: every dword that a piece of code computes is a value, made of
// earlier ones. Moving a value makes no new one, be it between registers, through a lane of a spill register or
// through a stack slot, so unoptimised code gives much the same graph as optimised code.
#pragma once

#include "isa/analysis/flow_graph.h"

enum value_kind {
  VALUE_CONSTANT,
  VALUE_ENTRY,  // what a register held when the code began
  VALUE_PHI,    // an input for each predecessor of its node
  VALUE_MERGE,  // a register written in some lanes: the new value, the old one and the mask
  VALUE_OPAQUE, // from a call, a clock or an unknown place on the stack
  VALUE_LOAD,   // or an atomic's result; its inputs are the address
  VALUE_LANES,  // after v_writelane: the register as it was, and the scalar
  VALUE_LOGIC,  // scalar and, or and their kin, which combine conditions
  VALUE_COMPARE,
  VALUE_SELECT,
  VALUE_ADD,
  VALUE_SHIFT,     // v_lshlrev
  VALUE_SHIFT_ADD, // v_lshl_add
  VALUE_OTHER,
};

enum { IMPLICIT_OPERAND = MAX_OPERANDS };

struct input {
  u32 value;
  u8 operand, dword;
};

struct inputs {
  u32 first, count;
};

struct value {
  u8 kind;
  u8 dword;            // among the results of its instruction
  bool is_exec : 1;    // EXEC holds it at some time
  bool is_steady : 1;  // no join of paths goes into it
  bool is_uniform : 1; // nothing that differs between lanes goes into it, and no vector load
  u32 node;
  struct inputs inputs;
  // Values that are computed alike have equal numbers. A constant is its own number, and a sum the sum of its terms.
  u32 number;
  struct insn *insn;
};

// An instruction that touches memory, but for a known stack slot, or through which values leave the code.
struct effect {
  struct insn *insn;
  u32 node;
  struct inputs address, data;
  u32 first_result, result_count;
  u32 place; // the number of its address
  u32 mask;  // of an atomic: what EXEC holds
  bool on_stack;
};

struct def_use {
  const struct flow_graph *graph;
  VEC(struct value) values; // from 1
  VEC(struct input) inputs;
  VEC(struct effect) effects; // in the order of the nodes
  struct inputs *conditions;  // of the branch that ends each node
};

void def_use_build(struct def_use *chains, const struct flow_graph *graph);
void def_use_free(struct def_use *chains);

#define EACH_INPUT(item, chains, range)                                                                                \
  for (struct input *item = (range).count ? (chains)->inputs.items + (range).first : NULL;                             \
       item && item < (chains)->inputs.items + (range).first + (range).count; item++)
