// The faulty form has no barrier between clearing an LDS flag and polling it.
// run: --grid 2 --block 128 --arg 64xi32
// good: clean
// output: 0 i % 32
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL flag_not_cleared(GLOBAL int *out) {
  SHARED int ready, data[32];
  if (TID == 0) ready = 0;
  sync_unless_bug();
  if (TID < 32) {
    data[TID] = TID;
    store(&ready, 1, RELEASE, WORKGROUP);
  } else if (TID >= 96) {
    while (load(&ready, ACQUIRE, WORKGROUP) != 1) {
    }
    out[GROUP * 32 + TID - 96] = data[TID - 96];
  }
}
