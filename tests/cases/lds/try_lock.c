// A lock that is tried once.
// run: --grid 1 --block 512 --arg 1xi32
// good: clean
// output: 0 8
#include "gpu.h"

KERNEL try_lock(GLOBAL int *out) {
  SHARED int held, total;
  if (TID == 0) held = total = 0;
  sync();
  if (TID % 64 == 0) {
    if (!exchange(&held, 1, ACQUIRE, WORKGROUP)) total++, store(&held, 0, RELEASE, WORKGROUP);
    else fetch_add(out, 1, RELAXED, DEVICE);
  }
  sync();
  if (TID == 0) fetch_add(out, total, RELAXED, DEVICE);
}
