// A product in which each work-item keeps 17 x 16 sums across barriers. That is past 256 registers, so the compiler
// takes AGPRs on gfx942 and gfx950, the high banks on gfx1250, and scratch on the others.
// The output is out[i][j] = sum over steps of x[step][(t + 67 i) % 256] x[step][(t + 29 j + 1) % 256] for work-item
// t, folded over i with weights i + 1.
#include "corpus.h"

enum { HEIGHT = 17, WIDTH = 16 };

WORKLOAD register_pressure(GLOBAL float *out, GLOBAL const float *x, unsigned steps) {
  SHARED float row[BLOCK];
  float sum[HEIGHT][WIDTH] = {};
  ROLLED for (unsigned step = 0; step < steps; step++) {
    // Not at the loop's end, where clang 22.1 resets gfx1250's register banks one instruction too early.
    sync();
    row[TID] = x[step * BLOCK + TID];
    sync();
    UNROLLED for (unsigned i = 0; i < HEIGHT; i++) {
      UNROLLED for (unsigned j = 0; j < WIDTH; j++) {
        sum[i][j] += row[(TID + 67 * i) % BLOCK] * row[(TID + 29 * j + 1) % BLOCK];
      }
    }
  }
  UNROLLED for (unsigned j = 0; j < WIDTH; j++) {
    float folded = 0;
    UNROLLED for (unsigned i = 0; i < HEIGHT; i++) folded += sum[i][j] * (float)(i + 1);
    out[j * BLOCK + TID] = folded;
  }
}
