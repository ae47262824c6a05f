// Builds the def-use chains: one pass in the order of the nodes gives each instruction its inputs and its results.
#include "isa/analysis/builder.h"
#include "isa/ops/memory.h"

enum { ARGUMENT_VGPRS = 32 };

static u32 location_of(const struct operand *operand, u32 dword) {
  return (operand->kind == OPERAND_VECTOR ? FIRST_VGPR : 0) + operand->reg + dword;
}

static u32 read_dword(struct builder *b, const struct operand *operand, u32 dword) {
  if (operand->kind == OPERAND_VECTOR || (operand->reg != SGPR_ZERO && operand->kind == OPERAND_SCALAR))
    return ssa_held_in(b, b->node, location_of(operand, dword));
  return ssa_constant(b, dword < 2 ? (u32)(operand->value >> 32 * dword) : 0);
}

// The high word of a lane mask goes with its low word, so that alone stands for an implicit VCC or EXEC.
static struct inputs read_operands(struct builder *b, const struct insn *insn, u32 operands, u32 implicit) {
  struct inputs inputs = no_inputs(b);
  EACH_BIT (i, operands & low_bits(insn->operand_count)) {
    const struct operand *operand = &insn->operand[i];
    // The half that a write keeps is nearly always dead, and would tie the new value to an old one.
    if (!operand->read || (operand->written && (operand->low_half || operand->high_half))) continue;
    for (u32 dword = 0; dword < MAX(operand->count, 1); dword++)
      add_input(b, &inputs, read_dword(b, operand, dword), i, dword);
  }
  EACH_BIT (bit, implicit) add_input(b, &inputs, ssa_held_in(b, b->node, implicit_register(bit)), IMPLICIT_OPERAND, 0);
  return inputs;
}

static void write_later(struct builder *b, u32 location, u32 value) {
  VEC_PUSH(&b->writes, (struct write){location, value});
}

// Gives each dword that the instruction writes a value like `model`. Returns the first.
static u32 write_results(struct builder *b, struct insn *insn, struct value model) {
  u32 first = (u32)b->drafts.count;
  model.insn = insn;
  model.node = b->node;
  for (const struct operand *operand = insn->operand; operand < insn->operand + insn->operand_count; operand++)
    for (u32 dword = 0; operand->written && dword < operand->count; dword++, model.dword++)
      write_later(b, location_of(operand, dword), ssa_add_value(b, model, (struct draft){0}));
  EACH_BIT (bit, insn->implicit_writes) {
    u32 location = implicit_register(bit), id = ssa_add_value(b, model, (struct draft){0});
    write_later(b, location, id);
    if (location == SGPR_EXEC) write_later(b, location + 1, id);
    model.dword++;
  }
  return first;
}

static enum value_kind kind_of(const struct insn *insn) {
  static const struct {
    u64 classes;
    enum value_kind kind;
  } kinds[] = {{CLASS_COMPARE | CLASS_BIT_TEST, VALUE_COMPARE},
               {CLASS_SELECT, VALUE_SELECT},
               {CLASS_INTEGER_ADD, VALUE_ADD},
               {CLASS_SHIFT_LEFT, VALUE_SHIFT},
               {CLASS_SHIFT_ADD, VALUE_SHIFT_ADD}};
  if (insn->flags & INSN_CLOCK) return VALUE_OPAQUE;
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (insn_is(insn, kinds[i].classes)) return kinds[i].kind;
  return insn_is(insn, CLASS_LOGIC) && insn->unit == UNIT_SALU ? VALUE_LOGIC : VALUE_OTHER;
}

static bool is_move(const struct insn *insn) {
  if (insn->flags & (INSN_DPP | INSN_SDWA | INSN_RELATIVE) || insn->operand[1].neg || insn->operand[1].abs)
    return false;
  return insn_is(insn, CLASS_MOVE);
}

static bool move_lane(struct builder *b, struct insn *insn) {
  bool reads = insn_is(insn, CLASS_READ_LANE);
  if (insn->operand[2].kind != OPERAND_CONSTANT || !(reads || insn_is(insn, CLASS_WRITE_LANE))) return false;
  u32 lane = insn->operand[2].value % MAX_LANES, id;
  if (reads) id = ssa_lane_of(b, read_dword(b, &insn->operand[1], 0), lane);
  else
    id = ssa_add_value(
        b, (struct value){VALUE_LANES, .node = b->node, .inputs = read_operands(b, insn, 3, 0), .insn = insn},
        (struct draft){.lane = lane});
  write_later(b, location_of(&insn->operand[0], 0), id);
  return true;
}

