// Moves values between registers and memory, a vector of lanes at a time where it can.
#include "isa/ops/memory_moves.h"

typedef u32 u32x4 __attribute__((vector_size(16), aligned(1)));
typedef u8 vector_of_bytes __attribute__((vector_size(VECTOR_LANES), aligned(1)));
typedef u16 vector_of_halves __attribute__((vector_size(2 * VECTOR_LANES), aligned(1)));

enum { VECTOR_BYTES = 4 * VECTOR_LANES, QUADS = VECTOR_LANES / 4, MOST_DWORDS = 4, FEW_LANES = 4 };
#define WHOLE_VECTOR low_bits(VECTOR_LANES)
#define FOLLOWERS (WHOLE_VECTOR & ~1ULL)

#define SHUFFLE __builtin_shufflevector
#define AND(...) , __VA_ARGS__
#define VECTOR_AT(address) (*(u32v_unaligned *)(address))
#define EACH_DWORD(k, bytes) UNROLLED for (size_t k = 0; k < ((bytes) + 3) / 4; k++)
#define EACH_VECTOR_OF_WAVE(lane, lanes)                                                                               \
  for (size_t half = 0; half < (lanes); half += 32)                                                                    \
  UNROLLED for (size_t lane##_at = 0, lane = half; lane##_at < 32 / VECTOR_LANES; lane##_at++, lane += VECTOR_LANES)
// Compiles `call` for each size that a vector instruction has, which it knows as BYTES.
#define FOR_ITS_SIZE(bytes, call)                                                                                      \
  switch (bytes) {                                                                                                     \
    SIZE_CASE(1, call)                                                                                                 \
    SIZE_CASE(2, call)                                                                                                 \
    SIZE_CASE(4, call) SIZE_CASE(8, call) SIZE_CASE(12, call) SIZE_CASE(16, call) default : __builtin_unreachable();   \
  }
#define SIZE_CASE(size, call)                                                                                          \
  case size: {                                                                                                         \
    enum { BYTES = (size) };                                                                                           \
    call;                                                                                                              \
    return;                                                                                                            \
  }

// Transposes the 4 by 4 words that four vectors have in each of their quads.
ALWAYS_INLINE void transpose_quads(u32v value[4]) {
  u32v a = (u32v)joined_half(value[0], value[1], 0), b = (u32v)joined_half(value[0], value[1], 1);
  u32v c = (u32v)joined_half(value[2], value[3], 0), d = (u32v)joined_half(value[2], value[3], 1);
  value[0] = SHUFFLE(a, c, EACH_QUAD(0, 1, SECOND, SECOND + 1));
  value[1] = SHUFFLE(a, c, EACH_QUAD(2, 3, SECOND + 2, SECOND + 3));
  value[2] = SHUFFLE(b, d, EACH_QUAD(0, 1, SECOND, SECOND + 1));
  value[3] = SHUFFLE(b, d, EACH_QUAD(2, 3, SECOND + 2, SECOND + 3));
}

ALWAYS_INLINE u64 read_bytes(const u8 *from, u32 bytes) {
  u64 value = 0;
  memcpy(&value, from, bytes);
  return value;
}

ALWAYS_INLINE u32v gather_words(const u8 *from, const u32 *at, u32 bytes) {
#define LANE(lane) (u32) read_bytes(from + at[lane], bytes)
#define QUAD(first) LANE(first), LANE((first) + 1), LANE((first) + 2), LANE((first) + 3)
  return (u32v){QUAD(0), QUAD(4) BY_WIDTH(, AND(QUAD(8), QUAD(12)))};
#undef QUAD
#undef LANE
}

// Lanes `first`, first + 4 and on, each in a quad.
ALWAYS_INLINE u32v gather_quads(const u8 *from, const u32 *at) {
#define QUAD(lane) *(const u32x4 *)(from + at[lane])
#if BUILT_FOR_LANES == 16
  __m512i quads = _mm512_inserti32x4(_mm512_castsi128_si512((__m128i)QUAD(0)), (__m128i)QUAD(4), 1);
  return (u32v)_mm512_inserti32x4(_mm512_inserti32x4(quads, (__m128i)QUAD(8), 2), (__m128i)QUAD(12), 3);
#else
  return SHUFFLE(QUAD(0), QUAD(4), 0, 1, 2, 3, 4, 5, 6, 7);
#endif
#undef QUAD
}

// These give a vector for each dword of the lanes' values.
ALWAYS_INLINE void gather(u32v *value, const u8 *from, const u32 *at, u32 bytes) {
  if (bytes == 8) {
#define PAIR(lane) read_bytes(from + at[lane], 8), read_bytes(from + at[(lane) + 1], 8)
    u64v a = {PAIR(0), PAIR(4) BY_WIDTH(, AND(PAIR(8), PAIR(12)))},
         b = {PAIR(2), PAIR(6) BY_WIDTH(, AND(PAIR(10), PAIR(14)))};
#undef PAIR
    value[0] = low_words(a, b);
    value[1] = high_words(a, b);
  } else if (bytes == 16) {
    EACH_DWORD(i, 16) value[i] = gather_quads(from, at + i);
    transpose_quads(value);
  } else {
    EACH_DWORD(k, bytes) value[k] = gather_words(from + 4 * k, at, MIN(bytes, 4));
  }
}

ALWAYS_INLINE u32v widened_run(const u8 *from, u32 bytes) {
  if (bytes == 4) return VECTOR_AT(from);
#if HOST_HAS_V3
  return (u32v)(bytes == 2 ? X86(cvtepu16_epi32)((host_half_bits) * (const vector_of_halves *)from)
                           : X86(cvtepu8_epi32)(BY_WIDTH(_mm_loadl_epi64, _mm_loadu_si128)((const void *)from)));
#else
  RETURN_LANES(u32v, (u32)read_bytes(from + (size_t)i * bytes, bytes));
#endif
}

ALWAYS_INLINE void load_run(u32v *value, const u8 *from, u32 bytes) {
  u32v lane = numbers_from(0);
  if (bytes <= 4) {
    value[0] = widened_run(from, bytes);
  } else if (bytes == 8) {
    value[0] = SHUFFLE(VECTOR_AT(from), VECTOR_AT(from + VECTOR_BYTES), HALF_FROM(0, 2), HALF_FROM(SECOND, 2));
    value[1] = SHUFFLE(VECTOR_AT(from), VECTOR_AT(from + VECTOR_BYTES), HALF_FROM(1, 2), HALF_FROM(SECOND + 1, 2));
  } else if (bytes == 16) {
    EACH_DWORD(i, 16) value[i] = VECTOR_AT(from + i * VECTOR_BYTES);
    transpose_quads(value);
    EACH_DWORD(k, 16) value[k] = permuted(value[k], lane % QUADS * 4 + lane / QUADS);
  } else {
    gather(value, from, (const u32 *)(u32v[]){lane * bytes}, bytes);
  }
}

ALWAYS_INLINE void load_one_place(u32v *value, const u8 *from, u32 bytes) {
  EACH_DWORD(k, bytes) value[k] = splat_u32((u32)read_bytes(from + 4 * k, MIN(bytes, 4)));
}

ALWAYS_INLINE void load_window(u32v *value, const u8 *window, u32v at, u32 bytes) {
  EACH_DWORD(k, bytes) {
    u32v word = permuted(VECTOR_AT(window + 4 * k), at);
    value[k] = bytes < 4 ? word >> (at >> 8) & (u32)low_bits(8 * bytes) : word;
  }
}

// A vector's values in the order of memory.
ALWAYS_INLINE void pack_vector(const u32 *data, size_t stride, u32 bytes, u8 *packed) {
  u32v value[MOST_DWORDS], lane = numbers_from(0);
  EACH_DWORD(k, bytes) value[k] = VECTOR_AT(data + k * stride);
  if (bytes == 1) {
    *(vector_of_bytes *)packed = __builtin_convertvector(value[0], vector_of_bytes);
  } else if (bytes == 2) {
    *(vector_of_halves *)packed = __builtin_convertvector(value[0], vector_of_halves);
  } else if (bytes == 4) {
    VECTOR_AT(packed) = value[0];
  } else if (bytes == 8) {
    EACH_DWORD(k, 8) value[k] = permuted(value[k], lane / 4 * 2 + lane % 2 + lane / 2 % 2 * HALF_LANES);
    EACH_DWORD(i, 8) VECTOR_AT(packed + i * VECTOR_BYTES) = (u32v)joined_half(value[0], value[1], (u32)i);
  } else if (bytes == 16) {
    EACH_DWORD(k, 16) value[k] = permuted(value[k], lane % 4 * QUADS + lane / 4);
    transpose_quads(value);
    EACH_DWORD(i, 16) VECTOR_AT(packed + i * VECTOR_BYTES) = value[i];
  } else {
    for (size_t i = 0; i < VECTOR_LANES; i++) words_to_bytes(data + i, stride, packed + i * bytes, bytes);
  }
}

// Lane l lies offsets[l] - lowest_offset past the lowest address.
struct placed_lanes {
  const u32 *offsets;
  u32 lowest_offset;
  u64 lanes, continues, repeats;
};

static struct placed_lanes lanes_of_access(const struct access *access) {
  return (struct placed_lanes){access->offset, access->lowest, access->lanes, access->continues, access->repeats};
}
static struct placed_lanes lanes_of_part(const struct pattern_part *part) {
  return (struct placed_lanes){part->runs.offsets, 0, part->lanes, part->runs.continues, part->repeats};
}
ALWAYS_INLINE void skip_vector(struct placed_lanes *at) {
  *at = (struct placed_lanes){at->offsets + VECTOR_LANES, at->lowest_offset, at->lanes >> VECTOR_LANES,
                              at->continues >> VECTOR_LANES, at->repeats >> VECTOR_LANES};
}

// Then the values need not be whole registers either.
static bool are_few(u64 lanes) { return __builtin_popcountll(lanes) <= FEW_LANES; }

ALWAYS_INLINE void load_by_lane(struct placed_lanes at, u32 *result, size_t stride, const u8 *lowest, u32 bytes) {
  EACH_BIT (lane, at.lanes)
    words_from_bytes(result + lane, stride, lowest + (at.offsets[lane] - at.lowest_offset), bytes);
}

ALWAYS_INLINE void store_by_lane(struct placed_lanes at, const u32 *data, size_t stride, u8 *lowest, u32 bytes) {
  EACH_BIT (lane, at.lanes) words_to_bytes(data + lane, stride, lowest + (at.offsets[lane] - at.lowest_offset), bytes);
}

ALWAYS_INLINE void load_any(struct placed_lanes at, u32 *result, size_t stride, const u8 *lowest, u32 bytes) {
  if (are_few(at.lanes)) return load_by_lane(at, result, stride, lowest, bytes);
  for (; at.lanes; skip_vector(&at), result += VECTOR_LANES) {
    if (!(at.lanes & WHOLE_VECTOR)) continue;
    u32v value[MOST_DWORDS];
    if ((at.continues & FOLLOWERS) == FOLLOWERS) {
      load_run(value, lowest + (at.offsets[0] - at.lowest_offset), bytes);
    } else if ((at.repeats & FOLLOWERS) == FOLLOWERS) {
      load_one_place(value, lowest + (at.offsets[0] - at.lowest_offset), bytes);
    } else {
      // An inactive lane reads the lowest address, which is known to be there.
      u32v offsets = (VECTOR_AT(at.offsets) - at.lowest_offset) & lanes_from_bits(at.lanes);
      __asm__("" : "+m"(offsets)); // loading them back is cheaper than extracting them
      gather(value, lowest, (const u32 *)&offsets, bytes);
    }
    EACH_DWORD(k, bytes)
    VECTOR_AT(result + k * stride) = choose_by_bits(at.lanes, value[k], VECTOR_AT(result + k * stride));
  }
}

ALWAYS_INLINE void store_any(struct placed_lanes at, const u32 *data, size_t stride, u8 *lowest, u32 bytes) {
  if (are_few(at.lanes)) return store_by_lane(at, data, stride, lowest, bytes);
  for (; at.lanes; skip_vector(&at), data += VECTOR_LANES) {
    if ((at.continues & FOLLOWERS) == FOLLOWERS) {
      pack_vector(data, stride, bytes, lowest + (at.offsets[0] - at.lowest_offset));
      continue;
    }
    _Alignas(HOST_LINE) u8 wide[VECTOR_BYTES * MOST_DWORDS];
    const u8 *packed = bytes <= 4 ? (const u8 *)data : wide;
    size_t size = MAX(bytes, 4);
    if (bytes > 4) pack_vector(data, stride, bytes, wide);
    if ((at.lanes & WHOLE_VECTOR) == WHOLE_VECTOR) UNROLLED for (size_t lane = 0; lane < VECTOR_LANES; lane++) {
        memcpy(lowest + (at.offsets[lane] - at.lowest_offset), packed + lane * size, bytes);
      }
    else
      EACH_BIT (lane, at.lanes & WHOLE_VECTOR)
        memcpy(lowest + (at.offsets[lane] - at.lowest_offset), packed + lane * size, bytes);
  }
}

ALWAYS_INLINE void pack_any(u64 lanes, const u32 *values, size_t stride, u8 *packed, u32 bytes) {
  for (; lanes; lanes >>= VECTOR_LANES, values += VECTOR_LANES, packed += (size_t)VECTOR_LANES * bytes)
    pack_vector(values, stride, bytes, packed);
}

// Whole waves, with no choice left to make for each vector.
ALWAYS_INLINE void load_shape(const struct address_pattern *pattern, u32 *const *registers, size_t word,
                              const u8 *lowest, u32 bytes, enum vector_shape shape) {
  const size_t lanes = pattern->lanes;
  EACH_PART(part, pattern) {
    u32 *result = *registers++ + word;
    const u8 *from = lowest + part->start;
    if (shape == VECTORS_IN_PART) {
      load_any(lanes_of_part(part), result, lanes, from, bytes);
      continue;
    }
    EACH_VECTOR_OF_WAVE(lane, lanes) {
      u32v value[MOST_DWORDS];
      const u32 *offsets = &part->runs.offsets[lane];
      if (shape == VECTORS_IN_RUNS) load_run(value, from + *offsets, bytes);
      else if (shape == VECTORS_AT_ONE_PLACE) load_one_place(value, from + *offsets, bytes);
      else if (shape == VECTORS_SCATTERED) gather(value, from, offsets, bytes);
      else load_window(value, lowest + part->window[lane / VECTOR_LANES], VECTOR_AT(&part->in_window[lane]), bytes);
      EACH_DWORD(k, bytes) VECTOR_AT(result + k * lanes + lane) = value[k];
    }
  }
}

#define LOADER(name, shape)                                                                                            \
  static NOINLINE void name(const struct address_pattern *pattern, u32 *const *registers, size_t word,                 \
                            const u8 *lowest) {                                                                        \
    FOR_ITS_SIZE(pattern->bytes, load_shape(pattern, registers, word, lowest, BYTES, shape))                           \
  }
LOADER(load_in_part, VECTORS_IN_PART)
LOADER(load_scattered, VECTORS_SCATTERED)
LOADER(load_in_runs, VECTORS_IN_RUNS)
LOADER(load_at_one_place, VECTORS_AT_ONE_PLACE)
LOADER(load_in_windows, VECTORS_IN_WINDOWS)

void load_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, const u8 *lowest) {
  if (pattern->shape == VECTORS_IN_RUNS) load_in_runs(pattern, registers, word, lowest);
  else if (pattern->shape == VECTORS_AT_ONE_PLACE) load_at_one_place(pattern, registers, word, lowest);
  else if (pattern->shape == VECTORS_IN_WINDOWS) load_in_windows(pattern, registers, word, lowest);
  else if (pattern->shape == VECTORS_SCATTERED) load_scattered(pattern, registers, word, lowest);
  else load_in_part(pattern, registers, word, lowest);
}

