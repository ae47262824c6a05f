// A histogram of bytes: each workgroup counts in LDS, then adds its counts to the global ones.
#include "corpus.h"

WORKLOAD histogram(GLOBAL unsigned *bins, GLOBAL const unsigned *words) {
  SHARED unsigned counts[BLOCK];
  counts[TID] = 0;
  sync();
  unsigned word = words[GROUP * BLOCK + TID];
  for (unsigned shift = 0; shift < 32; shift += 8) fetch_add(&counts[word >> shift & 255], 1, RELAXED, WORKGROUP);
  sync();
  if (counts[TID]) fetch_add(&bins[TID], counts[TID], RELAXED, DEVICE);
}
