// As uniform_branch_as_select.c, but an arm takes a value from a lane, as the scalar tanh of RDNA4 does.
// targets: gfx942 gfx1100 gfx1201
// run: --grid 1 --block 128 --arg 1xi32=3 --arg 128xi32
// good: clean
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL arm_reads_a_lane(GLOBAL int *x, GLOBAL int *out) {
  int own = __builtin_amdgcn_readfirstlane(x[TID / 128]), result;
  if (own & 1) {
    __asm__ volatile("v_mov_b32 %0, 7\n\ts_nop 1" : "=v"(result));
    result = __builtin_amdgcn_readfirstlane(result) + 1;
  } else {
    __asm__ volatile("v_bfrev_b32 %0, 9" : "=v"(result));
  }
  __asm__ volatile("" : "+v"(result));
  if (TID == 0) x[0] = result + 100;
  if (BUG) out[TID] = result;
}
