// The last workgroup opens a gate that the first waits at. With room for one workgroup, the cause is occupancy.
// run: --grid 2 --block 1 --arg 1xi32=1
// bug-run: --grid 2 --block 1 --arg 1xi32=1 --resident 1
// good: clean
// bug: hang hang/occupancy
#include "gpu.h"

KERNEL gate_needs_room(GLOBAL int *closed) {
  if (GROUP == 1) exchange(closed, 0, RELAXED, DEVICE);
  else
    while (exchange(closed, 1, RELAXED, DEVICE)) {
    }
}
