// One load replaces its own offset. Its last lane is half in range, on a word that the wave has just added to.
// targets: gfx90a gfx942 gfx950
// run: --grid 1 --block 64 --arg 64xu32 --arg 127xu32=iota
// good: clean
// output: 0 2 * i + 5 * (i == 63)
#include "gpu.h"

KERNEL k(GLOBAL unsigned *out, GLOBAL unsigned *words) {
  typedef unsigned descriptor __attribute__((ext_vector_type(4)));
  descriptor buffer = {(unsigned long)words, (unsigned long)words >> 32, 127 * 4, 0x20000};
  if (TID == 63) fetch_add(&words[126], 5, RELAXED, DEVICE);
  unsigned first;
  __asm__ volatile("v_mov_b32 v10, %1\n"
                   "buffer_load_dwordx2 v[10:11], v10, %2, 0 offen\n"
                   "s_waitcnt vmcnt(0)\n"
                   "v_mov_b32 %0, v10"
                   : "=v"(first)
                   : "v"(TID * 8), "s"(buffer)
                   : "v10", "v11", "memory");
  out[TID] = first;
}
