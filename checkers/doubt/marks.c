// The marks of LDS and scratch.
#include "checkers/doubt/marks.h"

#include "support/alloc.h"
#include "support/hash.h"

bool marks_cover(const u64 *map, u64 first, u64 end) {
  for (u32 count; first < end; first += count) {
    count = (u32)MIN(end - first, 64 - first % 64);
    if (~map[first / 64] >> first % 64 & low_bits(count)) return false;
  }
  return true;
}

bool marks_cover_pattern(const u64 *map, u64 lowest, const struct address_pattern *pattern) {
  EACH_SPAN(span, pattern)
  if (!marks_cover(map, lowest + span->offset, lowest + span->offset + (u64)span->count * pattern->bytes)) return false;
  return true;
}

u64 marks_set(u64 *map, u64 first, u64 end) {
  u64 changed = 0;
  for (u32 count; first < end; first += count) {
    count = (u32)MIN(end - first, 64 - first % 64);
    u64 bits = low_bits(count) << first % 64;
    changed += (u64)__builtin_popcountll(bits & ~map[first / 64]);
    map[first / 64] |= bits;
  }
  return changed;
}

u64 marks_clear(u64 *map, u64 first, u64 bits) {
  u64 changed = 0;
  EACH_BIT (bit, bits) {
    changed += marks_at(map, first + bit, 1);
    map[(first + bit) / 64] &= ~(1ULL << (first + bit) % 64);
  }
  return changed;
}

static size_t map_bytes(u32 bytes) { return (bytes / 64 + 2) * sizeof(u64); }

void lds_marks_create(struct lds_marks *marks, u32 bytes) {
  *marks = (struct lds_marks){allocate_raw(map_bytes(bytes)), .bytes = bytes};
}

void lds_marks_reset(struct lds_marks *marks, bool as_certain) {
  memset(marks->certain, as_certain ? 0xff : 0, map_bytes(marks->bytes));
  marks->solid = as_certain ? marks->bytes : 0;
  marks->generation++;
}

// Bytes past the declared size are the bounds check's.
static u32 end_within(const struct lds_marks *marks, u64 end) { return (u32)MIN(end, marks->bytes); }

static void extend_solid(struct lds_marks *marks) {
  while (marks->solid < marks->bytes && marks_at(marks->certain, marks->solid, 1))
    marks->solid += (u32)__builtin_ctzll(~marks_at(marks->certain, marks->solid, 63));
}

void lds_marks_store(struct lds_marks *marks, const struct access *access) {
  if (access->highest + access->bytes <= marks->solid) return;
  EACH_RUN (run, access, access->repeats)
    marks_set(marks->certain, access->offset[run.lane],
              end_within(marks, access->offset[run.lane] + run.count * access->bytes));
  if (access->lowest <= marks->solid) extend_solid(marks);
}

// For a tile with gaps that nothing writes: the slot that holds `*key` once these bytes are known to be certain.
static u64 *known_pattern(struct lds_marks *marks, const struct gang_access *access, u64 *key) {
  *key =
      hash_mix(access->pattern->key + hash_pair(marks->generation, (u64)(u32)access->distance << 32 | access->address));
  return &marks->patterns[(*key >> 32) % CERTAIN_PATTERNS];
}

void lds_marks_store_gang(struct lds_marks *marks, const struct gang_access *access) {
  if (gang_hull(access).end <= marks->solid) return;
  u64 key, *known = known_pattern(marks, access, &key), lowest = access->address;
  if (*known == key) return;
  *known = key;
  for (int left = access->distance ? 2 : 1; left; left--, lowest += (u64)(i64)access->distance)
    EACH_SPAN(span, access->pattern)
  marks_set(marks->certain, lowest + span->offset, lowest + span->offset + (u64)span->count * access->pattern->bytes);
  extend_solid(marks);
}

bool lds_marks_cover_gang(struct lds_marks *marks, const struct gang_access *access) {
  u64 key, *known = known_pattern(marks, access, &key);
  if (*known == key) return true;
  if (!marks_cover_pattern(marks->certain, access->address, access->pattern) ||
      (access->distance &&
       !marks_cover_pattern(marks->certain, access->address + (u64)(i64)access->distance, access->pattern)))
    return false;
  *known = key;
  return true;
}

