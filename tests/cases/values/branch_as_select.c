// Every wave loads the block and takes it through a branch that only computes, and the first alone stores. In the faulty
// form the second wave stores its copy too.
// targets: gfx942 gfx1100 gfx1201
// run: --grid 1 --block 128 --arg 32xi32=iota --arg 128xi32
// good: clean
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL branch_as_select(GLOBAL int *x, GLOBAL int *out) {
  int own = x[TID % 32], result = 1;
  if (own & 1) __asm__ volatile("v_mov_b32 %0, 7" : "=v"(result));
  __asm__ volatile("" : "+v"(result));
  if (TID < 32) x[TID] = result + 100;
  if (BUG) out[TID] = result;
}
