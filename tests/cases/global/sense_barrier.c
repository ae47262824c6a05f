// A sense-reversing grid barrier between the steps of a stencil. The faulty one has no workgroup barrier on entry.
// run: --grid 4 --block 128 --arg 512xi32=iota --arg 512xi32 --arg 2xi32 --arg i32=4
// good: clean
// output: 0 (i + 4 * 128) % 512 + 4
// bug: diagnosed race
#include "gpu.h"

KERNEL sense_barrier(GLOBAL int *a, GLOBAL int *b, GLOBAL int *state, int groups) {
  int sense = 0;
  for (int step = 0; step < 4; step++) {
    b[GROUP * 128 + TID] = a[(GROUP + 1) % groups * 128 + TID] + 1;
    sync_unless_bug();
    sense = !sense;
    if (TID == 0) {
      release_fence();
      if (fetch_add(&state[0], 1, ACQUIRE, DEVICE) == groups - 1) {
        store(&state[0], 0, RELAXED, DEVICE);
        release_fence();
        store(&state[1], sense, RELAXED, DEVICE);
      } else
        while (load(&state[1], ACQUIRE, DEVICE) != sense) {
        }
    }
    sync();
    GLOBAL int *t = a;
    a = b;
    b = t;
  }
}
