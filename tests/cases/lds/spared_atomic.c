// Branch and bound: relaxed loads of a bound that others lower.
// run: --grid 1 --block 256 --arg 1xi32
// good: clean
// output: 0 1
#include "gpu.h"

KERNEL spared_atomic(GLOBAL int *out) {
  SHARED int best;
  if (TID == 0) best = 1000;
  sync();
  int mine = 256 - TID;
  if (mine < load(&best, RELAXED, WORKGROUP)) __scoped_atomic_fetch_min(&best, mine, RELAXED, WORKGROUP);
  sync();
  if (TID == 0) *out = best;
}
