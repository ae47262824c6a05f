// Moves an access's values between registers, which hold dword k of every lane together, and memory, which holds
// each lane's bytes together. The access has been classified and lies within bounds.
#pragma once

#include "isa/access.h"

// `lowest` is where the access's lowest offset lies on the host.
void load_lanes(const struct access *access, const u8 *lowest);
void store_lanes(const struct access *access, u8 *lowest);
void apply_atomic_lanes(const struct access *access, u8 *lowest);

// Values as memory would hold them if lane l stored at l * bytes, up to the last active lane's chunk.
void pack_values(const struct access *access, const u32 *values, u8 *packed);
static inline void pack_lanes(const struct access *access, u8 *packed) { pack_values(access, access->data, packed); }
static inline u32 packed_size(const struct access *access) {
  return (u32)round_up(64 - (u32)__builtin_clzll(access->lanes), CHUNK_LANES) * access->bytes;
}

void lane_to_bytes(const struct access *access, const u32 *values, u32 lane, void *bytes);
void lane_from_bytes(const struct access *access, u32 lane, const void *bytes);

static inline u64 atomic_argument(const struct access *access, const u32 *values, u32 lane) {
  return !values ? 0 : access->bytes == 4 ? values[lane] : values[lane] | (u64)values[lane + access->stride] << 32;
}

// What an atomic leaves in place of `old`, given one lane's arguments.
u64 atomic_result(const struct access *access, u32 lane, u64 old);
