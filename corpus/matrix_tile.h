// A 64 x 32 tile of A B^T in f16 on the matrix cores, double-buffered in LDS so that a step needs one barrier.
#pragma once

#include "corpus.h"

enum { ROWS = 64, COLUMNS = 32, DEPTH = 32, PADDED = DEPTH + 8 };
enum { FRAGMENTS = ROWS / 16 * COLUMNS / 16 / WAVES, ITEMS = 16 * 16 / LANES }; // for each wave; in each of its lanes

// The instruction, how many values along k it takes, how many of them a lane holds, and the row of a lane's item.
#if defined(__gfx942__) || defined(__gfx90a__)
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
enum { STEP = 16, HELD = 4 };
#elif defined(__gfx950__)
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0)
enum { STEP = 32, HELD = 8 };
#elif defined(__GFX10__) // it has no matrix cores
enum { STEP = 2, HELD = 2 };
#elif defined(__GFX11__)
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define ROW_OF(item) (2 * (item) + LANE / 16)
enum { STEP = 16, HELD = 16 };
#elif defined(__gfx1250__)
#define MULTIPLY(a, b, c) __builtin_amdgcn_wmma_f32_16x16x32_f16(0, a, 0, b, 0, c, 0, 0)
enum { STEP = 32, HELD = 16 };
#else
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
enum { STEP = 16, HELD = 8 };
#endif
#ifndef ROW_OF
#define ROW_OF(item) (LANE / 16 * ITEMS + (item))
#endif

typedef _Float16 half;
typedef half half4 __attribute__((ext_vector_type(4)));
typedef half half8 __attribute__((ext_vector_type(8)));
typedef half input __attribute__((ext_vector_type(HELD), aligned(HELD < 8 ? 2 * HELD : 16)));
typedef float fragment __attribute__((ext_vector_type(ITEMS)));

INLINE unsigned top_of(unsigned part) { return (WAVE * FRAGMENTS + part) / 2 * 16; }
INLINE unsigned left_of(unsigned part) { return (WAVE * FRAGMENTS + part) % 2 * 16; }

// Where an item of a fragment lies in a tile of C, whose rows are `stride` apart.
INLINE unsigned place_of(unsigned part, unsigned item, unsigned stride) {
  return (top_of(part) + ROW_OF(item)) * stride + left_of(part) + LANE % 16;
}

// Adds steps `first` up to `end`. `turn` counts the workgroup's steps, and so says which buffer is free.
INLINE void multiply_tile(fragment *sum, GLOBAL const half *a, GLOBAL const half *b, unsigned k, unsigned first,
                          unsigned end, unsigned *turn) {
  SHARED half a_tiles[2][ROWS][PADDED] __attribute__((aligned(16)));
  SHARED half b_tiles[2][COLUMNS][PADDED] __attribute__((aligned(16)));
  ROLLED for (unsigned step = first; step < end; step++) {
    unsigned buffer = (*turn)++ % 2, at = step * DEPTH;
    *(LOCAL half8 *)&a_tiles[buffer][TID / 4][TID % 4 * 8] = *(GLOBAL const half8 *)&a[TID / 4 * k + at + TID % 4 * 8];
    *(LOCAL half4 *)&b_tiles[buffer][TID / 8][TID % 8 * 4] = *(GLOBAL const half4 *)&b[TID / 8 * k + at + TID % 8 * 4];
    sync();
    for (unsigned part = 0; part < FRAGMENTS; part++)
      for (unsigned from = 0; from < DEPTH; from += STEP) {
#ifndef MULTIPLY
        input column = *(LOCAL input *)&b_tiles[buffer][left_of(part) + LANE % 16][from];
        for (unsigned item = 0; item < ITEMS; item++)
          sum[part][item] = __builtin_amdgcn_fdot2(*(LOCAL input *)&a_tiles[buffer][top_of(part) + ROW_OF(item)][from],
                                                   column, sum[part][item], 0);
#else
        unsigned mine = from + LANE / 16 * HELD % STEP;
        sum[part] = MULTIPLY(*(LOCAL input *)&a_tiles[buffer][top_of(part) + LANE % 16][mine],
                             *(LOCAL input *)&b_tiles[buffer][left_of(part) + LANE % 16][mine], sum[part]);
#endif
      }
  }
#if defined(__gfx1250__)
  // Clang 22.1 can miss the shortest path from the last WMMA to the next write of its registers, and leave it no room.
  __asm__ volatile("v_nop\nv_nop\nv_nop\nv_nop" : "+v"(sum[0]));
#endif
}

INLINE void store_tile(GLOBAL float *c, unsigned stride, const fragment *sum) {
  for (unsigned part = 0; part < FRAGMENTS; part++)
    for (unsigned item = 0; item < ITEMS; item++) c[place_of(part, item, stride)] = sum[part][item];
}
