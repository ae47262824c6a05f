// Which registers a block reads and writes, so that a wave with doubtful registers can pass it with a few ANDs.
#pragma once

#include "isa/inspect.h"
#include "isa/program.h"

// A set of registers has a bit for each: the scalar ones, then the vector ones.
enum { FIRST_VECTOR_BIT = 136, MOST_SET_WORDS = (FIRST_VECTOR_BIT + 1024) / 64 + 1 };

static inline u32 set_words(const struct program *program) { return (FIRST_VECTOR_BIT + program->used_vgprs) / 64 + 1; }
static inline bool set_has(const u64 *set, u32 bit) { return set[bit / 64] >> bit % 64 & 1; }
static inline void set_add(u64 *set, u32 bit) { set[bit / 64] |= 1ULL << bit % 64; }
static inline void set_remove(u64 *set, u32 bit) { set[bit / 64] &= ~(1ULL << bit % 64); }

struct register_use {
  u16 bit;
  bool reads, writes;
  bool ignores_exec;
};
enum { MOST_USES = 160 };

// The registers of both halves of an instruction, the implicit ones too. M0's choices are not among them.
u32 list_register_uses(const struct insn *insn, struct register_use uses[MOST_USES]);

bool writes_exec(const struct insn *insn);

// Instructions that all run with one EXEC.
struct stretch {
  const struct insn *first; // NULL after the last
  u64 *reads;               // before it has written them
  u64 *reads_any_lane, *writes;
  u64 *from_here; // all that it and the block's later stretches use
};

// Both are worked out once, and are safe from any thread.
const struct stretch *stretches_of(struct program *program, struct block *block);
// The registers that a wave starts without, and whose use would be worth following.
const u64 *unwritten_at_entry(struct program *program);
