// One pass in the order of the nodes gives each instruction its inputs. A register that a node has not written is
// looked for in its predecessors, and where there are several a phi is made, whose inputs are found afterwards. Most
// phis turn out to join a value with itself, and are dropped.
//
// Unoptimised code reaches its variables through flat pointers that it computes once and spills. So the pass guesses
// each address from the first path that leads there, and runs again without the guesses that other paths contradict.
#include "isa/def_use.h"

#include "isa/ops/memory.h"
#include "support/hash.h"

// A location is a scalar register, a vector register or an offset in the stack.
enum { FIRST_VGPR = 256, FIRST_SLOT = 4096, MAX_SLOT = 1 << 24, STACK_POINTER = 32, ARGUMENT_VGPRS = 32 };

enum guess_kind { GUESS_LATER, GUESS_NONE, GUESS_NUMBER, GUESS_PRIVATE }; // the last: the high word of a stack address
struct guess {
  u32 kind, number;
};

// What only the building needs to know of a value.
struct draft {
  struct guess guess;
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

typedef VEC(u32) node_list;

struct builder {
  struct def_use *chains;
  VEC(struct draft) drafts;
  struct map held, constants, lane_phis;
  struct map writers; // a node_list for each location
  u32 *phis;          // the first of each node
  u32 node;
  VEC(struct write) writes; // of the instruction, which take effect together
  VEC(struct write) hidden; // what vector registers held before they were written under a narrowed EXEC
  bool narrowed;
  bool uses_stack;
  VEC(struct slot_access) slot_accesses;
  const struct map *bad_guesses;
};

static struct value *value_at(const struct builder *b, u32 value) { return &b->chains->values.items[value]; }
static u32 input_at(const struct builder *b, u32 index) { return b->chains->inputs.items[index].value; }
static u32 get(const struct map *map, u64 key) { return (u32)(uintptr_t)map_get(map, key); }
static void put(struct map *map, u64 key, u32 value) { map_put(map, key, (void *)(uintptr_t)value); }
static u64 key_of(u32 high, u32 low) { return (u64)high << 32 | low; }

static u32 add_value(struct builder *b, struct value value, struct draft draft) {
  u32 id = (u32)b->drafts.count;
  if (value.kind != VALUE_CONSTANT) value.number = (u32)hash_mix(id);
  if (value.kind == VALUE_PHI) {
    draft.next_phi = b->phis[value.node];
    b->phis[value.node] = id;
  } else if (!draft.guess.kind) {
    draft.guess.kind = GUESS_NONE;
  }
  VEC_PUSH(&b->chains->values, value);
  VEC_PUSH(&b->drafts, draft);
  return id;
}

static u32 constant(struct builder *b, u32 number) {
  u32 id = get(&b->constants, number);
  if (id) return id;
  id = add_value(b, (struct value){VALUE_CONSTANT, .is_steady = true, .is_uniform = true, .number = number},
                 (struct draft){.guess = {GUESS_NUMBER, number}});
  put(&b->constants, number, id);
  return id;
}

static u32 entry_value(struct builder *b, u32 location) {
  struct guess guess = {GUESS_NONE, 0};
  if (location == SGPR_PRIVATE_BASE + 1 || location == SGPR_FLAT_SCRATCH_BASE + 1) guess.kind = GUESS_PRIVATE;
  if (location == SGPR_FLAT_SCRATCH_BASE) guess.kind = GUESS_NUMBER;
  if (location == STACK_POINTER) guess = (struct guess){GUESS_NUMBER, MAX_SLOT / 2};
  return add_value(b, (struct value){VALUE_ENTRY, .is_steady = true, .is_uniform = location < FIRST_VGPR},
                   (struct draft){.guess = guess});
}

static void hold(struct builder *b, u32 location, u32 value) {
  node_list *writers = map_get(&b->writers, location);
  if (!writers) map_put(&b->writers, location, writers = NEW(node_list));
  if (!writers->count || writers->items[writers->count - 1] != b->node) VEC_PUSH(writers, b->node);
  put(&b->held, key_of(b->node, location), value);
}

static u32 last_writer(const node_list *writers, u32 node) {
  size_t low = 0, high = writers ? writers->count : 0;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (writers->items[middle] <= node) low = middle + 1;
    else high = middle;
  }
  return low ? writers->items[low - 1] : 0;
}

