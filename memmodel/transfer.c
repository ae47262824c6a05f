// Applies an atomic, lane by lane.
#include "memmodel/transfer.h"

ALWAYS_INLINE u64 read_bytes(const u8 *from, u32 bytes) {
  u64 value = 0;
  memcpy(&value, from, bytes);
  return value;
}

u64 atomic_result(const struct access *access, u32 lane, u64 old) {
  return access->insn->memory.atomic(old, atomic_argument(access, access->data, lane),
                                     atomic_argument(access, access->second, lane)) &
         low_bits(8U * access->bytes);
}

static void add_lanes(const struct access *access, u8 *lowest) {
  const u32 *data = access->data, *offset = access->offset, lowest_offset = access->lowest;
  u32 *result = access->result;
  u64 lanes = access->lanes;
  for (; !result && !(u8)~lanes; lanes >>= CHUNK_LANES, data += CHUNK_LANES, offset += CHUNK_LANES)
    _Pragma("GCC unroll 8") for (u32 lane = 0; lane < CHUNK_LANES; lane++) {
      u8 *at = lowest + (offset[lane] - lowest_offset);
      memcpy(at, &(u32){(u32)read_bytes(at, 4) + data[lane]}, 4);
    }
  EACH_BIT (lane, lanes) {
    u8 *at = lowest + (offset[lane] - lowest_offset);
    u32 old = (u32)read_bytes(at, 4);
    memcpy(at, &(u32){old + data[lane]}, 4);
    if (result) result[lane] = old;
  }
}

void apply_atomic_lanes(const struct access *access, u8 *lowest) {
  atomic_fn *atomic = access->insn->memory.atomic;
  if (atomic == add_words) {
    add_lanes(access, lowest);
    return;
  }
  EACH_BIT (lane, access->lanes) {
    u8 *at = lowest + (access->offset[lane] - access->lowest);
    u64 old = access->bytes == 4 ? read_bytes(at, 4) : read_bytes(at, 8),
        new = atomic(old, atomic_argument(access, access->data, (u32)lane),
                     atomic_argument(access, access->second, (u32)lane));
    if (access->bytes == 4) memcpy(at, &new, 4);
    else memcpy(at, &new, 8);
    if (access->result) lane_from_bytes(access, (u32)lane, &old);
  }
}