ALWAYS_INLINE void store_parts(const struct address_pattern *pattern, u32 *const *registers, size_t word, size_t second,
                               i32 distance, u8 *lowest, u32 bytes) {
  const size_t lanes = pattern->lanes;
  const bool is_in_runs = pattern->shape == VECTORS_IN_RUNS;
  EACH_PART(part, pattern) {
    const u32 *wave = *registers++, *data = wave + word;
    u8 *to = lowest + part->start;
    for (int left = distance ? 2 : 1; left; left--, data = wave + second, to += distance) {
      if (!is_in_runs) store_any(lanes_of_part(part), data, lanes, to, bytes);
      else EACH_VECTOR_OF_WAVE(lane, lanes) pack_vector(data + lane, lanes, bytes, to + part->runs.offsets[lane]);
    }
  }
}

void store_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, size_t second,
                   i32 distance, u8 *lowest){
    FOR_ITS_SIZE(pattern -> bytes, store_parts(pattern, registers, word, second, distance, lowest, BYTES))}

ALWAYS_INLINE
    void pack_parts(const struct address_pattern *pattern, u32 *const *registers, size_t word, u8 *packed, u32 bytes) {
  const size_t lanes = pattern->lanes;
  for (size_t left = pattern->waves; left; left--, packed += lanes * bytes) {
    const u32 *data = *registers++ + word;
    EACH_VECTOR_OF_WAVE(lane, lanes) pack_vector(data + lane, lanes, bytes, packed + lane * bytes);
  }
}

