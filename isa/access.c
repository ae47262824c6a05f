#include "isa/access.h"

static u32x8 fold(u32x8 chunk, u32x8 choose(u32x8, u32x8)) {
  chunk = choose(chunk, __builtin_shufflevector(chunk, chunk, 4, 5, 6, 7, 0, 1, 2, 3));
  chunk = choose(chunk, __builtin_shufflevector(chunk, chunk, 2, 3, 0, 1, 6, 7, 4, 5));
  return choose(chunk, __builtin_shufflevector(chunk, chunk, 1, 0, 3, 2, 5, 4, 7, 6));
}

void access_classify(struct access *access, u32 wave_lanes) {
  u64 lanes = access->lanes, continues = 0, repeats = 0;
  if (!(lanes & (lanes - 1))) {
    access->continues = access->repeats = 0;
    access->lowest = access->highest = access->offset[__builtin_ctzll(lanes)];
    return;
  }
  u32x8 lowest = splat(~0U), highest = splat(0), before = splat(0);
  for (u32 lane = 0; lane < wave_lanes; lane += CHUNK_LANES) {
    u32x8 offset = *(const u32x8 *)&access->offset[lane], active = chunk_from_bits(lanes >> lane);
    u32x8 previous = __builtin_shufflevector(before, offset, 7, 8, 9, 10, 11, 12, 13, 14);
    // An offset that wraps to 0 does not continue the one before it.
    continues |= bits_from_chunk((u32x8)(offset - previous == access->bytes) & ~(previous & ~offset)) << lane;
    repeats |= bits_from_chunk((u32x8)(offset == previous)) << lane;
    lowest = chunk_min(lowest, offset | ~active);
    highest = chunk_max(highest, offset & active);
    before = offset;
  }
  access->continues = continues & lanes & lanes << 1;
  access->repeats = repeats & lanes & lanes << 1;
  access->lowest = fold(lowest, chunk_min)[0];
  access->highest = fold(highest, chunk_max)[0];
}
