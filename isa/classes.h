// The classes of an operation. Decoding works them out from the mnemonic, so that nothing else looks at its letters.
#pragma once

#include "isa/insn.h"

// What it computes.
#define CLASS_MOVE (1ULL << 0)          // copies its one source, v_readfirstlane included
#define CLASS_PAIR_MOVE (1ULL << 57)    // v_pk_mov_b32: a word of each source, as op_sel chooses
#define CLASS_MOVES_BITS (1ULL << 1)    // selects, masks, shifts or packs: how compilers take a structure apart
#define CLASS_COMPARE (1ULL << 2)       // two values, scalar or vector
#define CLASS_FLOAT_COMPARE (1ULL << 3) // also has CLASS_COMPARE
#define CLASS_BIT_TEST (1ULL << 4)      // s_bitcmp
#define CLASS_SELECT (1ULL << 5)        // s_cselect, v_cndmask
#define CLASS_INTEGER_ADD (1ULL << 6)
#define CLASS_TAKES_CARRY (1ULL << 7)  // a vector addition or subtraction
#define CLASS_SHIFT_LEFT (1ULL << 8)   // v_lshlrev
#define CLASS_SHIFT_RIGHT (1ULL << 56) // s_lshr_b32, v_lshrrev_b32
#define CLASS_SHIFT_ADD (1ULL << 9)    // v_lshl_add
#define CLASS_LOGIC (1ULL << 10)       // and, or, xor and their negations
#define CLASS_AND (1ULL << 11)
#define CLASS_OR (1ULL << 12)
#define CLASS_SAVES_EXEC (1ULL << 13)
#define CLASS_OPENS_IF (1ULL << 63)    // where it writes EXEC, it begins the arms of a divergent branch
#define CLASS_ACCUMULATES (1ULL << 14) // adds to its destination
#define CLASS_SWAPS_REGISTERS (1ULL << 15)
#define CLASS_DOT (1ULL << 16)
#define CLASS_XDL (1ULL << 17)   // a matrix instruction on types narrower than f32
#define CLASS_DGEMM (1ULL << 18) // a matrix instruction on f64
#define CLASS_FMA_F64 (1ULL << 19)
#define CLASS_DIV_FMAS (1ULL << 20)
#define CLASS_CMPX (1ULL << 21)           // a compare that writes EXEC
#define CLASS_SHIFTED_RESULT (1ULL << 22) // GFX9: SDWA or op_sel puts its result in a part of a register
#define CLASS_MIN_MAX (1ULL << 23)
#define CLASS_FLOAT_ARITHMETIC (1ULL << 30) // its result is a float
#define CLASS_DOUBLE (1ULL << 31)           // runs in the f64 pipe

// Lanes.
#define CLASS_CROSSES_LANES (1ULL << 24) // a lane's result may come from another lane's operands
#define CLASS_READ_LANE (1ULL << 25)
#define CLASS_READ_FIRST_LANE (1ULL << 26)
#define CLASS_WRITE_LANE (1ULL << 27)
#define CLASS_PERMLANE (1ULL << 28)
#define CLASS_LANE_NUMBER (1ULL << 29) // v_mbcnt

// Memory.
#define CLASS_EXCHANGE (1ULL << 32)    // an atomic whose new value does not depend on the old
#define CLASS_ATOMIC_ADD (1ULL << 33)  // or subtraction
#define CLASS_PCIE_ATOMIC (1ULL << 38) // an integer addition, an exchange or a compare-and-swap
#define CLASS_COMMUTES (1ULL << 39)    // an atomic that gives one result in any order with its like
#define CLASS_SCRATCH (1ULL << 34)
#define CLASS_BUFFER (1ULL << 35) // a vector access through a buffer descriptor
#define CLASS_TENSOR (1ULL << 36)
#define CLASS_BY_LANE_NUMBER (1ULL << 37) // addtid

// Control and state.
#define CLASS_GET_PC (1ULL << 40)
#define CLASS_SLEEP (1ULL << 41)
#define CLASS_SCALAR_NOP (1ULL << 42)
#define CLASS_VECTOR_NOP (1ULL << 43)
#define CLASS_ALU_WAIT (1ULL << 44) // s_wait_alu, s_waitcnt_depctr
#define CLASS_ALU_DELAY (1ULL << 45)
#define CLASS_CLAUSE (1ULL << 46)
#define CLASS_BARRIER_WAIT (1ULL << 47) // the second half of a split barrier
#define CLASS_MESSAGE (1ULL << 48)
#define CLASS_DEALLOCATION (1ULL << 49) // the message that gives up the VGPRs
#define CLASS_SETREG (1ULL << 50)
#define CLASS_GETREG (1ULL << 51)
#define CLASS_SET_VGPR_MSB (1ULL << 52)
#define CLASS_SET_VSKIP (1ULL << 53)
#define CLASS_SCALAR_RELATIVE_MOVE (1ULL << 54)
#define CLASS_SET_PRIORITY (1ULL << 55)

// Whether the instruction is in any of these classes. Each half of a VOPD pair has its own.
static inline bool insn_is(const struct insn *insn, u64 classes) { return insn->classes & classes; }

// For decoding: sets `classes` and `passes` of a prepared instruction.
void classify_insn(struct insn *insn, const struct target *target);
