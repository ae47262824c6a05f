// A matrix instruction's operands once they are unpacked; see matrix.h.
#pragma once

#include "isa/ops/matrix.h"

struct workspace {
  _Alignas(64) f32 a[MAX_MATRIX_INPUT], b[MAX_MATRIX_INPUT];
  f32 c[MAX_MATRIX_RESULT], d[MAX_MATRIX_RESULT];
  u32 index[MAX_MATRIX_INPUT / 2]; // for each element of sparse A, where its line of B starts
};

static inline u32v *vector_at(const void *words, size_t offset) { return (u32v *)((u32 *)words + offset); }

// A strip is the part of a wide tile that one vector spans. A pair of them is one tile or two, by the vector's width.
#define EACH_STRIP_PAIR(first, plan)                                                                                   \
  for (const struct matrix_tile *first = (plan)->tiles; first < (plan)->tiles + (plan)->tile_count;                    \
       first += 2 * VECTOR_LANES / WIDE_TILE)
#define EACH_STRIP_ROW(strip, row)                                                                                     \
  UNROLLED for (u32 row = 0; row < TILE_ROWS; row++) UNROLLED for (u32 strip = 0; strip < 2; strip++)
ALWAYS_INLINE size_t strip_a(const struct matrix_tile *first, u32 strip, u32 row) {
  return first[strip * VECTOR_LANES / WIDE_TILE].a[row];
}
ALWAYS_INLINE size_t strip_b(const struct matrix_tile *first, u32 strip) {
  return (size_t)first[strip * VECTOR_LANES / WIDE_TILE].b + strip * VECTOR_LANES % WIDE_TILE;
}
ALWAYS_INLINE size_t strip_d(const struct matrix_tile *first, u32 strip, u32 row) {
  return (size_t)first[strip * VECTOR_LANES / WIDE_TILE].d[row] + strip * VECTOR_LANES % WIDE_TILE;
}

// From a line of A, the word for one row of each narrow tile that a vector spans.
ALWAYS_INLINE u32v narrow_factors(const void *line, const struct matrix_tile *first, u32 row) {
  u32v factors = {0};
  UNROLLED for (u32 i = 0; i < VECTOR_LANES / NARROW_TILE; i++) {
    factors = choose_by_bits(~0ULL << NARROW_TILE * i, splat_u32(((const u32 *)line)[first[i].a[row]]), factors);
  }
  return factors;
}

enum { MOST_FACTORS = 64 * 32 }; // in A or B, on a chip whose sums are known

// matrix_chip.c. `c` and `d` are the same or do not overlap.
void multiply_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d,
                      bool saturates);
// matrix_ordinary.c. Returns false, and does nothing, if some value is too large or too small for it.
bool multiply_ordinary_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d);
