// A counting sort's ranks, by scattered acquire-release atomics, as Triton's `tl.atomic_add` makes them by default.
#include "mix.h"

KERNEL rank(GLOBAL int *count, unsigned n, GLOBAL int *rank) {
  unsigned i = GROUP * 256 + TID;
  rank[i] = fetch_add(count + mix(i) % n, 1, ACQ_REL, DEVICE);
}
