// An inclusive prefix sum in one pass, with decoupled look-back. A workgroup publishes its tile's own sum, adds up
// earlier tiles until it meets one whose prefix is known, and then publishes its prefix.
#include "corpus.h"

enum { OWN_SUM = 1, PREFIX = 2 };

struct status {
  int flag, own_sum, prefix, unused;
};

INLINE int look_back(GLOBAL struct status *tiles, unsigned tile, int own_sum) {
  tiles[tile].own_sum = own_sum;
  raise_flag(&tiles[tile].flag, OWN_SUM);
  int before = 0;
  for (unsigned earlier = tile; earlier--;) {
    if (await_flag(&tiles[earlier].flag) == PREFIX) {
      before += tiles[earlier].prefix;
      break;
    }
    before += tiles[earlier].own_sum;
  }
  tiles[tile].prefix = before + own_sum;
  raise_flag(&tiles[tile].flag, PREFIX);
  return before;
}

WORKLOAD scan(GLOBAL int *out, GLOBAL const int *in, GLOBAL struct status *tiles, GLOBAL unsigned *tickets) {
  SHARED unsigned ticket;
  SHARED int wave_sums[WAVES], before;
  // Tiles go by ticket, so that each earlier one is already running.
  if (TID == 0) ticket = fetch_add(tickets, 1, RELAXED, DEVICE);
  sync();
  unsigned tile = ticket;
  int sum = in[tile * BLOCK + TID];
  for (unsigned step = 1; step < LANES; step *= 2) {
    int lower = from_lane(sum, LANE - step);
    if (LANE >= step) sum += lower;
  }
  if (LANE == LANES - 1) wave_sums[WAVE] = sum;
  sync();
  for (unsigned wave = 0; wave < WAVE; wave++) sum += wave_sums[wave];
  if (TID == BLOCK - 1) before = look_back(tiles, tile, sum);
  sync();
  out[tile * BLOCK + TID] = before + sum;
}