void lds_marks_doubt(struct lds_marks *marks, u32 offset, u64 bytes) {
  if (offset >= marks->bytes) return;
  marks_clear(marks->certain, offset, bytes);
  marks->solid = MIN(marks->solid, offset);
  marks->generation++;
}

static u64 pattern_of(const struct lds_marks *marks, const struct access *access) {
  if (access->pattern) return hash_pair((uintptr_t)access->pattern, marks->generation << 32 | access->lowest);
  u32x8 low = splat(0), high = splat(0);
  for (u32 lane = 0; lane < MAX_LANES && access->lanes >> lane; lane += CHUNK_LANES) {
    u32x8 offsets = *(const u32x8 *)&access->offset[lane] & chunk_from_bits(access->lanes >> lane);
    low = low * 0x9e3779b1 + offsets;
    high = (high ^ high >> 15) * 0x85ebca6b + offsets;
  }
  u64 hash = access->lanes ^ marks->generation << 8 ^ access->bytes;
  for (u32 lane = 0; lane < CHUNK_LANES; lane++)
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + (low[lane] | (u64)high[lane] << 32);
  return hash;
}

u64 lds_marks_load(struct lds_marks *marks, const struct access *access, u64 doubtful[MAX_LANES]) {
  enum { SHORT_HULL = 1024 };
  u32 end = end_within(marks, access->highest + access->bytes), start = MAX(access->lowest, marks->solid);
  if (end <= start || (end - start <= SHORT_HULL && marks_cover(marks->certain, start, end))) return 0;
  u64 pattern = pattern_of(marks, access), *known = &marks->patterns[(pattern >> 32) % CERTAIN_PATTERNS], lanes = 0;
  if (*known == pattern) return 0;
  EACH_BIT (lane, access->lanes) {
    u32 offset = access->offset[lane], count = offset < end ? MIN(access->bytes, end - offset) : 0;
    doubtful[lane] = count ? ~marks_at(marks->certain, offset, count) & low_bits(count) : 0;
    lanes |= (u64)(doubtful[lane] != 0) << lane;
  }
  if (!lanes) *known = pattern;
  return lanes;
}

static void grow(struct scratch_marks *marks, u32 bytes) {
  if (bytes <= marks->bytes) return;
  if (bytes > marks->capacity) marks->lanes = reallocate(marks->lanes, (marks->capacity = 2 * bytes) * sizeof(u64));
  memset(marks->lanes + marks->bytes, 0, (bytes - marks->bytes) * sizeof(u64));
  marks->bytes = bytes;
}

static void change_scratch(struct scratch_marks *marks, u32 offset, u32 bytes, u64 lanes, bool is_certain) {
  for (u64 *at = marks->lanes + offset; at < marks->lanes + offset + bytes; at++)
    *at = is_certain != marks->starts_certain ? *at | lanes : *at & ~lanes;
}

void scratch_marks_store(struct scratch_marks *marks, const struct access *access) {
  grow(marks, access->highest + access->bytes);
  if (access->lowest == access->highest) change_scratch(marks, access->lowest, access->bytes, access->lanes, true);
  else
    EACH_BIT (lane, access->lanes) change_scratch(marks, access->offset[lane], access->bytes, 1ULL << lane, true);
}

void scratch_marks_doubt(struct scratch_marks *marks, u32 lane, u32 offset, u64 bytes) {
  EACH_BIT (byte, bytes) change_scratch(marks, offset + (u32)byte, 1, 1ULL << lane, false);
}

u64 scratch_marks_load(struct scratch_marks *marks, const struct access *access, u64 doubtful[MAX_LANES]) {
  grow(marks, access->highest + access->bytes);
  u64 flip = marks->starts_certain ? 0 : ~0ULL, suspected = access->lowest == access->highest ? 0 : ~0ULL, lanes = 0;
  for (u32 byte = 0; byte < access->bytes; byte++) suspected |= marks->lanes[access->lowest + byte] ^ flip;
  EACH_BIT (lane, access->lanes & suspected) {
    doubtful[lane] = 0;
    for (u32 byte = 0; byte < access->bytes; byte++)
      doubtful[lane] |= ((marks->lanes[access->offset[lane] + byte] ^ flip) >> lane & 1) << byte;
    lanes |= (u64)(doubtful[lane] != 0) << lane;
  }
  return lanes;
}
