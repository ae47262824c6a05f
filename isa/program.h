// A kernel's code as basic blocks, found by following control flow from its entry and from each indirect target
// that a wave jumps to. Padding and data are never taken for instructions.
#pragma once

#include "isa/op.h"
#include "loader/code_object.h"
#include "support/map.h"
#include "support/vec.h"

#include <pthread.h>
#include <stdatomic.h>

struct block {
  const struct insn **steps; // the instructions that have a `run`, then NULL
  struct block *next;        // where control falls through to or a call returns; or NULL
  struct block *taken;       // the branch target; or NULL
  u32 insn_count;
  u32 number; // within the program, from 0, in the order of discovery
  u64 rank;   // in a function, a block comes after those that lead to it, but by going round a loop
  struct insn *insns;
  struct static_mode mode_after;
  atomic_bool executed;
  void *_Atomic memo;                      // belongs to the checkers of the instruction path
  const struct stretch *_Atomic stretches; // and this to that of doubtful values
};

// A kernel or a function: what direct branches reach from one entry.
struct routine {
  u32 first_block, block_count;
  bool has_barrier; // or calls one that has
  bool is_polled;   // a loop waits for its result to change
};

// Is shown each function as it is found, before any wave runs it.
struct flow_graph;
typedef void function_study(const struct flow_graph *graph, const struct routine *function);

// How a kernel's waves could synchronise through memory.
struct synchronisation {
  bool acquires_global, releases_global, has_global_atomics;
  bool acquires_lds, polls_lds;
};

struct program {
  struct isa_config config;
  struct code_object *object;
  const struct kernel *kernel;
  struct block *entry;
  VEC(struct block *) blocks; // grows while waves run: hold `lock`, or be the only thread
  // Known once the program is created. Code with an indirect jump or call is taken to do anything at all.
  bool has_unknown_jumps;
  u32 used_vgprs;     // registers from this one up are never touched
  u32 used_sgprs;     // likewise, up to SGPR_FLAT_SCRATCH
  u64 named_agprs[8]; // a bit for each, by its place among the vector registers
  bool has_copies, sets_priority;

  struct synchronisation uses; // left to whoever studies the program
  function_study *study;
  const u64 *unwritten_at_entry; // belongs to the checker of doubtful values

  pthread_mutex_t lock;
  struct map block_at;
  struct map function_at; // by its first block
  struct map callees;     // functions, by the instruction that forms their address
  struct map patterns;    // see pattern.h
  size_t pattern_bytes;
  const struct lane_moves *moves;
  struct disassembler *disassembler;
  const struct op_table *ops;
  struct arena arena;
};

// What the descriptor means on its target. False for a target or a mode that we do not know.
bool isa_config_of(const struct kernel *kernel, u32 options, struct isa_config *config, struct error *error);

// Decodes all that the kernel is known to reach, the functions that it calls by a constant address included.
// `study` may be NULL.
struct program *program_create(struct code_object *object, const struct kernel *kernel, u32 options,
                               function_study *study, struct error *error);
void program_destroy(struct program *program);

// The block that starts at an ELF address, decoded if need be. An address that holds no code gives a block of one
// illegal instruction. Safe from any thread.
struct block *program_block(struct program *program, u64 address, struct static_mode mode);

static inline const struct insn *block_last(const struct block *block) { return &block->insns[block->insn_count - 1]; }
