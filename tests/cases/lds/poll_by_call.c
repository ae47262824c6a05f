// Half of the waves meet at a counter in LDS, through a function. The faulty form counts one too few.
// run: --grid 1 --block 256 --arg 96xi32
// good: clean
// output: 0 (i // 32 + 1) % 3 * 64 + i % 32
// bug: diagnosed race/no-sync
#include "gpu.h"

static __attribute__((noinline)) int peek(int *at) { return load(at, ACQUIRE, WORKGROUP); }
KERNEL poll_by_call(GLOBAL int *out) {
  SHARED int arrived, s[256];
  if (TID == 0) arrived = 0;
  sync();
  if (TID >= 192 || TID % 64 >= 32) return;
  s[TID] = TID;
  if (!BUG || TID >= 64) fetch_add(&arrived, 1, RELEASE, WORKGROUP);
  while (peek((int *)&arrived) < 96 - 32 * BUG) {
  }
  out[TID / 64 * 32 + TID % 32] = s[(TID + 64) % 192];
}
