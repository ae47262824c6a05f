// A sparse matrix's gather from a table that nothing writes.
#include "mix.h"

KERNEL gather(GLOBAL int *x, unsigned n, GLOBAL int *y) {
  unsigned row = GROUP * 256 + TID;
  int sum = 0;
  for (int j = 0; j < 16; j++) sum += x[mix(row * 16 + j) % n];
  y[row] = sum;
}
