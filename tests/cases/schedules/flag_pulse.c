// Workgroup 0 raises a flag, does its own work and clears the flag, with no word from the others that they saw it. (mori 494)
// targets: gfx942 gfx1201
// run: --grid 4 --block 64 --arg 256xi32 --arg 1xi32 --arg 4096xi32=1 --arg i32=64
// good: clean
// output: 0 64
// bug: hang hang/spin
// says: flag_pulse\.c:25\b
#include "gpu.h"

KERNEL flag_pulse(GLOBAL int *out, GLOBAL int *flag, GLOBAL const int *in, int rows) {
  if (TID == 0 && GROUP == 0) store(flag, 1, RELAXED, DEVICE);
  if (TID == 0 && GROUP != 0) {
    while (!load(flag, RELAXED, DEVICE)) {
    }
    if (!BUG) fetch_add(flag, 1, RELAXED, DEVICE);
  }
  sync();
  int sum = 0;
  for (int r = 0; r < rows; r++) sum += in[r * 64 + TID];
  out[GROUP * 64 + TID] = sum;
  sync();
  if (TID == 0 && GROUP == 0) {
    while (!BUG && load(flag, RELAXED, DEVICE) < 4) {
    }
    store(flag, 0, RELAXED, DEVICE);
  }
}
