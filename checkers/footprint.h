// An instruction as the wait and hazard rules see it: what kind it is, and which registers it uses in which role.
#pragma once

#include "isa/op.h"

enum footprint_trait {
  IS_SALU = 1 << 0, // control instructions too
  IS_VALU = 1 << 1, // matrix instructions too
  IS_SMEM = 1 << 2,
  IS_VMEM = 1 << 3, // flat too
  IS_LDS = 1 << 4,
  IS_TRANS = 1 << 5,
  IS_DOT = 1 << 6,
  IS_DPP = 1 << 7,
  IS_MATRIX = 1 << 8,
  IS_XDL = 1 << 9,    // a matrix instruction on types narrower than f32
  IS_DGEMM = 1 << 10, // a matrix instruction on f64
  IS_FMA_F64 = 1 << 11,
  IS_DIV_FMAS = 1 << 12,
  IS_CARRY = 1 << 13, // adds or subtracts a carry
  IS_CMPX = 1 << 14,
  IS_PERMLANE = 1 << 15,
  IS_ONE_LANE = 1 << 16, // v_readlane, v_readfirstlane, v_writelane
  IS_SHIFTED = 1 << 17,  // its result lands in part of a register, chosen by SDWA or op_sel
  IS_OFFSET_BY_SGPR = 1 << 18,
  IS_BUFFER = 1 << 19,
  IS_EARLY_M0 = 1 << 20, // reads M0 as it issues
  IS_SETREG = 1 << 21,
  IS_GETREG = 1 << 22,
  IS_SET_MSB = 1 << 23,
  IS_NOP = 1 << 24,      // s_nop
  IS_ALU_WAIT = 1 << 25, // s_wait_alu, s_waitcnt_depctr
  IS_MESSAGE = 1 << 26,
  IS_DEALLOCATION = 1 << 27, // the message that gives up the VGPRs
  IS_SET_VSKIP = 1 << 28,
  IS_BUFFER_COPY = 1 << 29, // a buffer load into LDS
};

enum role {
  READS_VGPR = 1 << 0,
  WRITES_VGPR = 1 << 1,
  KEEPS_VGPR = 1 << 2, // it writes some lanes or bits, and needs the others
  READS_SGPR = 1 << 3, // as a value; see READS_MASK
  WRITES_SGPR = 1 << 4,
  READS_MASK = 1 << 5,       // a VALU instruction's carry or choice, a bit per lane
  OBEYS_EXEC = 1 << 6,       // as every vector instruction does
  READS_LANE = 1 << 7,       // the number of a lane
  READS_ZERO = 1 << 8,       // VCCZ or EXECZ, as data
  READS_FACTOR = 1 << 9,     // matrix A or B, or the indices of a sparse one
  READS_SUM = 1 << 10,       // matrix C, or what a dot product adds to
  READS_WIDE_DATA = 1 << 11, // more than 64 bits on their way to memory
  READS_HWREG = 1 << 12,
  WRITES_HWREG = 1 << 13,
  READS_SCRATCH_BASE = 1 << 14,
  READS_M0 = 1 << 15, // without naming it

  READS_SCALAR = READS_SGPR | READS_MASK,
  READS = READS_VGPR | READS_SCALAR | READS_ZERO | READS_M0,
  WRITES = WRITES_VGPR | WRITES_SGPR,
};

// All registers have one numbering: the indices of wave->sgpr, then these.
enum { FIRST_HWREG = 192, FIRST_VGPR = 256 };

// Counted in 16-bit halves.
struct use {
  u16 first, end;
  u16 roles;
};

struct footprint {
  const struct insn *insn;
  const struct use *uses, *uses_end;
  u32 traits;
  u16 roles; // of all its uses
  u8 passes; // of a matrix instruction
  u64 opens; // a bit for each hazard rule that it is a producer in
};

#define EACH_USE(item, footprint, wanted)                                                                              \
  for (const struct use *item = (footprint)->uses; item != (footprint)->uses_end; item++)                              \
    if (item->roles & (wanted))

void footprint_of(const struct insn *insn, struct arena *arena, struct footprint *footprint);

static inline bool uses_overlap(const struct use *a, const struct use *b) {
  return a->first < b->end && b->first < a->end;
}

// The first halves that both use in these roles; `end` is 0 if there are none.
struct use shared_use(const struct footprint *a, u32 a_roles, const struct footprint *b, u32 b_roles);

// As that instruction spells it: "v[4:7]", "a3", "vcc", "v1.h".
const char *use_name(struct arena *arena, const struct insn *insn, struct use use);
