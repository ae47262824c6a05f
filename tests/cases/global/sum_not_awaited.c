// Workgroups add to a sum, and the last to count itself reads it. The faulty form has no fence between the two atomics.
// run: --grid 6 --block 1 --arg 1xi32 --arg 1xi32 --arg 1xi32
// good: clean
// output: 0 15
// bug: diagnosed race/in-flight
#include "gpu.h"

KERNEL sum_not_awaited(GLOBAL int *out, GLOBAL int *sum, GLOBAL int *count) {
  fetch_add(sum, GROUP, RELAXED, DEVICE);
  keep_order();
  if (!BUG) release_fence();
  if (fetch_add(count, 1, ACQUIRE, DEVICE) == 5) *out = *sum;
}
