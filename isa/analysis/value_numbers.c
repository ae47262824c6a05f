// Gives values that are computed alike one number, and so tells which accesses are to the same place.
#include "isa/analysis/builder.h"
#include "isa/ops/memory.h"
#include "support/hash.h"

static void describe_value(const struct def_use *chains, struct value *value) {
  if (value->kind <= VALUE_OPAQUE) return;
  const struct value *values = chains->values.items;
  bool is_lane_number = insn_is(value->insn, CLASS_LANE_NUMBER);
  value->is_steady = true;
  value->is_uniform = value->kind == VALUE_LOAD ? value->insn->unit == UNIT_SMEM : !is_lane_number;
  u64 hash = hash_pair((uintptr_t)value->insn->op, value->dword);
  EACH_INPUT (input, chains, value->inputs) {
    const struct value *source = &values[input->value];
    value->is_steady &= source->is_steady;
    value->is_uniform &= source->is_uniform;
    hash = hash * 0x9e3779b97f4a7c15 + source->number;
  }
  if (value->kind == VALUE_LOAD || !value->inputs.count) return;
  value->number = (u32)hash_mix(hash);
  if (value->dword || value->insn->implicit_reads) return;
  u32 sources[3];
  low_sources(chains, value->inputs, sources);
  const struct value *x = &values[sources[0]], *y = &values[sources[1]], *z = &values[sources[2]];
  if (value->kind == VALUE_ADD && !sources[2]) value->number = x->number + y->number;
  if (value->kind == VALUE_SHIFT && x->kind == VALUE_CONSTANT && x->number < 8) value->number = y->number << x->number;
  if (value->kind == VALUE_SHIFT_ADD && y->kind == VALUE_CONSTANT && y->number < 8)
    value->number = (x->number << y->number) + z->number;
}

static void number_place(const struct def_use *chains, struct effect *effect) {
  if (!effect->address.count) return;
  const struct value *values = chains->values.items;
  const struct transfer *transfer = transfer_of(effect->insn);
  effect->place = (u32)transfer->offset;
  EACH_INPUT (input, chains, effect->address) {
    bool is_scaled = input->operand == (effect->insn->unit == UNIT_SMEM ? transfer->scalar_offset : transfer->address);
    if (!input->dword) effect->place += values[input->value].number * (is_scaled ? transfer->scale : 1);
  }
}

void number_values(struct def_use *chains) {
  VEC_EACH (value, &chains->values) describe_value(chains, value);
  VEC_EACH (effect, &chains->effects) number_place(chains, effect);
}
