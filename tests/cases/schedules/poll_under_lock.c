// A consumer takes a lock, looks for an item, and lets go, for ever: in the faulty form the producer posts none.
// run: --grid 2 --block 1 --arg 1xi32 --arg 1xi32 --max-instructions 3000000
// good: clean
// bug: hang hang/spin
#include "gpu.h"

KERNEL poll_under_lock(GLOBAL int *lock, GLOBAL int *items) {
  for (int done = 0; !done;) {
    while (exchange(lock, 1, ACQUIRE, DEVICE)) {
    }
    if (GROUP == 0) *items = !BUG;
    done = GROUP == 0 || *items;
    release_fence();
    exchange(lock, 0, RELAXED, DEVICE);
  }
}
