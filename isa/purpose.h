// What a load is for. Source-level atomics do not survive compilation, so polls, flags and the first guess of a
// compare-and-swap are told from plain data by following their values through the code.
#pragma once

#include "isa/program.h"

// Sets INSN_POLL, INSN_FEEDS_BRANCH, INSN_SEEDS_SWAP and memory.dead_dwords in a newly found function, and `is_polled`
// in those that it calls.
void find_purposes(const struct program *program, const struct routine *function);

// A flat load keeps its scope when it goes to LDS. Volatile data has system scope, so only the others tell.
static inline bool is_marked_as_atomic(const struct insn *insn) {
  return insn->memory.scope > SCOPE_WAVE && insn->memory.scope < SCOPE_SYSTEM;
}

// Whether a chain of synchronisation can enter a wave through this instruction.
static inline bool insn_can_acquire(const struct insn *insn, bool in_lds) {
  if (!insn->memory.reads || insn->memory.is_copy) return false;
  if (insn->memory.writes) return insn->memory.returns;
  if (insn->flags & INSN_POLL) return true;
  return in_lds ? insn->flags & INSN_FEEDS_BRANCH || is_marked_as_atomic(insn) : insn->memory.scope > SCOPE_WAVE;
}
