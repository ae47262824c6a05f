// Applies atomics to memory. With isa/lane_moves.h, that is all that an access does there.
#pragma once

#include "isa/lane_moves.h"

// `lowest` is where the access's lowest offset lies on the host.
void apply_atomic_lanes(const struct access *access, u8 *lowest);

static inline u64 atomic_argument(const struct access *access, const u32 *values, u32 lane) {
  return !values ? 0 : access->bytes == 4 ? values[lane] : values[lane] | (u64)values[lane + access->stride] << 32;
}

// What an atomic leaves in place of `old`, given one lane's arguments.
u64 atomic_result(const struct access *access, u32 lane, u64 old);
