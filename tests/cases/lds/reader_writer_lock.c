// A reader-writer lock in LDS.
// run: --grid 1 --block 512 --arg 8xi32
// good: clean
// output: 0 0
// bug: diagnosed race
#include "gpu.h"

KERNEL reader_writer_lock(GLOBAL int *out) {
  SHARED int state, a, b;
  if (TID == 0) state = a = b = 0;
  sync();
  if (TID % 64) return;
  for (int k = 0; k < 4; k++)
    if (TID / 64 % 4 == 0) {
      for (int idle = 0; !swap_if(&state, &idle, -1, ACQUIRE, WORKGROUP); idle = 0) {
      }
      a++, b--;
      store(&state, 0, RELEASE, WORKGROUP);
    } else {
      for (;;) {
        int readers = load(&state, RELAXED, WORKGROUP);
        if (readers >= 0 && swap_if(&state, &readers, readers + 1, ACQUIRE, WORKGROUP)) break;
      }
      if (BUG) fetch_add(&state, -1, RELEASE, WORKGROUP);
      keep_order();
      out[TID / 64] += a + b;
      if (!BUG) fetch_add(&state, -1, RELEASE, WORKGROUP);
    }
}
