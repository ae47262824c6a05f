// What a load is for. Source-level atomics do not survive compilation, so polls, flags and the first guess of a
// compare-and-swap are told from plain data by following their values through the code.
#pragma once

#include "isa/program.h"

// Sets INSN_POLL, INSN_FEEDS_BRANCH, INSN_SEEDS_SWAP and memory.dead_dwords in newly found blocks, which are
// numbered consecutively.
void find_purposes(struct block **blocks, size_t count);

// Whether a chain of synchronisation can enter a wave through this instruction.
static inline bool insn_can_acquire(const struct insn *insn, bool in_lds) {
  if (!insn->memory.reads || insn->memory.is_copy) return false;
  if (insn->memory.writes) return insn->memory.returns;
  return insn->flags & INSN_POLL || (in_lds ? insn->flags & INSN_FEEDS_BRANCH : insn->memory.scope > SCOPE_WAVE);
}
