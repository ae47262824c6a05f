// Guesses about the source. Atomic, volatile and plain accesses often compile to one encoding, so the code around an
// access is asked what it is for. The guesses settle only those pairs of accesses that their scopes leave ambiguous.
#pragma once

#include "isa/program.h"

// The bits of insn->guesses. Traces store the first three.
enum guess {
  GUESS_POLL = 1 << 0,         // a read that is repeated until its value changes
  GUESS_FEEDS_BRANCH = 1 << 1, // an LDS read whose value only decides branches
  GUESS_SEEDS_SWAP = 1 << 2,   // a load that only gives a compare-and-swap on the same address its first try
  GUESS_TESTED_ONCE = 1 << 3,  // with GUESS_FEEDS_BRANCH: a load in no loop, which no atomic follows up
  GUESS_UPDATE = 1 << 4,       // a store of what has been computed from a load of the same address
  GUESS_VOLATILE = 1 << 5,
  GUESS_ATOMIC_WORD = 1 << 6, // a store to an address that the code also reads with an atomic load
  GUESS_FLOAT_DATA = 1 << 7,  // a store of what float arithmetic has given
};

// A program with its guesses made, now and for each function that a wave finds later.
struct program *program_create_with_guesses(struct code_object *object, const struct kernel *kernel, u32 options,
                                            struct error *error);

// A flat load keeps its scope when it goes to LDS. Volatile data has system scope, so only the others tell.
static inline bool is_marked_as_atomic(const struct insn *insn) {
  return insn->memory.scope > SCOPE_WAVE && insn->memory.scope < SCOPE_SYSTEM;
}

// Whether a chain of synchronisation can enter a wave through this instruction.
static inline bool insn_can_acquire(const struct insn *insn, bool in_lds) {
  if (!insn->memory.reads || insn->memory.is_copy) return false;
  if (insn->memory.writes) return insn->memory.returns;
  if (insn->guesses & GUESS_POLL) return true;
  return in_lds ? insn->guesses & GUESS_FEEDS_BRANCH || is_marked_as_atomic(insn) : insn->memory.scope > SCOPE_WAVE;
}

// On gfx90a and gfx10 any relaxed atomic that is waited for at once looks so too.
static inline bool is_surely_volatile(const struct insn *insn) {
  const struct memory_rules *rules = insn->program->config.memory;
  return insn->guesses & GUESS_VOLATILE && (rules->marks_volatile || !rules->stores_have_no_scope);
}
