// Every lane takes the lock in the faulty form, and the winner waits for the losers to leave the loop.
// run: --grid 2 --block 64 --arg 1xi32 --arg 1xi32
// good: clean
// output: 0 2
// bug: hang hang/spin
#include "gpu.h"

KERNEL own_lane(GLOBAL int *total, GLOBAL int *held) {
  if (!BUG && TID) return;
  for (int free = 0; !swap_if(held, &free, 1, ACQUIRE, DEVICE); free = 0) {
  }
  __builtin_amdgcn_wave_barrier();
  ++*total;
  release_fence();
  store(held, 0, RELAXED, DEVICE);
}
