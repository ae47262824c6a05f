// A volatile store clears a word that another workgroup exchanges. The mended form clears it with an atomic.
// run: --grid 2 --block 1 --arg 1xi32=7
// good: clean
// bug: clean|diagnosed warning race
// targets: gfx942 gfx950 gfx1100 gfx1201 gfx1250
#include "gpu.h"

KERNEL volatile_reset(GLOBAL int *word) {
  if (GROUP) __atomic_exchange_n(word, 1, __ATOMIC_RELAXED);
  else if (BUG) *(volatile GLOBAL int *)word = 0;
  else __atomic_store_n(word, 0, __ATOMIC_RELAXED);
}