void pack_pattern(const struct address_pattern *pattern, u32 *const *registers, size_t word, u8 *packed) {
  FOR_ITS_SIZE(pattern->bytes, pack_parts(pattern, registers, word, packed, BYTES))
}

static NOINLINE void load_vectors(const struct access *access, const u8 *lowest) {
  FOR_ITS_SIZE(access->bytes, load_any(lanes_of_access(access), access->result, access->stride, lowest, BYTES))
}
static NOINLINE void store_vectors(const struct access *access, u8 *lowest) {
  FOR_ITS_SIZE(access->bytes, store_any(lanes_of_access(access), access->data, access->stride, lowest, BYTES))
}

// Scalar instructions have other sizes, and copies other strides.
static bool goes_by_vectors(const struct access *access) {
  return !are_few(access->lanes) && access->stride >= 32 && access->bytes <= 4 * MOST_DWORDS;
}

void load_wave(const struct access *access, const u8 *lowest) {
  if (access->pattern && access->stride == access->pattern->lanes && access->bytes <= 4 * MOST_DWORDS)
    load_pattern(access->pattern, &access->result, 0, lowest);
  else if (goes_by_vectors(access)) load_vectors(access, lowest);
  else load_by_lane(lanes_of_access(access), access->result, access->stride, lowest, access->bytes);
}

