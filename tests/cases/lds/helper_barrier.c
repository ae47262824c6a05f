// A reduction in a function that is called twice, through flat pointers. The faulty form lacks its last barrier.
// run: --grid 2 --block 128 --arg 256xi32
// good: clean
// output: 0 128 + 8128
// bug: diagnosed race/no-sync
#include "gpu.h"

static __attribute__((noinline)) int block_sum(int *s, int x) {
  s[TID] = x;
  sync();
  for (int d = 64; d; d /= 2) {
    if (TID < d) s[TID] += s[TID + d];
    sync();
  }
  int sum = s[0];
  sync_unless_bug();
  return sum;
}
KERNEL helper_barrier(GLOBAL int *out) {
  SHARED int s[128];
  int a = block_sum((int *)s, 1);
  out[GROUP * 128 + TID] = a + block_sum((int *)s, TID);
}