// Steps back from a node that does not write a location, over all the code that cannot have written it either.
// Returns the node itself where paths with different values may join there.
static u32 step_back(const struct builder *b, u32 node, u32 location) {
  const struct flow_graph *graph = b->chains->graph;
  if (graph->nodes[node].reentry == node) return node;
  u32 limit = MAX(last_writer(map_get(&b->writers, location), node), graph->nodes[node].reentry);
  u32 first = first_dominator_after(graph, node, limit), dominator = graph->nodes[first].dominator;
  return dominator == limit || graph->nodes[first].predecessor_count == 1 ? dominator : first;
}

// What a location holds at the end of a node, or so far in the node at hand.
static u32 held_in(struct builder *b, u32 node, u32 location) {
  u32 at = node, id;
  for (u32 earlier; !(id = get(&b->held, key_of(at, location))) && (earlier = step_back(b, at, location)) != at;)
    at = earlier;
  if (!id) {
    id = at ? add_value(b, (struct value){VALUE_PHI, .node = at}, (struct draft){.location = location})
            : entry_value(b, location);
    put(&b->held, key_of(at, location), id);
  }
  if (at != node) put(&b->held, key_of(node, location), id);
  return id;
}

static u32 lane_of(struct builder *b, u32 id, u32 lane) {
  for (; value_at(b, id)->kind == VALUE_LANES; id = input_at(b, value_at(b, id)->inputs.first))
    if (b->drafts.items[id].lane == lane) return input_at(b, value_at(b, id)->inputs.first + 1);
  if (value_at(b, id)->kind != VALUE_PHI || b->drafts.items[id].whole) return id;
  u32 phi = get(&b->lane_phis, key_of(id, lane));
  if (phi) return phi;
  phi = add_value(b, (struct value){VALUE_PHI, .node = value_at(b, id)->node},
                  (struct draft){.location = b->drafts.items[id].location, .whole = id, .lane = lane});
  put(&b->lane_phis, key_of(id, lane), phi);
  return phi;
}

static u32 incoming(struct builder *b, u32 phi, u32 edge) {
  struct draft draft = b->drafts.items[phi];
  u32 id = held_in(b, b->chains->graph->nodes[value_at(b, phi)->node].predecessors[edge], draft.location);
  return draft.whole ? lane_of(b, id, draft.lane) : id;
}

static struct guess guess_of(struct builder *b, u32 id) {
  u32 source = id;
  while (!b->drafts.items[source].guess.kind) source = incoming(b, source, 0);
  for (; !b->drafts.items[id].guess.kind; id = incoming(b, id, 0))
    b->drafts.items[id].guess = b->drafts.items[source].guess;
  return b->drafts.items[source].guess;
}

static u32 location_of(const struct operand *operand, u32 dword) {
  return (operand->kind == OPERAND_VECTOR ? FIRST_VGPR : 0) + operand->reg + dword;
}

static u32 read_dword(struct builder *b, const struct operand *operand, u32 dword) {
  if (operand->kind == OPERAND_VECTOR || (operand->reg != SGPR_ZERO && operand->kind == OPERAND_SCALAR))
    return held_in(b, b->node, location_of(operand, dword));
  return constant(b, dword < 2 ? (u32)(operand->value >> 32 * dword) : 0);
}

static struct inputs no_inputs(const struct builder *b) { return (struct inputs){(u32)b->chains->inputs.count, 0}; }

static void add_input(struct builder *b, struct inputs *inputs, u32 value, u32 operand, u32 dword) {
  VEC_PUSH(&b->chains->inputs, (struct input){value, (u8)operand, (u8)dword});
  inputs->count++;
}

// The high word of a lane mask goes with its low word, so that alone stands for an implicit VCC or EXEC.
static const u32 implicit_locations[] = {SGPR_SCC, SGPR_VCC, SGPR_EXEC, SGPR_M0};

