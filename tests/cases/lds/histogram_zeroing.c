// An LDS histogram. The faulty form has no barrier after the zeroing.
// run: --grid 4 --block 256 --arg 64xi32 --arg 1024xi32=iota
// good: clean
// output: 0 16
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL histogram_zeroing(GLOBAL int *out, GLOBAL int *in) {
  SHARED int bins[64];
  if (TID < 64) bins[TID] = 0;
  sync_unless_bug();
  fetch_add(&bins[in[GROUP * 256 + TID] & 63], 1, RELAXED, WORKGROUP);
  sync();
  if (TID < 64) fetch_add(&out[TID], bins[TID], RELAXED, DEVICE);
}
