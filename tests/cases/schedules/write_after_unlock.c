// All read a setting under a lock, and workgroup 0 changes it: in the faulty form, after letting go.
// run: --grid 2 --block 1 --arg 2xi32 --arg 1xi32=5 --arg 1xi32
// good: clean
// bug: diagnosed race
#include "gpu.h"

KERNEL write_after_unlock(GLOBAL int *seen, GLOBAL int *setting, GLOBAL int *lock) {
  while (exchange(lock, 1, ACQUIRE, DEVICE)) {
  }
  seen[GROUP] = *setting;
  if (!BUG && GROUP == 0) *setting = 9;
  release_fence();
  exchange(lock, 0, RELAXED, DEVICE);
  keep_order();
  if (BUG && GROUP == 0) *setting = 9;
}
