// Which bytes of LDS and scratch hold a certain value, a bit for each.
#pragma once

#include "isa/pattern.h"

// `count` is at most 64, and the map has a word to spare.
static inline u64 marks_at(const u64 *map, u64 first, u32 count) {
  u64 low = map[first / 64] >> first % 64,
      high = first % 64 + count > 64 ? map[first / 64 + 1] << (64 - first % 64) : 0;
  return (low | high) & low_bits(count);
}
bool marks_cover(const u64 *map, u64 first, u64 end);
bool marks_cover_pattern(const u64 *map, u64 lowest, const struct address_pattern *pattern);
// Each returns how many bits it has changed.
u64 marks_set(u64 *map, u64 first, u64 end);
u64 marks_clear(u64 *map, u64 first, u64 bits);

enum { CERTAIN_PATTERNS = 64 };

struct lds_marks {
  u64 *certain;
  u32 bytes;
  u32 solid; // all below this are certain
  // Hashes of loads that have got only certain bytes, for tiles with gaps that nothing writes.
  u64 patterns[CERTAIN_PATTERNS], generation;
};

void lds_marks_create(struct lds_marks *marks, u32 bytes);
void lds_marks_reset(struct lds_marks *marks, bool as_certain);
void lds_marks_store(struct lds_marks *marks, const struct access *access);
void lds_marks_doubt(struct lds_marks *marks, u32 offset, u64 bytes);
// Returns the lanes with doubtful bytes, and gives each a mask of them.
u64 lds_marks_load(struct lds_marks *marks, const struct access *access, u64 doubtful[MAX_LANES]);

void lds_marks_store_gang(struct lds_marks *marks, const struct gang_access *access);
bool lds_marks_cover_gang(struct lds_marks *marks, const struct gang_access *access);

// For each byte, a mask of the lanes in which it is not as it was at the start.
struct scratch_marks {
  u64 *lanes;
  u32 bytes, capacity;
  bool starts_certain;
};

void scratch_marks_store(struct scratch_marks *marks, const struct access *access);
void scratch_marks_doubt(struct scratch_marks *marks, u32 lane, u32 offset, u64 bytes);
u64 scratch_marks_load(struct scratch_marks *marks, const struct access *access, u64 doubtful[MAX_LANES]);
