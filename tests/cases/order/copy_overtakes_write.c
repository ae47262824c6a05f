// A wave's store to LDS is still in flight when it starts a copy onto those bytes. (llvm-project 207473, 208280)
// targets: gfx942 gfx950 gfx1250
// run: --grid 1 --block 32 --arg 32xi32 --arg 32xi32=iota
// good: clean
// output: 0 i
// bug: diagnosed race/in-flight
// bug-edit: s_wait.* ; needed =>
#include "gpu.h"

KERNEL copy_overtakes_write(GLOBAL int *out, GLOBAL int *in) {
  SHARED int tile[32];
#ifdef __gfx1250__
  __asm__ volatile("ds_store_b32 %0, %2\n\ts_wait_dscnt 0 ; needed\n\t"
                   "global_load_async_to_lds_b32 %0, %1, off\n\ts_wait_asynccnt 0\n\ts_wait_dscnt 0"
#else
  __asm__ volatile("ds_write_b32 %0, %2\n\ts_waitcnt lgkmcnt(0) ; needed\n\ts_mov_b32 m0, 0\n\ts_nop 0\n\t"
                   "global_load_lds_dword %1, off\n\ts_waitcnt vmcnt(0) lgkmcnt(0)"
#endif
                   :
                   : "v"(&tile[TID]), "v"(in + TID), "v"(-1)
                   : "memory");
  out[TID] = tile[TID];
}
