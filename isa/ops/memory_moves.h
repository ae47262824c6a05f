// The functions of `struct lane_moves` at this file's width, and those that move the values of a whole pattern.
#pragma once

#include "isa/lane_moves.h"
#include "isa/ops/vector.h"
#include "isa/pattern.h"

void load_wave(const struct access *access, const u8 *lowest);
void store_wave(const struct access *access, u8 *lowest);
void pack_wave(const struct access *access, const u32 *values, u8 *packed);
void find_shape(struct address_pattern *pattern);

// The values of wave w start at registers[w] + word.
void load_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, const u8 *lowest);
void pack_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, u8 *packed);
// With a `distance`, each wave then stores the values at its `second` word that much further.
void store_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, size_t second,
                   i32 distance, u8 *lowest);

// Not zero in each lane of the vector whose word is not its offset in the pattern plus `lowest`.
ALWAYS_INLINE u32v misplaced_lanes(const struct pattern_part *part, const u32 *words, size_t lane, u32 lowest) {
  return (*(const u32v_unaligned *)&words[lane] - (lowest + part->start)) ^ *(const u32v *)&part->runs.offsets[lane];
}
