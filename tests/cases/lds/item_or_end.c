// A consumer waits for an item or for the end.
// run: --grid 1 --block 128 --arg 1xi32 --arg i32=9
// good: clean
// output: 0 36
#include "gpu.h"

KERNEL item_or_end(GLOBAL int *out, int n) {
  SHARED int head, done, items[16];
  if (TID == 0) head = done = 0;
  sync();
  if (TID == 0) {
    for (int k = 0; k < n; k++) items[k] = k, store(&head, k + 1, RELEASE, WORKGROUP);
    store(&done, 1, RELEASE, WORKGROUP);
  }
  if (TID == 64) {
    int at = 0, sum = 0;
    for (;;) {
      int over = load(&done, ACQUIRE, WORKGROUP);
      if (at < load(&head, ACQUIRE, WORKGROUP)) sum += items[at++];
      else if (over) break;
    }
    *out = sum;
  }
}
