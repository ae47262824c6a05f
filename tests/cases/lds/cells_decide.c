// Cells of a tile decide branches. The faulty form overwrites them without a barrier.
// run: --grid 1 --block 256 --arg 256xi32 --arg 256xi32=iota
// good: clean
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL cells_decide(GLOBAL int *out, GLOBAL int *in) {
  SHARED int cell[256];
  cell[TID] = in[TID] & 1;
  sync();
  if (cell[(TID + 65) & 255]) out[TID] = 5;
  sync_unless_bug();
  cell[TID] = 0;
  sync();
  out[TID] += cell[255 - TID];
}
