// One load replaces its own address. Its lanes read a constant, an input, and words that they have just added to.
// run: --grid 6 --block 64 --arg 384xu64 --arg 384xu64=iota --arg 384xu64=1000
// good: clean
// output: 0 (7, i, 1001)[i % 64 % 3]
#include "gpu.h"

static const unsigned long seven = 7;

KERNEL k(GLOBAL unsigned long *out, const GLOBAL unsigned long *in, GLOBAL unsigned long *counts) {
  unsigned i = GROUP * 64 + TID;
  fetch_add(&counts[i], 1, RELAXED, DEVICE);
  unsigned long word = TID % 3 == 0 ? (unsigned long)&seven : (unsigned long)(TID % 3 == 1 ? &in[i] : &counts[i]);
#ifdef __GFX12__
  __asm__ volatile("global_load_b64 %0, %0, off\ns_wait_loadcnt 0" : "+v"(word)::"memory");
#else
  __asm__ volatile("global_load_dwordx2 %0, %0, off\ns_waitcnt vmcnt(0)" : "+v"(word)::"memory");
#endif
  out[i] = word;
}
