// A memory instruction mostly has the same address pattern each time, at another base. So the patterns of gangs are
// worked out once, and each instruction remembers its last ones. Whether one is found depends on the threads' timing,
// so it may only save work: nothing that decides a result may ask.
#pragma once

#include "isa/access.h"
#include "isa/gang.h"

#include <stdatomic.h>

// How the lanes of each of the host's vectors lie.
enum vector_shape {
  VECTORS_IN_PART, // some lane is not active
  VECTORS_SCATTERED,
  VECTORS_IN_RUNS,
  VECTORS_AT_ONE_PLACE,
  VECTORS_IN_WINDOWS, // their first dwords are within a vector's bytes, so one load and a permutation gives them all
};

// One wave's share of a pattern.
struct pattern_part {
  _Alignas(HOST_LINE) u32 window[MAX_LANES / CHUNK_LANES]; // from the pattern's lowest offset
  u64 lanes, repeats;
  struct lane_runs runs; // with offsets from its own lowest; 0 in an inactive lane
  u32 in_window[MAX_LANES];
  u32 start, span; // its lowest offset in the pattern, and from there to its highest
  struct lane_rows rows;
  u32 twin; // the first part with the same addresses, which may be itself
};

// Immutable, and lives as long as its program.
struct address_pattern {
  u64 key; // a hash of all its offsets
  u32 waves, lanes, bytes;
  u32 span;                     // from the lowest offset to the highest
  u32 first_lane, first_offset; // the first that is active
  u32 active_lanes, runs;       // of all waves; a lane that repeats the one before starts a run
  u8 shape;                     // enum vector_shape
  bool may_overlap;             // two lanes of one wave
  bool has_rows;                // in every part
  bool has_twins;
  bool has_single_place; // in some part
  bool is_tile;          // every part starts at a line of the first, and is not scattered
  u32 span_count;
  const struct lane_span *spans; // without repeats; lanes are counted through the waves
  struct pattern_part parts[];
};

static inline u64 pattern_extent(const struct address_pattern *pattern) { return (u64)pattern->span + pattern->bytes; }
#define EACH_PART(part, pattern)                                                                                       \
  for (const struct pattern_part *part = (pattern)->parts, *part##_end = part + (pattern)->waves; part < part##_end;   \
       part++)
#define EACH_SPAN(span, of)                                                                                            \
  for (const struct lane_span *span = (of)->spans, *span##_end = span + (of)->span_count; span < span##_end; span++)

// From the lowest byte of both its accesses to the end of the highest.
static inline struct hull gang_hull(const struct gang_access *access) {
  u64 second = access->address + (u64)(i64)access->distance;
  return (struct hull){MIN(access->address, second), MAX(access->address, second) + pattern_extent(access->pattern)};
}

enum { PATTERN_SETS = 8, PATTERN_WAYS = 4, MOST_PATTERN_MISSES = 128 };

struct pattern_set {
  const struct address_pattern *_Atomic ways[PATTERN_WAYS];
  _Atomic u64 last_miss; // its key
};

struct pattern_cache {
  atomic_uint misses;
  atomic_bool has_hit;
  struct pattern_set sets[PATTERN_SETS];
};

// Tells apart the waves that run by themselves, and the stages of a tree.
static inline struct pattern_set *pattern_set_of(struct pattern_cache *cache, u32 last_wave, u64 its_lanes) {
  return &cache->sets[(last_wave + (u32)__builtin_clzll(its_lanes | 1)) % PATTERN_SETS];
}
static inline bool still_learns(const struct pattern_cache *cache) {
  return atomic_load_explicit(&cache->misses, memory_order_relaxed) < MOST_PATTERN_MISSES;
}
static inline bool may_have_pattern(const struct pattern_cache *cache) {
  return LIKELY(atomic_load_explicit(&cache->has_hit, memory_order_relaxed)) || still_learns(cache);
}
static inline void note_hit(struct pattern_cache *cache) {
  if (UNLIKELY(!atomic_load_explicit(&cache->has_hit, memory_order_relaxed))) cache->has_hit = true;
}
#define EACH_WAY(pattern, set)                                                                                         \
  for (const struct address_pattern *_Atomic const *pattern##_at = (set)->ways, *pattern;                              \
       pattern##_at < (set)->ways + PATTERN_WAYS && (pattern = *pattern##_at); pattern##_at++)

// What no pattern of the set has matched. Lane l of wave w has the offset words[w][l] + added.
struct missed_addresses {
  u32 waves, lanes, bytes, added;
  const u32 *words[MAX_GROUP_WAVES];
  u64 active[MAX_GROUP_WAVES];
};
// Puts their pattern in the set, if it has been seen before.
void learn_pattern(struct pattern_cache *cache, struct pattern_set *set, const struct insn *insn,
                   const struct missed_addresses *missed);

static inline bool wraps(const struct address_pattern *pattern, u32 lowest) {
  return lowest + pattern_extent(pattern) > UINT32_MAX;
}

// Does the work of access_classify for a vector instruction, and may give the access a pattern.
void recognise_pattern(struct pattern_cache *cache, const struct wave *wave, struct access *access);
