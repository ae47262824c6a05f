// A bitonic sort in LDS of each run of 512 keys, in place.
#include "corpus.h"

WORKLOAD sort(GLOBAL unsigned *keys) {
  SHARED unsigned tile[2 * BLOCK];
  keys += GROUP * 2 * BLOCK;
  tile[TID] = keys[TID];
  tile[TID + BLOCK] = keys[TID + BLOCK];
  sync();
  ROLLED for (unsigned size = 2; size <= 2 * BLOCK; size *= 2) {
    ROLLED for (unsigned gap = size / 2; gap; gap /= 2) {
      unsigned low = 2 * TID - (TID & (gap - 1)), first = tile[low], second = tile[low + gap];
      if ((first > second) == !(low & size)) {
        tile[low] = second;
        tile[low + gap] = first;
      }
      sync();
    }
  }
  keys[TID] = tile[TID];
  keys[TID + BLOCK] = tile[TID + BLOCK];
}
