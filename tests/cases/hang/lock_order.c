// Two locks. The faulty form takes them in opposite orders, once both workgroups hold their first.
// run: --grid 2 --block 64 --arg 1xi32 --arg 2xi32 --arg 1xi32
// good: clean
// output: 0 2
// bug: hang hang/spin
#include "gpu.h"

KERNEL lock_order(GLOBAL int *total, GLOBAL int *locks, GLOBAL int *holding) {
  if (TID) return;
  int first = BUG ? GROUP : 0;
  while (exchange(&locks[first], 1, ACQUIRE, DEVICE)) {
  }
  fetch_add(holding, 1, RELAXED, DEVICE);
  while (BUG && load(holding, RELAXED, DEVICE) < 2) {
  }
  while (exchange(&locks[!first], 1, ACQUIRE, DEVICE)) __builtin_amdgcn_s_sleep(1);
  ++*total;
  release_fence();
  store(&locks[0], 0, RELAXED, DEVICE), store(&locks[1], 0, RELAXED, DEVICE);
}
