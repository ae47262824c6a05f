// Moves values between registers, which hold dword k of every lane together, and memory, which holds each lane's bytes
// together. The access has been classified and lies within bounds. Like the ALU, this is compiled for each width of
// the host's vectors.
#pragma once

#include "isa/access.h"
#include "isa/program.h"

// The address forms that gangs have.
enum gang_form { GANG_NONE, GANG_POINTERS, GANG_OFFSETS, GANG_BUFFER, GANG_LDS, GANG_FORMS };

struct address_pattern;

struct lane_moves {
  void (*load)(const struct access *access, const u8 *lowest);
  void (*store)(const struct access *access, u8 *lowest);
  void (*pack)(const struct access *access, const u32 *values, u8 *packed);
  void (*find_shape)(struct address_pattern *pattern);
  gang_fn *run_gang[GANG_FORMS];
};

extern const struct lane_moves lane_moves_of_8, lane_moves_of_16;
const struct lane_moves *host_lane_moves(void);

// `lowest` is where the access's lowest offset lies on the host.
static inline void load_lanes(const struct access *access, const u8 *lowest) {
  access->insn->program->moves->load(access, lowest);
}
static inline void store_lanes(const struct access *access, u8 *lowest) {
  access->insn->program->moves->store(access, lowest);
}

// Values as memory would hold them if lane l stored at l * bytes, up to the end of the last active lane's vector.
static inline void pack_values(const struct access *access, const u32 *values, u8 *packed) {
  access->insn->program->moves->pack(access, values, packed);
}
static inline void pack_lanes(const struct access *access, u8 *packed) { pack_values(access, access->data, packed); }
static inline u32 packed_size(const struct access *access) {
  enum { WIDEST_VECTOR = 16 };
  return (u32)round_up(64 - (u32)__builtin_clzll(access->lanes), WIDEST_VECTOR) * access->bytes;
}

// One lane's value, whose dwords lie `stride` words apart.
ALWAYS_INLINE void words_from_bytes(u32 *to, size_t stride, const u8 *from, u32 bytes) {
  u16 half;
  if (bytes == 1) *to = *from;
  if (bytes == 2) memcpy(&half, from, 2), *to = half;
  for (u32 left = bytes / 4; left; left--, from += 4, to += stride) memcpy(to, from, 4);
}
ALWAYS_INLINE void words_to_bytes(const u32 *from, size_t stride, u8 *to, u32 bytes) {
  if (bytes == 1) memcpy(to, from, 1);
  if (bytes == 2) memcpy(to, from, 2);
  for (u32 left = bytes / 4; left; left--, to += 4, from += stride) memcpy(to, from, 4);
}

static inline void lane_from_bytes(const struct access *access, u32 lane, const void *bytes) {
  words_from_bytes(access->result + lane, access->stride, bytes, access->bytes);
}
static inline void lane_to_bytes(const struct access *access, const u32 *values, u32 lane, void *bytes) {
  words_to_bytes(values + lane, access->stride, bytes, access->bytes);
}
