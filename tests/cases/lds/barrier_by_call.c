// A loop whose barriers are calls, as in unoptimised HIP, is no poll. The faulty form clears the flag while others read it.
// run: --grid 1 --block 128 --arg 128xi32=iota --max-instructions 2000000
// good: clean
// output: 0 0
// bug: diagnosed|hang|timeout race/no-sync
#include "gpu.h"

static __attribute__((noinline)) void meet(void) { sync(); }

KERNEL barrier_by_call(GLOBAL int *out) {
  SHARED int changed;
  int x = out[TID] % 5;
  for (;;) {
    if (TID == 0) changed = 0;
    meet();
    if (x) x--, fetch_add(&changed, 1, RELAXED, WORKGROUP);
    meet();
    if (!changed) break;
    if (!BUG) meet();
  }
  out[TID] = x;
}
