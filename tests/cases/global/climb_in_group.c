// Each workgroup sums its own tree with counters of workgroup scope, which need no invalidation.
// The faulty form lets the first child to arrive compute the node.
// run: --grid 40 --block 256 --arg 20480xi32 --arg 10240xi32
// good: clean
// output: 0 256 >> (i % 512).bit_length() - 1 if i % 512 else 0
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL climb_in_group(GLOBAL int *sums, GLOBAL int *visits) {
  sums += GROUP * 512, visits += GROUP * 256;
  int at = 256 + TID;
  sums[at] = 1;
  while ((at /= 2) && fetch_add(&visits[at], 1, ACQ_REL, WORKGROUP) == !BUG) sums[at] = sums[2 * at] + sums[2 * at + 1];
}
