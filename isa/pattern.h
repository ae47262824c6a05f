// A memory instruction mostly has the same address pattern each time, at another base. So patterns of whole waves are
// worked out once, and each instruction remembers its last ones. Whether one is found depends on the threads' timing,
// so it may only save work: nothing that decides a result may ask.
#pragma once

#include "isa/access.h"

#include <stdatomic.h>

// How the eight lanes of every chunk lie.
enum chunk_shape {
  CHUNKS_SCATTERED,
  CHUNKS_IN_RUNS,
  CHUNKS_AT_ONE_PLACE,
  CHUNKS_IN_WINDOWS, // their first dwords are within 32 bytes, so one load and a permutation gives them all
};

// Immutable, and lives as long as its program.
struct address_pattern {
  struct lane_runs runs; // with offsets from the lowest
  u64 repeats;
  u32 span; // from the lowest offset to the highest
  u8 bytes;
  bool may_overlap; // two of its lanes
  struct lane_rows rows;
  u8 shape; // enum chunk_shape
  u32 window[MAX_LANES / CHUNK_LANES];
  u32x8_unaligned in_window[MAX_LANES / CHUNK_LANES];
};

enum { PATTERN_SLOTS = 8 };

struct pattern_cache {
  const struct address_pattern *_Atomic of_wave[PATTERN_SLOTS];
  atomic_uint misses;
};

// Classifies the access, and may give it a pattern.
void learn_pattern(struct pattern_cache *cache, const struct wave *wave, struct access *access);

ALWAYS_INLINE bool has_offsets(const struct access *access, const u32 *offsets, u32 lowest, u32 lanes) {
  u32x8 differences = splat(0);
#pragma GCC unroll 8
  for (u32 lane = 0; lane < lanes; lane += CHUNK_LANES)
    differences |= (*(const u32x8 *)&access->offset[lane] - lowest) ^ *(const u32x8_unaligned *)&offsets[lane];
  return bits_from_chunk((u32x8)(differences == 0)) == 0xff;
}

// Does the work of access_classify.
ALWAYS_INLINE void recognise_pattern(struct pattern_cache *cache, const struct wave *wave, struct access *access) {
  if (access->lanes != wave->all_lanes) return access_classify(access, wave->lanes);
  const struct address_pattern *pattern =
      atomic_load_explicit(&cache->of_wave[wave->identity.wave_in_group % PATTERN_SLOTS], memory_order_acquire);
  if (UNLIKELY(!pattern || pattern->bytes != access->bytes)) return learn_pattern(cache, wave, access);
  u32 lowest = access->offset[0] - pattern->runs.offsets[0];
  if (UNLIKELY((u64)lowest + pattern->span + pattern->bytes > UINT32_MAX ||
               !(wave->lanes == 32 ? has_offsets(access, pattern->runs.offsets, lowest, 32)
                                   : has_offsets(access, pattern->runs.offsets, lowest, 64))))
    return learn_pattern(cache, wave, access);
  access->pattern = pattern;
  access->continues = pattern->runs.continues;
  access->repeats = pattern->repeats;
  access->lowest = lowest;
  access->highest = lowest + pattern->span;
}
