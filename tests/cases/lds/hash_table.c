// Open addressing in LDS by compare-and-swap. The faulty form has no barrier after clearing the table.
// run: --grid 1 --block 128 --arg 1xi32 --max-instructions 2000000
// good: clean
// output: 0 sum(range(1, 129))
// bug: diagnosed|hang|timeout race/no-sync
#include "gpu.h"

KERNEL hash_table(GLOBAL int *out) {
  SHARED int table[256];
  table[TID] = table[TID + 128] = 0;
  sync_unless_bug();
  unsigned at = TID * 6 & 255;
  for (int empty = 0; !swap_if(&table[at], &empty, TID + 1, RELAXED, WORKGROUP); empty = 0) at = (at + 1) & 255;
  sync();
  fetch_add(out, table[TID] + table[TID + 128], RELAXED, DEVICE);
}
