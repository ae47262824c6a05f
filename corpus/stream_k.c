// Stream-K: the steps of all the tiles of C = A B^T are dealt out evenly, `share` to a workgroup. One that has only
// the start or the middle of a tile publishes its partial sums, and the one with the end adds them to its own.
#include "matrix_tile.h"

WORKLOAD stream_k(GLOBAL float *c, GLOBAL const half *a, GLOBAL const half *b, GLOBAL float *partials,
                  GLOBAL int *ready, unsigned n, unsigned k, unsigned share) {
  unsigned steps = k / DEPTH, begin = GROUP * share, turn = 0;
  // Backwards, so that it publishes before it waits. It waits only for workgroups that started before it.
  ROLLED for (unsigned end = begin + share; end > begin;) {
    unsigned tile = (end - 1) / steps, start = tile * steps, first = begin > start ? begin : start;
    unsigned top = tile / (n / COLUMNS) * ROWS, left = tile % (n / COLUMNS) * COLUMNS;
    fragment sum[FRAGMENTS] = {};
    multiply_tile(sum, a + top * k, b + left * k, k, first - start, end - start, &turn);
    if (end < start + steps) {
      store_tile(partials + GROUP * ROWS * COLUMNS, COLUMNS, sum);
      sync();
      if (TID == 0) raise_flag(&ready[GROUP], 1);
    } else {
      ROLLED for (unsigned peer = start / share; peer < GROUP; peer++) {
        if (TID == 0) await_flag(&ready[peer]);
        sync();
        for (unsigned part = 0; part < FRAGMENTS; part++)
          for (unsigned item = 0; item < ITEMS; item++)
            sum[part][item] += partials[peer * ROWS * COLUMNS + place_of(part, item, COLUMNS)];
      }
      store_tile(c + top * n + left, n, sum);
    }
    end = first;
  }
}
