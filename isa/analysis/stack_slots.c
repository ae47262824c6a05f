// Unoptimised code reaches its variables through flat pointers that it computes once and spills. So each address is
// guessed from the first path that leads there, and the chains are built again without the guesses that other paths
// contradict.
#include "isa/analysis/builder.h"
#include "isa/ops/memory.h"

bool may_use_stack(const struct flow_graph *graph) {
  for (u32 node = 1; node < graph->count; node++) {
    const struct block *block = graph->nodes[node].block;
    for (const struct insn *insn = block->insns; insn <= block_last(block); insn++)
      if (insn->unit == UNIT_FLAT || insn_is(insn, CLASS_SCRATCH)) return true;
  }
  return false;
}

static struct assumed_value guess_of(struct builder *b, u32 id) {
  u32 source = id;
  while (!b->drafts.items[source].guess.kind) source = ssa_incoming(b, source, 0);
  for (; !b->drafts.items[id].guess.kind; id = ssa_incoming(b, id, 0))
    b->drafts.items[id].guess = b->drafts.items[source].guess;
  return b->drafts.items[source].guess;
}

// Follows what compilers do to form the address of a stack slot, in which a null pointer is always the other choice.
void guess_result(struct builder *b, u32 first) {
  struct value value = *value_at(b, first);
  u32 sources[3];
  low_sources(b->chains, value.inputs, sources);
  struct assumed_value x = guess_of(b, sources[0]), y = guess_of(b, sources[1]), z = guess_of(b, sources[2]), low = {0};
  bool known = x.kind == GUESS_NUMBER && y.kind == GUESS_NUMBER;
  if (value.kind == VALUE_SELECT) {
    struct assumed_value other = value.insn->unit == UNIT_SALU ? y : x;
    if (other.kind == GUESS_NUMBER && !other.number) low = value.insn->unit == UNIT_SALU ? x : y;
  } else if (known && (value.kind == VALUE_ADD || insn_is(value.insn, CLASS_OR))) {
    low = (struct assumed_value){GUESS_NUMBER, value.kind == VALUE_ADD ? x.number + y.number : x.number | y.number};
  } else if (known && insn_is(value.insn, CLASS_AND)) {
    low = (struct assumed_value){GUESS_NUMBER, x.number & y.number};
  } else if (known && insn_is(value.insn, CLASS_SHIFT_RIGHT)) { // a stack pointer that counts the bytes of a whole wave
    low = (struct assumed_value){GUESS_NUMBER, value.insn->unit == UNIT_SALU ? x.number >> (y.number & 31)
                                                                             : y.number >> (x.number & 31)};
  } else if (known && value.kind == VALUE_SHIFT_ADD) {
    low = (struct assumed_value){z.kind, (x.number << (y.number & 31)) + z.number};
  }
  if (low.kind) b->drafts.items[first].guess = low;
  for (u32 i = 0; i < value.inputs.count && value.insn->operand[0].written; i++)
    if (guess_of(b, input_at(b, value.inputs.first + i)).kind == GUESS_PRIVATE)
      b->drafts.items[first + value.insn->operand[0].count - 1].guess.kind = GUESS_PRIVATE;
}

static bool is_offset(const struct insn *insn, const struct input *input) {
  return !input->dword && !(insn_is(insn, CLASS_BUFFER) && input->operand == transfer_of(insn)->base);
}

bool find_slot(struct builder *b, const struct insn *insn, struct inputs address, u32 *slot) {
  const struct transfer *transfer = transfer_of(insn);
  bool on_stack = insn_is(insn, CLASS_SCRATCH), known = !map_get(b->bad_guesses, (uintptr_t)insn);
  if (!on_stack && insn->unit != UNIT_FLAT) return false;
  u32 offset = (u32)transfer->offset;
  for (u32 i = address.first; i < address.first + address.count; i++) {
    struct input input = b->chains->inputs.items[i];
    struct assumed_value guess = guess_of(b, input.value);
    on_stack |= guess.kind == GUESS_PRIVATE;
    if (!is_offset(insn, &input)) continue;
    known &= guess.kind == GUESS_NUMBER;
    if (input.operand == transfer->scalar_offset) offset += guess.number / insn->program->config.lanes;
    else offset += guess.number * (input.operand == transfer->address ? transfer->scale : 1);
  }
  *slot = known && offset < MAX_SLOT && !insn->memory.atomic ? FIRST_SLOT + offset : 0;
  return on_stack;
}

bool confirm_slots(struct builder *b) {
  size_t known_bad = b->bad_guesses->count;
  VEC_EACH (access, &b->slot_accesses)
    EACH_INPUT (input, b->chains, access->address)
      if (is_offset(access->insn, input) && !value_at(b, input->value)->is_steady)
        map_put(b->bad_guesses, (uintptr_t)access->insn, access->insn);
  return b->bad_guesses->count == known_bad;
}
