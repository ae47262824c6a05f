// Moves an access's values between registers and memory, eight lanes at a time where it can.
#include "memmodel/transfer.h"

#include "isa/ops/vector.h"
#include "isa/pattern.h"

typedef u64 u64x4 __attribute__((vector_size(32)));
typedef u32 u32x4 __attribute__((vector_size(16), aligned(1)));

enum { WHOLE_CHUNK = 0xff, CHUNK_FOLLOWS = 0xfe };

#define SHUFFLE __builtin_shufflevector

// Transposes the 4 by 4 words in the low halves of four chunks, and those in the high halves.
ALWAYS_INLINE void transpose_halves(u32x8 chunk[4]) {
  u32x8 a = SHUFFLE(chunk[0], chunk[1], 0, 8, 1, 9, 4, 12, 5, 13),
        b = SHUFFLE(chunk[0], chunk[1], 2, 10, 3, 11, 6, 14, 7, 15);
  u32x8 c = SHUFFLE(chunk[2], chunk[3], 0, 8, 1, 9, 4, 12, 5, 13),
        d = SHUFFLE(chunk[2], chunk[3], 2, 10, 3, 11, 6, 14, 7, 15);
  chunk[0] = (u32x8)SHUFFLE((u64x4)a, (u64x4)c, 0, 4, 2, 6);
  chunk[1] = (u32x8)SHUFFLE((u64x4)a, (u64x4)c, 1, 5, 3, 7);
  chunk[2] = (u32x8)SHUFFLE((u64x4)b, (u64x4)d, 0, 4, 2, 6);
  chunk[3] = (u32x8)SHUFFLE((u64x4)b, (u64x4)d, 1, 5, 3, 7);
}

ALWAYS_INLINE u64 read_bytes(const u8 *from, u32 bytes) {
  u64 value = 0;
  memcpy(&value, from, bytes);
  return value;
}

// Eight lanes' values, one chunk per dword.
ALWAYS_INLINE void gather(u32x8 *value, const u8 *from, const u32 *at, u32 bytes) {
#define LANE(lane) read_bytes(from + at[lane], bytes)
  if (bytes <= 4) {
    value[0] = (u32x8){(u32)LANE(0), (u32)LANE(1), (u32)LANE(2), (u32)LANE(3),
                       (u32)LANE(4), (u32)LANE(5), (u32)LANE(6), (u32)LANE(7)};
  } else if (bytes == 8) {
    u32x8 a = (u32x8)(u64x4){LANE(0), LANE(1), LANE(4), LANE(5)},
          b = (u32x8)(u64x4){LANE(2), LANE(3), LANE(6), LANE(7)};
    value[0] = SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14);
    value[1] = SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
  } else {
#pragma GCC unroll 4
    for (u32 i = 0; i < 4; i++) {
      u32x4 low = *(const u32x4 *)(from + at[i]), high = *(const u32x4 *)(from + at[i + 4]);
      value[i] = SHUFFLE(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    }
    transpose_halves(value);
  }
#undef LANE
}

ALWAYS_INLINE void load_chunks(const struct access *access, const u8 *lowest, u32 bytes) {
  const u32 dwords = (bytes + 3) / 4, stride = access->stride, lowest_offset = access->lowest;
  u64 lanes = access->lanes, continues = access->continues, repeats = access->repeats;
  const u32 *offset = access->offset;
  for (u32 *result = access->result; lanes; lanes >>= 8, continues >>= 8, repeats >>= 8, offset += 8, result += 8) {
    if (!(lanes & WHOLE_CHUNK)) continue;
    u32x8 value[4];
    const u8 *first = lowest + ((lanes & 1) ? offset[0] - lowest_offset : 0);
    if (bytes == 4 && (continues & CHUNK_FOLLOWS) == CHUNK_FOLLOWS) {
      value[0] = *(const u32x8_unaligned *)first;
    } else if ((repeats & CHUNK_FOLLOWS) == CHUNK_FOLLOWS) {
#pragma GCC unroll 4
      for (u32 k = 0; k < dwords; k++) value[k] = splat((u32)read_bytes(first + (size_t)4 * k, MIN(bytes, 4)));
    } else {
      // An inactive lane reads the lowest address, which is known to be there.
      _Alignas(32) u32 at[CHUNK_LANES];
      *(u32x8 *)at = (*(const u32x8 *)offset - lowest_offset) & chunk_from_bits(lanes);
      __asm__("" : "+m"(at)); // loading the offsets back is cheaper than extracting them
      gather(value, lowest, at, bytes);
    }
#pragma GCC unroll 4
    for (u32 k = 0; k < dwords; k++) {
      u32x8_unaligned *to = (u32x8_unaligned *)(result + (size_t)k * stride);
      *to = (lanes & WHOLE_CHUNK) == WHOLE_CHUNK ? value[k] : blend(chunk_from_bits(lanes), value[k], *to);
    }
  }
}

