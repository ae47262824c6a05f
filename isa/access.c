// Classifies the addresses of an access, eight lanes at a time.
#include "isa/access.h"

static u32x8 fold(u32x8 chunk, u32x8 choose(u32x8, u32x8)) {
  chunk = choose(chunk, __builtin_shufflevector(chunk, chunk, 4, 5, 6, 7, 0, 1, 2, 3));
  chunk = choose(chunk, __builtin_shufflevector(chunk, chunk, 2, 3, 0, 1, 6, 7, 4, 5));
  return choose(chunk, __builtin_shufflevector(chunk, chunk, 1, 0, 3, 2, 5, 4, 7, 6));
}

ALWAYS_INLINE void classify(struct access *access, u32 wave_lanes, u64 lanes) {
  u64 continues = 0, repeats = 0;
  u32x8 lowest = splat(~0U), highest = splat(0), before = splat(0);
#pragma GCC unroll 8
  for (u32 lane = 0; lane < wave_lanes; lane += CHUNK_LANES) {
    u32x8 offset = *(const u32x8 *)&access->offset[lane], active = chunk_from_bits(lanes >> lane);
    u32x8 step = offset - __builtin_shufflevector(before, offset, 7, 8, 9, 10, 11, 12, 13, 14);
    continues |= bits_from_chunk((u32x8)(step == access->bytes)) << lane;
    repeats |= bits_from_chunk((u32x8)(step == 0)) << lane;
    lowest = chunk_min(lowest, offset | ~active);
    highest = chunk_max(highest, offset & active);
    before = offset;
  }
  access->continues = continues & lanes & lanes << 1;
  access->repeats = repeats & lanes & lanes << 1;
  access->lowest = fold(lowest, chunk_min)[0];
  access->highest = fold(highest, chunk_max)[0];
}

void access_classify(struct access *access, u32 wave_lanes) {
  u64 lanes = access->lanes;
  access->pattern = NULL;
  if (!(lanes & (lanes - 1))) {
    access->continues = access->repeats = 0;
    access->lowest = access->highest = access->offset[__builtin_ctzll(lanes)];
    return;
  }
  // With every lane active the masks fall away.
  if (lanes == UINT32_MAX) classify(access, 32, UINT32_MAX);
  else if (lanes == UINT64_MAX) classify(access, 64, UINT64_MAX);
  else if (wave_lanes == 32) classify(access, 32, lanes);
  else classify(access, 64, lanes);
  // An offset that wraps past 0 does not continue the one before it.
  if (UNLIKELY(access->highest + access->bytes < access->highest))
    EACH_BIT (lane, access->continues) access->continues ^= (u64)(access->offset[lane] < access->bytes) << lane;
}

void access_list_runs(const struct access *access, struct lane_runs *runs) {
  u64 starts = runs->starts = run_starts(access, access->repeats);
  runs->continues = access->continues;
  for (u32 lane = 0; !has_one_run(starts) && lane < MAX_LANES && starts >> lane; lane += CHUNK_LANES)
    *(u32x8_unaligned *)&runs->offsets[lane] = *(const u32x8 *)&access->offset[lane] - access->lowest;
}

struct lane_rows access_rows(const struct access *access) {
  u32 lanes = (u32)__builtin_popcountll(access->lanes), each = 1 + (u32)__builtin_ctzll(~(access->continues >> 1));
  if (access->lanes != low_bits(lanes) || lanes % each) return (struct lane_rows){0};
  i64 stride = each < lanes ? (i64)access->offset[each] - access->offset[0] : 0;
  for (u32 lane = each; lane < lanes; lane += each)
    if ((i64)access->offset[lane] - access->offset[lane - each] != stride ||
        ~access->continues >> lane & low_bits(each) & ~1ULL)
      return (struct lane_rows){0};
  return (struct lane_rows){(u8)(stride != (i32)stride ? 0 : stride ? lanes / each : 1), (u8)each, (i32)stride};
}
