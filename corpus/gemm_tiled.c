// C = A B in f32, through tiles in LDS. A workgroup computes 32 x 32 of C, and each work-item 2 x 2.
#include "corpus.h"

enum { TILE = 32, DEPTH = 16 };

WORKLOAD gemm_tiled(GLOBAL float *c, GLOBAL const float *a, GLOBAL const float *b, unsigned n, unsigned k) {
  SHARED float a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE];
  unsigned top = GROUP / (n / TILE) * TILE, left = GROUP % (n / TILE) * TILE, x = TID % 16, y = TID / 16;
  float sum[2][2] = {};
  ROLLED for (unsigned first = 0; first < k; first += DEPTH) {
    for (unsigned half = 0; half < TILE; half += 16) {
      a_tile[x][y + half] = a[(top + y + half) * k + first + x];
      b_tile[y][x + half] = b[(first + y) * n + left + x + half];
    }
    sync();
    for (unsigned at = 0; at < DEPTH; at++)
      for (unsigned i = 0; i < 2; i++)
        for (unsigned j = 0; j < 2; j++) sum[i][j] += a_tile[at][2 * y + i] * b_tile[at][2 * x + j];
    sync();
  }
  for (unsigned i = 0; i < 2; i++)
    for (unsigned j = 0; j < 2; j++) c[(top + 2 * y + i) * n + left + 2 * x + j] = sum[i][j];
}
