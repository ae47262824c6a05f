// A matrix instruction's operands once they are unpacked; see matrix.h.
#pragma once

#include "isa/ops/matrix.h"

struct workspace {
  _Alignas(64) f32 a[MAX_MATRIX_INPUT], b[MAX_MATRIX_INPUT];
  f32 c[MAX_MATRIX_RESULT], d[MAX_MATRIX_RESULT];
  u32 index[MAX_MATRIX_INPUT / 2]; // for each element of sparse A, where its line of B starts
};

static inline u32x8 *chunk_at(const void *words, size_t offset) { return (u32x8 *)((u32 *)words + offset); }

enum { MOST_FACTORS = 64 * 32 }; // in A or B, on a chip whose sums are known

// matrix_chip.c. `c` and `d` are the same or do not overlap.
void multiply_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d,
                      bool saturates);
// matrix_ordinary.c. Returns false, and does nothing, if some value is too large or too small for it.
bool multiply_ordinary_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d);