void store_wave(const struct access *access, u8 *lowest) {
  if (goes_by_vectors(access)) store_vectors(access, lowest);
  else store_by_lane(lanes_of_access(access), access->data, access->stride, lowest, access->bytes);
}

void pack_wave(const struct access *access, const u32 *values, u8 *packed) {
  if (goes_by_vectors(access))
    FOR_ITS_SIZE(access->bytes, pack_any(access->lanes, values, access->stride, packed, BYTES))
  EACH_BIT (lane, access->lanes) lane_to_bytes(access, values, (u32)lane, packed + lane * access->bytes);
}

// A lane's place in its window is the number of its dword, and from bit 8 on how far its bytes are shifted in that.
static bool find_windows(struct address_pattern *pattern) {
  u32 bytes = MIN(pattern->bytes, 4), extent = pattern->span + bytes;
  if (extent < VECTOR_BYTES) return false;
  for (struct pattern_part *part = pattern->parts; part < pattern->parts + pattern->waves; part++)
    for (u32 first = 0; first < pattern->lanes; first += VECTOR_LANES) {
      u32 window = extent - VECTOR_BYTES; // or it would reach past the access
      for (u32 lane = first; lane < first + VECTOR_LANES; lane++)
        window = MIN(window, part->start + part->runs.offsets[lane]);
      part->window[first / VECTOR_LANES] = window;
      for (u32 lane = first; lane < first + VECTOR_LANES; lane++) {
        u32 at = part->start + part->runs.offsets[lane] - window;
        if (at >= VECTOR_BYTES || at % 4 + bytes > 4) return false;
        part->in_window[lane] = at / 4 | at % 4 * 8 << 8;
      }
    }
  return true;
}

void find_shape(struct address_pattern *pattern) {
  u64 followers = low_bits(pattern->lanes) & ~0ULL / WHOLE_VECTOR * FOLLOWERS, broken = 0, moved = 0;
  EACH_PART(part, pattern) {
    broken |= followers & ~part->runs.continues;
    moved |= followers & ~part->repeats;
  }
  pattern->shape = pattern->active_lanes < pattern->waves * pattern->lanes ? VECTORS_IN_PART
                   : !broken                                               ? VECTORS_IN_RUNS
                   : !moved                                                ? VECTORS_AT_ONE_PLACE
                   : find_windows(pattern)                                 ? VECTORS_IN_WINDOWS
                                                                           : VECTORS_SCATTERED;
}
