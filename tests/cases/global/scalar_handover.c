// Data that was handed over is read at one address. The faulty form reads it as constant, through the scalar cache.
// run: --grid 2 --block 32 --arg 32xi32 --arg 2xi32 --arg 1xi32
// good: clean
// output: 0 77
// bug: diagnosed race/not-invalidated
#include "gpu.h"

KERNEL scalar_handover(GLOBAL int *out, GLOBAL int *data, GLOBAL int *flag) {
  if (GROUP == 0) {
    data[1] = 77;
    release_fence();
    store(flag, 1, RELAXED, DEVICE);
  } else {
    int at;
    while (!(at = __builtin_amdgcn_readfirstlane(load(flag, ACQUIRE, DEVICE)))) {
    }
    out[TID] = BUG ? ((__attribute__((address_space(4))) int *)data)[at] : data[at];
  }
}