static struct inputs read_operands(struct builder *b, const struct insn *insn, u32 operands, u32 implicit) {
  struct inputs inputs = no_inputs(b);
  EACH_BIT (i, operands & low_bits(insn->operand_count)) {
    const struct operand *operand = &insn->operand[i];
    // The half that a write keeps is nearly always dead, and would tie the new value to an old one.
    if (!operand->read || (operand->written && (operand->low_half || operand->high_half))) continue;
    for (u32 dword = 0; dword < MAX(operand->count, 1); dword++)
      add_input(b, &inputs, read_dword(b, operand, dword), i, dword);
  }
  EACH_BIT (bit, implicit) add_input(b, &inputs, held_in(b, b->node, implicit_locations[bit]), IMPLICIT_OPERAND, 0);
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
      write_later(b, location_of(operand, dword), add_value(b, model, (struct draft){0}));
  EACH_BIT (bit, insn->implicit_writes) {
    u32 location = implicit_locations[bit], id = add_value(b, model, (struct draft){0});
    write_later(b, location, id);
    if (location == SGPR_EXEC) write_later(b, location + 1, id);
    model.dword++;
  }
  return first;
}

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

// The mnemonic without "s_", "v_" or "v_dual_".
static const char *operation_of(const struct insn *insn) {
  return insn->mnemonic + (starts_with(insn->mnemonic, "v_dual_") ? 7 : *insn->mnemonic ? 2 : 0);
}

static enum value_kind kind_of(const struct insn *insn) {
  static const struct {
    const char *start;
    enum value_kind kind;
  } kinds[] = {
      {"cmp", VALUE_COMPARE}, {"bitcmp", VALUE_COMPARE}, {"cselect", VALUE_SELECT}, {"cndmask", VALUE_SELECT},
      {"add_u", VALUE_ADD},   {"add_i", VALUE_ADD},      {"add_co_", VALUE_ADD},    {"add_nc_", VALUE_ADD},
      {"addc_", VALUE_ADD},   {"addk_", VALUE_ADD},      {"lshlrev_", VALUE_SHIFT}, {"lshl_add_", VALUE_SHIFT_ADD},
      {"and", VALUE_LOGIC},   {"or", VALUE_LOGIC},       {"xor", VALUE_LOGIC},      {"not", VALUE_LOGIC},
      {"nor", VALUE_LOGIC},   {"nand", VALUE_LOGIC},     {"xnor", VALUE_LOGIC}};
  if (insn->flags & INSN_CLOCK) return VALUE_OPAQUE;
  const char *operation = operation_of(insn);
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (*operation == *kinds[i].start && starts_with(operation, kinds[i].start))
      return kinds[i].kind == VALUE_LOGIC && insn->unit != UNIT_SALU ? VALUE_OTHER : kinds[i].kind;
  return VALUE_OTHER;
}

// The low words of an operation's first three sources.
static void low_words(const struct builder *b, struct inputs inputs, u32 sources[3]) {
  u32 count = 0;
  EACH_INPUT (input, b->chains, inputs)
    if (!input->dword && count < 3) sources[count++] = input->value;
  while (count < 3) sources[count++] = 0;
}

// Follows what compilers do to form the address of a stack slot, in which a null pointer is always the other choice.
static void guess_result(struct builder *b, u32 first) {
  struct value value = *value_at(b, first);
  u32 sources[3];
  low_words(b, value.inputs, sources);
  struct guess x = guess_of(b, sources[0]), y = guess_of(b, sources[1]), z = guess_of(b, sources[2]), low = {0};
  bool known = x.kind == GUESS_NUMBER && y.kind == GUESS_NUMBER;
  const char *operation = operation_of(value.insn);
  if (value.kind == VALUE_SELECT) {
    struct guess other = value.insn->unit == UNIT_SALU ? y : x;
    if (other.kind == GUESS_NUMBER && !other.number) low = value.insn->unit == UNIT_SALU ? x : y;
  } else if (known && (value.kind == VALUE_ADD || starts_with(operation, "or_b"))) {
    low = (struct guess){GUESS_NUMBER, value.kind == VALUE_ADD ? x.number + y.number : x.number | y.number};
  } else if (known && starts_with(operation, "and_b")) {
    low = (struct guess){GUESS_NUMBER, x.number & y.number};
  } else if (known && value.kind == VALUE_SHIFT_ADD) {
    low = (struct guess){z.kind, (x.number << (y.number & 31)) + z.number};
  }
  if (low.kind) b->drafts.items[first].guess = low;
  for (u32 i = 0; i < value.inputs.count && value.insn->operand[0].written; i++)
    if (guess_of(b, input_at(b, value.inputs.first + i)).kind == GUESS_PRIVATE)
      b->drafts.items[first + value.insn->operand[0].count - 1].guess.kind = GUESS_PRIVATE;
}

