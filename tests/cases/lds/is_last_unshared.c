// The faulty form has no barrier between one lane's verdict and the others' branch on it.
// run: --grid 4 --block 128 --arg 128xi32 --arg 512xi32 --arg 1xi32
// good: clean
// output: 0 6
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL is_last_unshared(GLOBAL int *out, GLOBAL int *parts, GLOBAL int *count) {
  SHARED _Bool is_last;
  parts[GROUP * 128 + TID] = GROUP;
  release_fence();
  sync();
  if (TID == 0) is_last = fetch_add(count, 1, ACQUIRE, DEVICE) == 3;
  sync_unless_bug();
  if (is_last) out[TID] = parts[TID] + parts[128 + TID] + parts[256 + TID] + parts[384 + TID];
}
