// A compare-and-swap lock in LDS, whose loop compares two variables when unoptimised. The faulty form unlocks too early.
// cflags: -O0
// run: --grid 2 --block 256 --arg 2xi32
// good: clean
// output: 0 12
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL swap_lock(GLOBAL int *out) {
  SHARED int held, total;
  if (TID == 0) held = total = 0;
  sync();
  if (TID % 64 == 0)
    for (int k = 0; k < 3; k++) {
      for (int free = 0; !swap_if(&held, &free, 1, ACQUIRE, WORKGROUP); free = 0) {
      }
      if (BUG) store(&held, 0, RELEASE, WORKGROUP);
      keep_order();
      total++;
      if (!BUG) store(&held, 0, RELEASE, WORKGROUP);
    }
  sync();
  if (TID == 0) out[GROUP] = total;
}