static bool is_move(const struct insn *insn) {
  const char *operation = operation_of(insn);
  if (insn->flags & (INSN_DPP | INSN_SDWA | INSN_RELATIVE) || insn->operand[1].neg || insn->operand[1].abs)
    return false;
  return starts_with(operation, "mov_b") || starts_with(operation, "movk_") || starts_with(operation, "accvgpr_") ||
         starts_with(operation, "readfirstlane");
}

static bool move_lane(struct builder *b, struct insn *insn) {
  bool reads = starts_with(insn->mnemonic, "v_readlane");
  if (insn->operand[2].kind != OPERAND_CONSTANT || !(reads || starts_with(insn->mnemonic, "v_writelane"))) return false;
  u32 lane = insn->operand[2].value % MAX_LANES, id;
  if (reads) id = lane_of(b, read_dword(b, &insn->operand[1], 0), lane);
  else
    id =
        add_value(b, (struct value){VALUE_LANES, .node = b->node, .inputs = read_operands(b, insn, 3, 0), .insn = insn},
                  (struct draft){.lane = lane});
  write_later(b, location_of(&insn->operand[0], 0), id);
  return true;
}

// Lanes that come together again are those that set out, whatever parted them.
static bool reconverges(const struct insn *insn) {
  return starts_with(insn->mnemonic, "s_or_") &&
         (insn->operand[0].reg == SGPR_EXEC || insn->implicit_writes & IMPLICIT_EXEC);
}

static void compute(struct builder *b, struct insn *insn) {
  const struct operand *result = &insn->operand[0];
  if (is_move(insn)) {
    for (u32 dword = 0; dword < result->count; dword++)
      write_later(b, location_of(result, dword), read_dword(b, &insn->operand[1], dword));
    return;
  }
  if (insn->flags & INSN_ALL_LANES && move_lane(b, insn)) return;
  struct value model = {.kind = kind_of(insn)};
  if (!reconverges(insn)) model.inputs = read_operands(b, insn, ~0U, insn->implicit_reads);
  u32 first = write_results(b, insn, model);
  if (b->uses_stack && first < b->drafts.count && model.kind >= VALUE_LOGIC && model.kind != VALUE_COMPARE &&
      model.kind != VALUE_OTHER)
    guess_result(b, first);
  if (strstr(insn->mnemonic, "saveexec"))
    for (u32 dword = 0; dword < result->count; dword++)
      write_later(b, location_of(result, dword), held_in(b, b->node, SGPR_EXEC + dword));
}

