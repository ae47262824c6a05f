// One decoded instruction: its operation, its operands, and what the checkers need to know about it.
#pragma once

#include "isa/target.h"

struct gang;
struct insn;
struct wave;

// What an instruction asks of the scheduler.
enum step {
  STEP_NEXT,
  STEP_TAKEN,       // go to the branch target
  STEP_JUMP,        // go to wave->jump_address
  STEP_END,         // s_endpgm
  STEP_BARRIER,     // carry out wave->barrier, then go on
  STEP_CACHE,       // carry out insn->memory's write-back or invalidate, then go on
  STEP_YIELD,       // done; let other waves run (s_sleep, a poll)
  STEP_PARK,        // nothing has happened; run this instruction again after the next commit
  STEP_APART,       // only from a gang: nothing has happened; run it for each wave
  STEP_FAULT,       // the memory system has stopped the run, and has said why
  STEP_TRAP,        // s_trap, or a halt
  STEP_ILLEGAL,     // a GPU would refuse it
  STEP_UNSUPPORTED, // we lack it, or this use of it
};

typedef enum step insn_fn(struct wave *wave, const struct insn *insn);
typedef enum step gang_fn(const struct gang *gang, const struct insn *insn); // see gang.h

// Indices into wave->sgpr. Below SGPR_REAL they are the hardware's operand numbers.
enum {
  SGPR_FLAT_SCRATCH = 102, // GFX9 only, like the next
  SGPR_XNACK_MASK = 104,
  SGPR_VCC = 106,
  SGPR_TTMP = 108,
  SGPR_M0 = 124,
  SGPR_EXEC = 126,
  SGPR_SCC = 128, // 0 or 1
  SGPR_REAL = 129,
  SGPR_VCCZ = 130, // set just before an instruction that names one of the two
  SGPR_EXECZ = 132,
  SGPR_SHARED_BASE = 134, // five 64-bit constants
  SGPR_SHARED_LIMIT = 136,
  SGPR_PRIVATE_BASE = 138,
  SGPR_PRIVATE_LIMIT = 140,
  SGPR_FLAT_SCRATCH_BASE = 142,
  SGPR_ZERO = 144, // 16 zeros, which `null` reads
  SGPR_SINK = 160, // 16 words, which `null` writes
  SGPR_SLOTS = 176,
};

enum operand_kind {
  OPERAND_OFF, // "off", or absent; reads as the constant 0
  OPERAND_CONSTANT,
  OPERAND_SCALAR,
  OPERAND_VECTOR, // AGPRs too, numbered after the VGPRs
};

// For every kind but OPERAND_VECTOR the value is sgpr[reg] | value: a constant has reg = SGPR_ZERO.
struct operand {
  u8 kind;
  u8 count; // registers
  u16 reg;
  bool read : 1, written : 1;
  bool neg : 1, abs : 1, sext : 1;
  bool low_half : 1, high_half : 1; // only that half is read, or written with the other kept
  bool agpr : 1;
  bool is_float : 1;   // an inline float, held as a double's bits until constant_as gives it a type
  bool is_literal : 1; // from the instruction stream, not inline
  bool is_wide : 1;    // a 64-bit literal
  u8 field;            // enum field: the encoding's field, for s_set_vgpr_msb and s_set_gpr_idx_on
  u64 value;
};

enum field { FIELD_SRC0, FIELD_SRC1, FIELD_SRC2, FIELD_DST, FIELD_NONE };

enum unit { UNIT_SALU, UNIT_VALU, UNIT_SMEM, UNIT_LDS, UNIT_VMEM, UNIT_FLAT, UNIT_CONTROL };

enum insn_flag {
  INSN_APPROXIMATE = 1 << 0,    // a GPU's bits may differ: transcendentals, the order of a matrix sum
  INSN_TRANSCENDENTAL = 1 << 1, // runs in the transcendental pipe
  INSN_MATRIX = 1 << 2,         // MFMA, SMFMAC, WMMA, SWMMAC
  INSN_DPP = 1 << 3,
  INSN_SDWA = 1 << 4,
  INSN_RELATIVE = 1 << 5, // M0 chooses a register, so the operands do not say which
  INSN_CLOCK = 1 << 6,    // reads a clock
  INSN_WAIT = 1 << 7,     // insn->wait is set
  INSN_BARRIER = 1 << 8,
  INSN_ALL_LANES = 1 << 9,  // ignores EXEC, or writes a single lane: v_readlane, v_writelane
  INSN_CHIP_SUM = 1 << 10,  // approximate, unless its sums are those of a measured chip
  INSN_RDNA_BITS = 1 << 11, // approximate, but on RDNA3 and RDNA4
};

