// A float add by compare-and-swap, scattered over a table of 160 KB. All is relaxed.
#include "mix.h"

KERNEL swap_add(GLOBAL int *table, unsigned n) {
  GLOBAL int *p = table + mix(GROUP * 256 + TID) % n;
  int old = *p;
  while (!__scoped_atomic_compare_exchange_n(p, &old, __builtin_bit_cast(int, __builtin_bit_cast(float, old) + 1), 0,
                                             RELAXED, RELAXED, DEVICE)) {
  }
}
