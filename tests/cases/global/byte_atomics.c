// Byte-wide atomics are swaps of the whole dword, whose other bytes are plain data. The faulty form reads a counted byte.
// run: --grid 4 --block 8 --arg 32xu8 --arg 32xu8
// good: clean
// output: 0 [4, 9, 4, 0][i % 4]
// bug: diagnosed race
#include "gpu.h"

KERNEL byte_atomics(GLOBAL unsigned char *b, GLOBAL unsigned char *seen) {
  fetch_add(&b[TID * 4], 1, RELAXED, DEVICE);
  if (GROUP == 1) b[TID * 4 + 1] = 9;
  if (GROUP == 2) seen[TID] = b[TID * 4 + (BUG ? 2 : 3)];
  fetch_add(&b[TID * 4 + 2], 1, RELAXED, DEVICE);
}
