// C = A B^T on the matrix cores, a tile for each workgroup.
#include "matrix_tile.h"

WORKLOAD gemm_matrix(GLOBAL float *c, GLOBAL const half *a, GLOBAL const half *b, unsigned n, unsigned k) {
  unsigned top = GROUP / (n / COLUMNS) * ROWS, left = GROUP % (n / COLUMNS) * COLUMNS, turn = 0;
  fragment sum[FRAGMENTS] = {};
  multiply_tile(sum, a + top * k, b + left * k, k, 0, k / DEPTH, &turn);
  store_tile(c + top * n + left, n, sum);
}
