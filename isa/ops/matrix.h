// A matrix instruction as a plan: where each element lies in the registers. matrix.c makes the plan while decoding,
// and matrix_core.c carries it out, knowing nothing of shapes, layouts or targets.
//
// A and B are first unpacked to f32, as a line of `width` values for each k. D is then computed in tiles of four rows.
// In every layout a row of D lies in consecutive lanes of one register, so tiles work on the registers themselves.
#pragma once

#include "isa/ops/item.h"

enum {
  TILE_ROWS = 4,
  NARROW_TILE = 4, // columns, like the next
  WIDE_TILE = 16,
  MAX_MATRIX_K = 128,
  MAX_MATRIX_INPUT = 128 * 32, // values in A or B
  MAX_MATRIX_RESULT = 32 * 64, // values in D
  MAX_MATRIX_TILES = 32,
  MAX_SCALE_BLOCKS = 8,
};

enum { MATRIX_D, MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_SCALE_A, MATRIX_SCALE_B }; // operands; C may be sparse indices

// Within an operand. Words count register * lanes + lane.
struct place {
  u16 word, bit;
};

struct matrix_input {
  const struct item_type *type;
  u8 depth, width;
  u32 negation;                    // sign bits to flip in each word
  struct place line[MAX_MATRIX_K]; // where the line of each k starts
  u16 columns_at[4];               // how far from there each WIDE_TILE values of the line are
};

struct matrix_scale {
  const struct item_type *type;
  struct place block[MAX_SCALE_BLOCKS];
};

struct matrix_tile {
  u8 a[TILE_ROWS], b; // positions in the lines of A and B
  u16 d[TILE_ROWS];   // item * lanes + lane
};

struct matrix_plan {
  struct matrix_input a, b;
  struct place index[MAX_MATRIX_K / 2]; // of sparse A: two bits for each of its elements
  bool is_sparse;
  u8 b_permutation; // blgp
  u8 scale_blocks;  // 0 if not scaled
  struct matrix_scale scale_a, scale_b;

  const struct item_type *c_type, *d_type;
  u8 items;              // elements of D in each lane
  bool is_unpacked;      // GFX11 gives a 16-bit element a register of its own
  u8 half_shift;         // and this says which half
  u32 c_kept, c_flipped; // abs and neg, as masks on an f32
  bool clamps;
  enum chip_sums sums; // SUMS_UNMEASURED for a chain of fused multiply-adds
  bool negates_nans;   // of such a chain
  bool obeys_overflow_mode, obeys_denormal_mode;
  bool flushes; // denormal inputs and results, whatever MODE says

  u8 tile_count, tile_columns; // the count is a multiple of 4
  bool has_tall_tiles;         // each four tiles have one place in B, and sixteen that follow each other in A
  struct matrix_tile tiles[MAX_MATRIX_TILES];
};

insn_fn matrix_run, matrix_run_f64;