// Lanes that come together again are those that set out, whatever parted them.
static bool reconverges(const struct insn *insn) {
  return insn_is(insn, CLASS_OR) && insn->unit == UNIT_SALU &&
         (insn->operand[0].reg == SGPR_EXEC || insn->implicit_writes & IMPLICIT_EXEC);
}

static void compute(struct builder *b, struct insn *insn) {
  const struct operand *result = &insn->operand[0];
  if (is_move(insn)) {
    for (u32 dword = 0; dword < result->count; dword++)
      write_later(b, location_of(result, dword), read_dword(b, &insn->operand[1], dword));
    return;
  }
  if (insn_is(insn, CLASS_PAIR_MOVE)) {
    enum { OP_SEL = 11 };
    for (u32 dword = 0; dword < 2; dword++)
      write_later(b, location_of(result, dword),
                  read_dword(b, &insn->operand[1 + dword], insn->word >> (OP_SEL + dword) & 1));
    return;
  }
  if (insn->flags & INSN_ALL_LANES && move_lane(b, insn)) return;
  struct value model = {.kind = kind_of(insn)};
  if (!reconverges(insn)) model.inputs = read_operands(b, insn, ~0U, insn->implicit_reads);
  u32 first = write_results(b, insn, model);
  if (b->uses_stack && first < b->drafts.count && model.kind >= VALUE_LOGIC && model.kind != VALUE_COMPARE &&
      (model.kind != VALUE_OTHER || insn_is(insn, CLASS_SHIFT_RIGHT)))
    guess_result(b, first);
  if (insn_is(insn, CLASS_SAVES_EXEC))
    for (u32 dword = 0; dword < result->count; dword++)
      write_later(b, location_of(result, dword), ssa_held_in(b, b->node, SGPR_EXEC + dword));
}

static void access_memory(struct builder *b, struct insn *insn) {
  const struct transfer *transfer = transfer_of(insn);
  u32 address_operands = 1U << transfer->address | 1U << transfer->base | 1U << transfer->scalar_offset, slot = 0;
  struct effect effect = {insn, b->node, .address = read_operands(b, insn, address_operands, insn->implicit_reads)};
  effect.on_stack = find_slot(b, insn, effect.address, &slot);
  if (effect.on_stack && slot) {
    VEC_PUSH(&b->slot_accesses, (struct slot_access){insn, effect.address});
    const struct operand *operand = &insn->operand[insn->memory.writes ? transfer->data : transfer->result];
    for (u32 dword = 0; dword < operand->count; dword++) {
      if (insn->memory.writes) write_later(b, slot + 4 * dword, read_dword(b, operand, dword));
      else write_later(b, location_of(operand, dword), ssa_held_in(b, b->node, slot + 4 * dword));
    }
    return;
  }
  if (insn->memory.atomic) effect.mask = ssa_held_in(b, b->node, SGPR_EXEC);
  if (insn->memory.writes) effect.data = read_operands(b, insn, ~address_operands, 0);
  effect.first_result =
      write_results(b, insn, (struct value){effect.on_stack ? VALUE_OPAQUE : VALUE_LOAD, .inputs = effect.address});
  effect.result_count = (u32)b->drafts.count - effect.first_result;
  VEC_PUSH(&b->chains->effects, effect);
}

// Arguments are set up beside a call, and results come back in the first vector registers.
static void leave(struct builder *b, struct insn *insn) {
  enum { RESULT_VGPRS = 2 };
  struct effect effect = {insn, b->node, .data = read_operands(b, insn, ~0U, insn->implicit_reads)};
  for (u32 reg = 0; reg < ARGUMENT_VGPRS && insn->flow != FLOW_NEXT; reg++)
    if (reg < RESULT_VGPRS || (insn->flow == FLOW_CALL && ssa_is_known_here(b, FIRST_VGPR + reg)))
      add_input(b, &effect.data, ssa_held_in(b, b->node, FIRST_VGPR + reg), IMPLICIT_OPERAND, 0);
  struct value unknown = {VALUE_OPAQUE, .node = b->node, .insn = insn};
  write_results(b, insn, unknown);
  effect.first_result = (u32)b->drafts.count;
  for (; effect.result_count < RESULT_VGPRS && insn->flow == FLOW_CALL; effect.result_count++)
    write_later(b, FIRST_VGPR + effect.result_count, ssa_add_value(b, unknown, (struct draft){0}));
  VEC_PUSH(&b->chains->effects, effect);
}

