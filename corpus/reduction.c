// A sum in one launch: each workgroup reduces its part in LDS, and the last to arrive reduces the parts.
#include "corpus.h"

// For work-item 0.
INLINE int workgroup_sum(int value) {
  SHARED int tree[BLOCK];
  tree[TID] = value;
  ROLLED for (unsigned width = BLOCK / 2; width; width /= 2) {
    sync();
    if (TID < width) tree[TID] = value += tree[TID + width];
  }
  return value;
}

WORKLOAD reduction(GLOBAL int *total, GLOBAL const int *in, GLOBAL int *parts, GLOBAL int *arrived, unsigned groups) {
  SHARED int is_last;
  int sum = workgroup_sum(in[GROUP * 2 * BLOCK + TID] + in[(GROUP * 2 + 1) * BLOCK + TID]);
  if (TID == 0) {
    parts[GROUP] = sum;
    release_fence();
    is_last = fetch_add(arrived, 1, ACQUIRE, DEVICE) == groups - 1;
  }
  sync();
  if (!is_last) return;
  sum = 0;
  for (unsigned at = TID; at < groups; at += BLOCK) sum += parts[at];
  sum = workgroup_sum(sum);
  if (TID == 0) *total = sum;
}
