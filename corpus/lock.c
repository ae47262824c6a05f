// Workgroups take turns, under a spin lock, to add their row to the totals with plain loads and stores.
#include "corpus.h"

WORKLOAD lock(GLOBAL int *totals, GLOBAL const int *rows, GLOBAL int *held) {
  int mine = rows[GROUP * BLOCK + TID];
  if (TID == 0) {
    while (exchange(held, 1, RELAXED, DEVICE)) __builtin_amdgcn_s_sleep(1);
    __builtin_amdgcn_fence(ACQUIRE, "agent");
  }
  sync();
  totals[TID] += mine;
  sync();
  if (TID == 0) raise_flag(held, 0);
}
