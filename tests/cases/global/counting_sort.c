// Each work-item takes a place in one of 64 bins. The faulty form's bins are a place too short, so neighbours share one.
// run: --grid 600 --block 64 --arg 38400xu32 --arg 64xu32
// good: clean
// output: 0 i // 600
// bug: diagnosed race/no-sync
#include "gpu.h"

KERNEL counting_sort(GLOBAL unsigned *out, GLOBAL unsigned *cursors) {
  unsigned bin = (TID * 5 + GROUP) % 64;
  out[bin * (600 - BUG) + fetch_add(&cursors[bin], 1, RELAXED, DEVICE)] = bin;
}
