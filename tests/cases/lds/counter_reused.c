// Lanes draw work from an LDS counter, which is reset for each tile. The faulty form has no barrier after the reset.
// cflags: -O0
// run: --grid 1 --block 128 --arg 900xi32 --arg i32=3
// good: clean
// output: 0 i
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL counter_reused(GLOBAL int *out, int tiles) {
  SHARED int next;
  if (TID == 0) next = 0;
  sync();
  for (int t = 0; t < tiles; t++) {
    for (int at; (at = fetch_add(&next, 1, RELAXED, WORKGROUP)) < 300;) out[t * 300 + at] = t * 300 + at;
    sync();
    if (TID == 0) next = 0;
    sync_unless_bug();
  }
}