// A short conditional region has no branch around it, but the lanes that skip it keep their values all the same.
static void end_narrowing(struct builder *b) {
  VEC_EACH (old, &b->hidden) {
    struct inputs inputs = no_inputs(b);
    add_input(b, &inputs, ssa_held_in(b, b->node, old->location), 0, 0);
    add_input(b, &inputs, old->value, 1, 0);
    add_input(b, &inputs, ssa_held_in(b, b->node, SGPR_EXEC), IMPLICIT_OPERAND, 0);
    struct value merge = {VALUE_MERGE, .node = b->node, .inputs = inputs};
    ssa_hold(b, old->location, ssa_add_value(b, merge, (struct draft){0}));
  }
  b->hidden.count = 0;
  b->narrowed = false;
}

static void hide(struct builder *b, u32 location) {
  VEC_EACH (old, &b->hidden)
    if (old->location == location) return;
  u32 value = ssa_held_in(b, b->node, location);
  VEC_PUSH(&b->hidden, (struct write){location, value});
}

static void commit_writes(struct builder *b, const struct insn *insn) {
  VEC_EACH (write, &b->writes) {
    if (write->location == SGPR_EXEC) {
      end_narrowing(b);
      struct value *mask = value_at(b, write->value);
      b->narrowed = mask->node == b->node && mask->inputs.count && !mask->is_exec;
      mask->is_exec = true;
    } else if (write->location == SGPR_EXEC + 1) {
      value_at(b, write->value)->is_exec = true;
    } else if (b->narrowed && write->location >= FIRST_VGPR && write->location < FIRST_SLOT &&
               !(insn->flags & INSN_ALL_LANES)) {
      hide(b, write->location);
    }
    ssa_hold(b, write->location, write->value);
  }
  b->writes.count = 0;
}

static void visit(struct builder *b, struct insn *insn) {
  if (insn->flow == FLOW_BRANCH) b->chains->conditions[b->node] = read_operands(b, insn, 0, insn->implicit_reads);
  else if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP || insn->memory.is_copy) leave(b, insn);
  else if (insn->memory.reads || insn->memory.writes) access_memory(b, insn);
  else if (insn->unit != UNIT_CONTROL) compute(b, insn);
  if (insn->second) compute(b, (struct insn *)insn->second);
  commit_writes(b, insn);
}

static void free_builder(struct builder *b) {
  ssa_free(b);
  VEC_FREE(&b->writes);
  VEC_FREE(&b->hidden);
  VEC_FREE(&b->slot_accesses);
}

// Returns whether every guess held.
static bool build_once(struct def_use *chains, const struct flow_graph *graph, struct map *bad_guesses) {
  *chains = (struct def_use){graph, .conditions = allocate(graph->count * sizeof *chains->conditions)};
  struct builder b = {chains, .uses_stack = may_use_stack(graph), .bad_guesses = bad_guesses};
  ssa_start(&b);
  for (b.node = 1; b.node < graph->count; b.node++) {
    struct block *block = graph->nodes[b.node].block;
    for (u32 i = 0; i < block->insn_count; i++) visit(&b, &block->insns[i]);
    end_narrowing(&b);
  }
  ssa_complete_phis(&b);
  number_values(chains);
  bool held = confirm_slots(&b);
  free_builder(&b);
  return held;
}

void def_use_build(struct def_use *chains, const struct flow_graph *graph) {
  enum { MAX_PASSES = 3 };
  struct map bad_guesses = {0};
  for (u32 pass = 1; !build_once(chains, graph, &bad_guesses) && pass < MAX_PASSES; pass++) def_use_free(chains);
  map_free(&bad_guesses);
}

void def_use_free(struct def_use *chains) {
  VEC_FREE(&chains->values);
  VEC_FREE(&chains->inputs);
  VEC_FREE(&chains->effects);
  free(chains->conditions);
}