// Whether the access is to the stack, and its location there if that seems to be fixed; else 0.
static bool find_slot(struct builder *b, const struct insn *insn, struct inputs address, u32 *slot) {
  const struct transfer *transfer = transfer_of(insn);
  bool on_stack = starts_with(insn->mnemonic, "scratch_"), known = !map_get(b->bad_guesses, (uintptr_t)insn);
  if (!on_stack && insn->unit != UNIT_FLAT) return false;
  u32 offset = (u32)transfer->offset;
  for (u32 i = address.first; i < address.first + address.count; i++) {
    struct input input = b->chains->inputs.items[i];
    struct guess guess = guess_of(b, input.value);
    on_stack |= guess.kind == GUESS_PRIVATE;
    if (input.dword) continue;
    known &= guess.kind == GUESS_NUMBER;
    offset += guess.number * (input.operand == transfer->address ? transfer->scale : 1);
  }
  *slot = known && offset < MAX_SLOT && !insn->memory.atomic ? FIRST_SLOT + offset : 0;
  return on_stack;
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
      else write_later(b, location_of(operand, dword), held_in(b, b->node, slot + 4 * dword));
    }
    return;
  }
  if (insn->memory.atomic) effect.mask = held_in(b, b->node, SGPR_EXEC);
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
    if (reg < RESULT_VGPRS || (insn->flow == FLOW_CALL && get(&b->held, key_of(b->node, FIRST_VGPR + reg))))
      add_input(b, &effect.data, held_in(b, b->node, FIRST_VGPR + reg), IMPLICIT_OPERAND, 0);
  struct value unknown = {VALUE_OPAQUE, .node = b->node, .insn = insn};
  write_results(b, insn, unknown);
  effect.first_result = (u32)b->drafts.count;
  for (; effect.result_count < RESULT_VGPRS && insn->flow == FLOW_CALL; effect.result_count++)
    write_later(b, FIRST_VGPR + effect.result_count, add_value(b, unknown, (struct draft){0}));
  VEC_PUSH(&b->chains->effects, effect);
}

// A short conditional region has no branch around it, but the lanes that skip it keep their values all the same.
static void end_narrowing(struct builder *b) {
  VEC_EACH (old, &b->hidden) {
    struct inputs inputs = no_inputs(b);
    add_input(b, &inputs, held_in(b, b->node, old->location), 0, 0);
    add_input(b, &inputs, old->value, 1, 0);
    add_input(b, &inputs, held_in(b, b->node, SGPR_EXEC), IMPLICIT_OPERAND, 0);
    struct value merge = {VALUE_MERGE, .node = b->node, .inputs = inputs};
    hold(b, old->location, add_value(b, merge, (struct draft){0}));
  }
  b->hidden.count = 0;
  b->narrowed = false;
}

