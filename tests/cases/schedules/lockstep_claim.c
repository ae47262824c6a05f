// Each workgroup writes its name until it finds that nobody has replaced it. Two turns in a row end it.
// run: --grid 2 --block 1 --arg 1xi32 --max-instructions 3000000
// good: clean
#include "gpu.h"

KERNEL lockstep_claim(GLOBAL int *name) {
  int me = GROUP + 1;
  while (exchange(name, me, RELAXED, DEVICE) != me) {
  }
}
