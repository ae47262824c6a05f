// Two asynchronous loads of one wave may reach LDS in either order. (CDNA5 manual, 10.8)
// targets: gfx1250
// run: --grid 1 --block 32 --arg 32xi32 --arg 64xi32=iota
// good: clean
// output: 0 32 + i
// bug: diagnosed race/in-flight
// bug-edit: s_wait.* ; needed =>
#include "gpu.h"

KERNEL two_async_loads(GLOBAL int *out, GLOBAL int *in) {
  SHARED int tile[32];
  __asm__ volatile("global_load_async_to_lds_b32 %0, %1, off\n\ts_wait_asynccnt 0 ; needed\n\t"
                   "global_load_async_to_lds_b32 %0, %2, off\n\ts_wait_asynccnt 0"
                   :
                   : "v"(&tile[TID]), "v"(in + TID), "v"(in + 32 + TID)
                   : "memory");
  out[TID] = tile[TID];
}