static void hide(struct builder *b, u32 location) {
  VEC_EACH (old, &b->hidden)
    if (old->location == location) return;
  u32 value = held_in(b, b->node, location);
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
    hold(b, write->location, write->value);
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

static u32 resolved(struct builder *b, u32 id) {
  struct draft *drafts = b->drafts.items;
  for (; drafts[id].same; id = drafts[id].same)
    if (drafts[drafts[id].same].same) drafts[id].same = drafts[drafts[id].same].same;
  return id;
}

static bool drop_if_trivial(struct builder *b, u32 phi) {
  u32 only = 0;
  EACH_INPUT (input, b->chains, value_at(b, phi)->inputs) {
    u32 id = resolved(b, input->value);
    if (id == phi || id == only) continue;
    if (only) return false;
    only = id;
  }
  if (!only) return false;
  b->drafts.items[phi].same = only;
  value_at(b, phi)->inputs.count = 0;
  value_at(b, only)->is_exec |= value_at(b, phi)->is_exec;
  value_at(b, phi)->is_exec = false;
  return true;
}

static void complete_phis(struct builder *b) {
  const struct flow_graph *graph = b->chains->graph;
  for (u32 id = 1; id < b->drafts.count; id++) {
    if (value_at(b, id)->kind != VALUE_PHI) continue;
    struct inputs inputs = no_inputs(b);
    for (u32 edge = 0; edge < graph->nodes[value_at(b, id)->node].predecessor_count; edge++)
      add_input(b, &inputs, incoming(b, id, edge), 0, 0);
    value_at(b, id)->inputs = inputs;
  }
  for (bool again = true; again;) {
    again = false;
    for (u32 node = 1; node < graph->count; node++)
      for (u32 phi = b->phis[node]; phi; phi = b->drafts.items[phi].next_phi) again |= drop_if_trivial(b, phi);
  }
  VEC_EACH (input, &b->chains->inputs) input->value = resolved(b, input->value);
  VEC_EACH (effect, &b->chains->effects) effect->mask = resolved(b, effect->mask);
}

static void describe_value(struct builder *b, struct value *value) {
  if (value->kind <= VALUE_OPAQUE) return;
  bool is_lane_number = starts_with(value->insn->mnemonic, "v_mbcnt");
  value->is_steady = true;
  value->is_uniform = value->kind == VALUE_LOAD ? value->insn->unit == UNIT_SMEM : !is_lane_number;
  u64 hash = hash_pair((uintptr_t)value->insn->op, value->dword);
  EACH_INPUT (input, b->chains, value->inputs) {
    const struct value *source = value_at(b, input->value);
    value->is_steady &= source->is_steady;
    value->is_uniform &= source->is_uniform;
    hash = hash * 0x9e3779b97f4a7c15 + source->number;
  }
  if (value->kind == VALUE_LOAD || !value->inputs.count) return;
  value->number = (u32)hash_mix(hash);
  if (value->dword || value->insn->implicit_reads) return;
  u32 sources[3];
  low_words(b, value->inputs, sources);
  const struct value *x = value_at(b, sources[0]), *y = value_at(b, sources[1]), *z = value_at(b, sources[2]);
  if (value->kind == VALUE_ADD && !sources[2]) value->number = x->number + y->number;
  if (value->kind == VALUE_SHIFT && x->kind == VALUE_CONSTANT && x->number < 8) value->number = y->number << x->number;
  if (value->kind == VALUE_SHIFT_ADD && y->kind == VALUE_CONSTANT && y->number < 8)
    value->number = (x->number << y->number) + z->number;
}

static void number_place(const struct builder *b, struct effect *effect) {
  if (!effect->address.count) return;
  const struct transfer *transfer = transfer_of(effect->insn);
  effect->place = (u32)transfer->offset;
  EACH_INPUT (input, b->chains, effect->address) {
    bool is_scaled = input->operand == (effect->insn->unit == UNIT_SMEM ? transfer->scalar_offset : transfer->address);
    if (!input->dword) effect->place += value_at(b, input->value)->number * (is_scaled ? transfer->scale : 1);
  }
}

// Returns whether every guess held.
static bool build_once(struct def_use *chains, const struct flow_graph *graph, struct map *bad_guesses) {
  *chains = (struct def_use){graph, .conditions = allocate(graph->count * sizeof *chains->conditions)};
  struct builder b = {chains, .phis = allocate(graph->count * sizeof(u32)), .bad_guesses = bad_guesses};
  add_value(&b, (struct value){.kind = VALUE_OPAQUE}, (struct draft){0});
  for (u32 node = 1; node < graph->count; node++) {
    const struct block *block = graph->nodes[node].block;
    for (const struct insn *insn = block->insns; insn <= block_last(block); insn++)
      b.uses_stack |= insn->unit == UNIT_FLAT || (insn->unit == UNIT_VMEM && starts_with(insn->mnemonic, "scratch_"));
  }
  for (b.node = 1; b.node < graph->count; b.node++) {
    struct block *block = graph->nodes[b.node].block;
    for (u32 i = 0; i < block->insn_count; i++) visit(&b, &block->insns[i]);
    end_narrowing(&b);
  }
  complete_phis(&b);
  VEC_EACH (value, &chains->values) describe_value(&b, value);
  VEC_EACH (effect, &chains->effects) number_place(&b, effect);
  size_t known_bad = bad_guesses->count;
  VEC_EACH (access, &b.slot_accesses)
    EACH_INPUT (input, chains, access->address)
      if (!input->dword && !value_at(&b, input->value)->is_steady) put(bad_guesses, (uintptr_t)access->insn, 1);
  MAP_EACH (entry, &b.writers) {
    VEC_FREE((node_list *)entry->value);
    free(entry->value);
  }
  map_free(&b.writers);
  map_free(&b.held);
  map_free(&b.constants);
  map_free(&b.lane_phis);
  VEC_FREE(&b.drafts);
  VEC_FREE(&b.writes);
  VEC_FREE(&b.hidden);
  VEC_FREE(&b.slot_accesses);
  free(b.phis);
  return bad_guesses->count == known_bad;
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