// Registers that are used but are no operand. Every vector instruction reads EXEC, and need not say so.
enum implicit { IMPLICIT_SCC = 1, IMPLICIT_VCC = 2, IMPLICIT_EXEC = 4, IMPLICIT_M0 = 8 };

enum flow {
  FLOW_NEXT,
  FLOW_BRANCH, // to insn->target, or on
  FLOW_GOTO,   // to insn->target
  FLOW_CALL,   // to wave->jump_address, and later back to the next instruction
  FLOW_JUMP,   // to wave->jump_address
  FLOW_STOP,
};

enum { NO_WAIT = 0xff };

// The value that an atomic leaves in memory.
typedef u64 atomic_fn(u64 old, u64 data, u64 second);

// Several sources compile to one encoding, so an access has two scopes. Two unordered accesses are coherent if both are
// `guaranteed` as far as their waves lie apart, and race if the `widest` of either falls short. Otherwise machine code
// cannot tell.
struct scopes {
  u8 guaranteed; // enum scope: every source with this encoding is an atomic that is coherent so far
  u8 widest;     // enum scope: that of the widest source atomic with this encoding
};

struct memory_use {
  u8 queues;                               // a bit per enum queue that it joins; flat joins two
  u8 scope;                                // enum scope: what its scope bits mean on this target
  struct scopes global_scopes, lds_scopes; // of its accesses to each space. A cache operation has the first
  bool reads, writes;                      // memory, in any space; an atomic does both, and a permute neither
  bool returns;                            // an atomic that gives the old value
  bool is_swap;                            // a compare-and-swap
  bool is_copy;                            // between LDS and global memory, through no register
  bool is_volatile;                        // it has a bit that LLVM sets only for `volatile`
  bool may_spin;    // a hint for the scheduler: the wave may be waiting for what it reads to change
  bool writes_back; // a cache operation that publishes earlier stores at `scope`
  u8 invalidates;   // a cache operation: a bit per enum cache
  u16 dead_dwords;  // of a scalar load: those that nothing reads
  atomic_fn *atomic;
  const u32 *capacity; // the target's, for each queue
};

enum { MAX_OPERANDS = 8 };

struct insn {
  insn_fn *run;                         // NULL where there is nothing to compute (s_nop, s_delay_alu)
  gang_fn *run_gang;                    // NULL, or a quicker way to `run` it for each wave of a gang
  const void *detail;                   // whatever the operation's `prepare` left for `run`
  struct operand operand[MAX_OPERANDS]; // in the order of the text
  u8 operand_count;
  u8 unit;                            // enum unit
  u8 flow;                            // enum flow
  u8 size;                            // bytes
  u8 implicit_reads, implicit_writes; // enum implicit bits
  u8 passes;                          // of a matrix instruction
  u8 guesses;                         // about its source; they belong to whoever studies the program
  u32 flags;                          // enum insn_flag bits
  u64 classes;                        // see classes.h
  struct memory_use memory;
  u8 wait[COUNTER_COUNT]; // how many operations may stay outstanding, or NO_WAIT
  u32 word;               // the first of the encoding
  u64 address, target;    // ELF addresses
  const struct op *op;
  const struct insn *second; // the other half of a VOPD pair, which this one's `run` carries out too
  insn_fn *wrapped;          // the operation's own handler, where `run` adds a VOPD half or M0 indexing to it
  gang_fn *wrapped_gang;     // likewise for `run_gang`
  u8 relative_fields;        // with INSN_RELATIVE: a bit per enum field that M0 moves
  const char *mnemonic;      // without _e32, _e64, _dpp or _sdwa
  const char *text;
  const char *problem; // why it is illegal or unsupported
  const struct program *program;
  const struct block *block;

  // The first operand that lies past the kernel's declared registers, as written; count is 0 if there is none.
  struct operand overflow;
};
