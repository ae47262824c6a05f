// A one-slot channel. The faulty producer reuses the slot without waiting for the acknowledgement.
// run: --grid 2 --block 32 --arg 32xi32 --arg 32xi32 --arg 2xi32
// good: clean
// output: 0 6
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL slot_overwritten(GLOBAL int *out, GLOBAL int *slot, GLOBAL int *flags) {
  int sum = 0;
  for (int k = 0; k < 4; k++)
    if (GROUP == 0) {
      while (!BUG && load(&flags[1], ACQUIRE, DEVICE) < k) {
      }
      slot[TID] = k;
      release_fence();
      store(&flags[0], k + 1, RELAXED, DEVICE);
    } else {
      while (load(&flags[0], ACQUIRE, DEVICE) <= k) {
      }
      sum += slot[TID];
      release_fence();
      store(&flags[1], k + 1, RELAXED, DEVICE);
    }
  if (GROUP) out[TID] = sum;
}
