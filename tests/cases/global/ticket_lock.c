// A ticket lock that one lane takes for its workgroup. The faulty form has no barrier before it unlocks.
// run: --grid 12 --block 128 --arg 128xi32 --arg 2xi32
// good: clean
// output: 0 12
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL ticket_lock(GLOBAL int *totals, GLOBAL int *lock) {
  int ticket = 0;
  if (TID == 0) {
    ticket = fetch_add(&lock[0], 1, RELAXED, DEVICE);
    while (load(&lock[1], ACQUIRE, DEVICE) != ticket) __builtin_amdgcn_s_sleep(2);
  }
  sync();
  totals[TID]++;
  sync_unless_bug();
  if (TID == 0) {
    release_fence();
    store(&lock[1], ticket + 1, RELAXED, DEVICE);
  }
}