void lane_from_bytes(const struct access *access, u32 lane, const void *bytes) {
  const u8 *from = bytes;
  u32 *to = access->result + lane;
  if (access->bytes < 4) *to = (u32)(access->bytes == 1 ? read_bytes(from, 1) : read_bytes(from, 2));
  for (u32 left = access->bytes / 4; left; left--, from += 4, to += access->stride) *to = (u32)read_bytes(from, 4);
}

void lane_to_bytes(const struct access *access, const u32 *values, u32 lane, void *bytes) {
  u8 *to = bytes;
  const u32 *from = values + lane;
  if (access->bytes == 1) memcpy(to, from, 1);
  if (access->bytes == 2) memcpy(to, from, 2);
  for (u32 left = access->bytes / 4; left; left--, to += 4, from += access->stride) memcpy(to, from, 4);
}

// Chunks may be read and written whole only where the values are real registers.
static bool in_chunks(const struct access *access) {
  return access->stride >= 32 && access->lanes & (access->lanes - 1);
}

ALWAYS_INLINE u32x8 widened_run(const u8 *from, u32 bytes) {

  if (bytes == 4) return *(const u32x8_unaligned *)from;
#if HOST_HAS_V3
  return (u32x8)(bytes == 2 ? _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from))
                            : _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
#else
  RETURN_LANES(u32x8, (u32)read_bytes(from + i * bytes, bytes));
#endif
}

// A whole wave, with no choice left to make for each chunk.
ALWAYS_INLINE void load_by_pattern(const struct access *access, const u8 *lowest, u32 bytes) {
  const struct address_pattern *pattern = access->pattern;
  const size_t dwords = (bytes + 3) / 4, stride = access->stride;
  u32 *result = access->result;
#define EACH_CHUNK_OF_WAVE                                                                                             \
  for (size_t half = 0; half < stride; half += 32)                                                                     \
  UNROLLED for (size_t i = 0, lane = half; i < 4; i++, lane += CHUNK_LANES)
#define EACH_DWORD UNROLLED for (size_t k = 0; k < dwords; k++)
#define RESULT *(u32x8_unaligned *)(result + k * stride + lane)
  const u32 *offsets = pattern->runs.offsets;
  if (bytes <= 4 && pattern->shape == CHUNKS_IN_RUNS) {
    EACH_CHUNK_OF_WAVE EACH_DWORD RESULT = widened_run(lowest + offsets[lane], bytes);
  } else if (pattern->shape == CHUNKS_AT_ONE_PLACE) {
    EACH_CHUNK_OF_WAVE EACH_DWORD RESULT = splat((u32)read_bytes(lowest + offsets[lane] + 4 * k, MIN(bytes, 4)));
  } else if (pattern->shape == CHUNKS_IN_WINDOWS) {
    EACH_CHUNK_OF_WAVE EACH_DWORD {
      u32x8 at = pattern->in_window[lane / CHUNK_LANES];
      u32x8 word = permuted(*(const u32x8_unaligned *)(lowest + pattern->window[lane / CHUNK_LANES] + 4 * k), at / 4);
      RESULT = bytes < 4 ? word >> at % 4 * 8 & (u32)low_bits(8 * bytes) : word;
    }
  } else {
    EACH_CHUNK_OF_WAVE {
      u32x8 value[4];
      gather(value, lowest, &offsets[lane], bytes);
      EACH_DWORD RESULT = value[k];
    }
  }
#undef RESULT
#undef EACH_DWORD
#undef EACH_CHUNK_OF_WAVE
}

static NOINLINE void load_without_pattern(const struct access *access, const u8 *lowest) {
  switch (in_chunks(access) ? access->bytes : 0) {
  case 1: load_chunks(access, lowest, 1); return;
  case 2: load_chunks(access, lowest, 2); return;
  case 4: load_chunks(access, lowest, 4); return;
  case 8: load_chunks(access, lowest, 8); return;
  case 16: load_chunks(access, lowest, 16); return;
  default:
    EACH_BIT (lane, access->lanes) lane_from_bytes(access, (u32)lane, lowest + (access->offset[lane] - access->lowest));
  }
}

#define LOADER(bytes)                                                                                                  \
  static NOINLINE void load_##bytes##_by_pattern(const struct access *access, const u8 *lowest) {                      \
    load_by_pattern(access, lowest, bytes);                                                                            \
  }
LOADER(1)
LOADER(2)
LOADER(4)
LOADER(8)
LOADER(16)

void load_lanes(const struct access *access, const u8 *lowest) {
  u32 bytes = access->pattern ? access->bytes : 0;
  if (bytes == 4) load_4_by_pattern(access, lowest);
  else if (bytes == 16) load_16_by_pattern(access, lowest);
  else if (bytes == 8) load_8_by_pattern(access, lowest);
  else if (bytes == 2) load_2_by_pattern(access, lowest);
  else if (bytes == 1) load_1_by_pattern(access, lowest);
  else load_without_pattern(access, lowest);
}

