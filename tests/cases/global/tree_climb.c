// The second child to arrive at a node computes it, as in a BVH refit. The faulty form does not acquire.
// run: --grid 4 --block 64 --arg 512xi32 --arg 256xi32 --arg i32=256
// good: clean
// output: 0 256 >> i.bit_length() - 1 if i else 0
// bug: diagnosed race/not-invalidated
#include "gpu.h"

KERNEL tree_climb(GLOBAL int *sums, GLOBAL int *visits, int leaves) {
  int at = leaves + GROUP * 64 + TID;
  sums[at] = 1;
  while (at /= 2) {
    release_fence();
    if (!fetch_add(&visits[at], 1, RELAXED, DEVICE)) return;
    keep_order();
    if (!BUG) acquire_fence();
    sums[at] = sums[2 * at] + sums[2 * at + 1];
  }
}
