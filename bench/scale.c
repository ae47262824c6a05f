// Kernels whose cost must grow no faster than their grid.
#include "corpus.h"

// Each workgroup waits for the one before it, and passes its row on.
WORKLOAD chain(GLOBAL int *rows, GLOBAL int *ready) {
  if (GROUP && TID == 0) await_flag(&ready[GROUP - 1]);
  sync();
  rows[GROUP * BLOCK + TID] = GROUP ? rows[(GROUP - 1) * BLOCK + TID] + 1 : 1;
  sync();
  if (TID == 0) raise_flag(&ready[GROUP], 1);
}

KERNEL number(GLOBAL unsigned *out) {
  if (TID == 0) out[GROUP] = GROUP;
}