// Eight lanes' values in the order of memory.
ALWAYS_INLINE void pack_chunk(const u32 *data, size_t stride, u32 bytes, u8 *packed) {
  typedef u8 u8x32 __attribute__((vector_size(32)));
  typedef u16 u16x16 __attribute__((vector_size(32)));
  u32x8 value[4] = {*(const u32x8_unaligned *)data};
  u32x8_unaligned *to = (u32x8_unaligned *)packed;
  if (bytes == 1) {
    __auto_type narrow = SHUFFLE((u8x32)value[0], (u8x32)value[0], 0, 4, 8, 12, 16, 20, 24, 28);
    memcpy(packed, &narrow, sizeof narrow);
  } else if (bytes == 2) {
    __auto_type narrow = SHUFFLE((u16x16)value[0], (u16x16)value[0], 0, 2, 4, 6, 8, 10, 12, 14);
    memcpy(packed, &narrow, sizeof narrow);
  } else if (bytes == 4) {
    to[0] = value[0];
  } else if (bytes == 8) {
    value[1] = *(const u32x8_unaligned *)(data + stride);
    to[0] = SHUFFLE(value[0], value[1], 0, 8, 1, 9, 2, 10, 3, 11);
    to[1] = SHUFFLE(value[0], value[1], 4, 12, 5, 13, 6, 14, 7, 15);
  } else {
#pragma GCC unroll 4
    for (u32 k = 1; k < 4; k++) value[k] = *(const u32x8_unaligned *)(data + k * stride);
    transpose_halves(value);
    to[0] = SHUFFLE(value[0], value[1], 0, 1, 2, 3, 8, 9, 10, 11);
    to[1] = SHUFFLE(value[2], value[3], 0, 1, 2, 3, 8, 9, 10, 11);
    to[2] = SHUFFLE(value[0], value[1], 4, 5, 6, 7, 12, 13, 14, 15);
    to[3] = SHUFFLE(value[2], value[3], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

ALWAYS_INLINE void store_chunks(const struct access *access, u8 *lowest, u32 bytes) {
  const u32 stride = access->stride, lowest_offset = access->lowest, *offset = access->offset, *data = access->data;
  for (u64 lanes = access->lanes, continues = access->continues; lanes;
       lanes >>= 8, continues >>= 8, offset += 8, data += 8) {
    if ((continues & CHUNK_FOLLOWS) == CHUNK_FOLLOWS) {
      pack_chunk(data, stride, bytes, lowest + (offset[0] - lowest_offset));
    } else if (lanes & WHOLE_CHUNK) {
      _Alignas(32) u8 packed[CHUNK_LANES * 16];
      pack_chunk(data, stride, bytes, packed);
      EACH_BIT (lane, lanes & WHOLE_CHUNK)
        memcpy(lowest + (offset[lane] - lowest_offset), packed + lane * bytes, bytes);
    }
  }
}

void store_lanes(const struct access *access, u8 *lowest) {
  switch (in_chunks(access) ? access->bytes : 0) {
  case 1: store_chunks(access, lowest, 1); return;
  case 2: store_chunks(access, lowest, 2); return;
  case 4: store_chunks(access, lowest, 4); return;
  case 8: store_chunks(access, lowest, 8); return;
  case 16: store_chunks(access, lowest, 16); return;
  default:
    EACH_BIT (lane, access->lanes)
      lane_to_bytes(access, access->data, (u32)lane, lowest + (access->offset[lane] - access->lowest));
  }
}

ALWAYS_INLINE void pack_chunks(const struct access *access, const u32 *values, u8 *packed, u32 bytes) {
  const u32 stride = access->stride;
  for (u64 lanes = access->lanes; lanes; lanes >>= 8, values += 8, packed += (size_t)8 * bytes)
    pack_chunk(values, stride, bytes, packed);
}

void pack_values(const struct access *access, const u32 *values, u8 *packed) {
  switch (in_chunks(access) ? access->bytes : 0) {
  case 2: pack_chunks(access, values, packed, 2); return;
  case 4: pack_chunks(access, values, packed, 4); return;
  case 8: pack_chunks(access, values, packed, 8); return;
  case 16: pack_chunks(access, values, packed, 16); return;
  default: EACH_BIT (lane, access->lanes) lane_to_bytes(access, values, (u32)lane, packed + lane * access->bytes);
  }
}

u64 atomic_result(const struct access *access, u32 lane, u64 old) {
  return access->insn->memory.atomic(old, atomic_argument(access, access->data, lane),
                                     atomic_argument(access, access->second, lane)) &
         low_bits(8U * access->bytes);
}

static void add_lanes(const struct access *access, u8 *lowest) {
  const u32 *data = access->data, *offset = access->offset, lowest_offset = access->lowest;
  u32 *result = access->result;
  EACH_BIT (lane, access->lanes) {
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
