// A copy by dwords of a string whose length is no multiple of four.
// run: --grid 1 --block 64 --arg 255xu8 --arg 255xu8=7
// good: clean
// output: 0 7
// bug: diagnosed out-of-bounds
#include "gpu.h"

KERNEL one_byte_over(GLOBAL unsigned char *out, GLOBAL unsigned char *in) {
  if (BUG || TID < 63) ((GLOBAL int *)out)[TID] = ((GLOBAL int *)in)[TID];
  else
    for (int k = 252; k < 255; k++) out[k] = in[k];
}
