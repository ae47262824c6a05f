// A 3-D block with a partial last wave turns a tile around.
// run: --grid 2 --block 7,5,3 --arg 210xi32
// good: clean
// output: 0 104 - i % 105
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL transpose3d(GLOBAL int *out) {
  SHARED short tile[3][5][7];
  int z = __builtin_amdgcn_workitem_id_z(), me = (z * 5 + TID_Y) * 7 + TID;
  tile[z][TID_Y][TID] = me;
  sync_unless_bug();
  out[GROUP * 105 + me] = tile[2 - z][4 - TID_Y][6 - TID];
}
