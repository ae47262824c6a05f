// A wave polls a word of global memory and one of LDS in the same block of code, until another wave has set both.
// run: --grid 1 --block 128 --arg 2xu32
// good: clean
// bug: hang hang/spin
#include "gpu.h"

KERNEL k(GLOBAL unsigned *words) {
  SHARED unsigned flag;
  if (TID == 0) flag = 0;
  sync();
  if (TID == 0) {
    while (load(words, RELAXED, DEVICE) + load(&flag, RELAXED, WORKGROUP) < 2) {
    }
  } else if (TID == 64) {
    for (int i = 0; i < 20; i++) __asm__ volatile("" ::"v"(fetch_add(&words[1], 1, RELAXED, DEVICE)));
    store(words, 1, RELAXED, DEVICE);
    store(&flag, !BUG, RELAXED, WORKGROUP);
  }
}
