// One wave feeds another through a ring in LDS. The faulty producer does not wait for room.
// run: --grid 1 --block 128 --arg 32xi32 --arg i32=20
// good: clean
// output: 0 190 + 20 * i
// bug: diagnosed race
#include "gpu.h"

KERNEL ring(GLOBAL int *out, int n) {
  SHARED int ring[4][32], head, tail;
  if (TID == 0) head = tail = 0;
  sync();
  int lane = TID % 64, sum = 0;
  if (lane >= 32) return;
  if (TID < 64) {
    for (int k = 0; k < n; k++) {
      while (!BUG && k - load(&tail, ACQUIRE, WORKGROUP) >= 4) {
      }
      ring[k % 4][lane] = k + lane;
      store(&head, k + 1, RELEASE, WORKGROUP);
    }
  } else {
    for (int k = 0; k < n; k++) {
      while (load(&head, ACQUIRE, WORKGROUP) <= k) __builtin_amdgcn_s_sleep(1);
      sum += ring[k % 4][lane];
      store(&tail, k + 1, RELEASE, WORKGROUP);
    }
    out[lane] = sum;
  }
}
