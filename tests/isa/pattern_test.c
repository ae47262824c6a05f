// A remembered pattern says what a fresh look at the addresses would.
#include "isa/pattern.h"

#include "isa/program.h"
#include "memmodel/transfer.h"
#include "support/hash.h"

#include <criterion/criterion.h>

enum { MEMORY_BYTES = 1 << 16, ROUNDS = 4000, UNTOUCHED = 0xa5 };

// Tiles, broadcasts, swizzles and odd alignments, as in kernels.
static void lay_out(struct access *access, u32 lanes, u64 seed, u32 base) {
  u32 width = 1U << hash_pair(seed, 0) % 7, swizzle = hash_pair(seed, 1) % 3 ? 0 : hash_pair(seed, 2) % 8;
  u32 steps[] = {0, access->bytes, access->bytes, 2 * access->bytes, 1, 4}, step = steps[hash_pair(seed, 3) % 6];
  u32 pitches[] = {0, step * width, 4, 132, 512}, pitch = pitches[hash_pair(seed, 4) % 5];
  for (u32 lane = 0; lane < lanes; lane++)
    access->offset[lane] = base + (lane % width ^ swizzle) * step + lane / width * pitch;
}

static void expect_bytes_of_each_lane(const struct access *access, const u8 *memory, u32 lanes) {
  // The bytes around the access are not there, so that a sanitizer sees a load that reaches past it.
  size_t size = access->highest - access->lowest + access->bytes;
  u8 *own = memcpy(allocate_raw(size), memory + access->lowest, size);
  memset(access->result, UNTOUCHED, sizeof(u32) * 4 * lanes);
  load_lanes(access, own);
  free(own);
  for (u32 lane = 0; lane < lanes; lane++) {
    u32 wanted[4] = {0};
    if (access->lanes >> lane & 1) memcpy(wanted, memory + access->offset[lane], access->bytes);
    else memset(wanted, UNTOUCHED, sizeof wanted);
    for (u32 dword = 0; dword * 4 < access->bytes; dword++)
      cr_assert_eq(access->result[dword * lanes + lane], wanted[dword]);
  }
}

// Of lanes that share a byte, the last wins.
static void expect_stores_of_each_lane(struct access *access, u32 lanes, u64 seed) {
  _Alignas(HOST_LINE) u32 data[4 * MAX_LANES];
  _Alignas(HOST_LINE) u8 packed[sizeof data];
  for (u32 i = 0; i < COUNT_OF(data); i++) data[i] = (u32)hash_pair(seed, i);
  access->data = data;
  size_t size = access->highest - access->lowest + access->bytes;
  u8 *stored = allocate(size), *wanted = allocate(size);
  store_lanes(access, stored);
  pack_lanes(access, packed);
  EACH_BIT (lane, access->lanes) {
    u32 value[4] = {data[lane], data[lanes + lane], data[2 * lanes + lane], data[3 * lanes + lane]};
    memcpy(wanted + (access->offset[lane] - access->lowest), value, access->bytes);
    cr_assert_arr_eq(packed + lane * access->bytes, value, access->bytes);
  }
  cr_assert_arr_eq(stored, wanted, size);
  access->data = NULL;
  free(stored);
  free(wanted);
}

static bool lanes_overlap(const struct access *access) {
  static u8 uses[MEMORY_BYTES];
  bool overlap = false;
  memset(uses + access->lowest, 0, access->highest - access->lowest + access->bytes);
  EACH_BIT (lane, access->lanes)
    for (u32 byte = 0; byte < access->bytes; byte++) overlap |= uses[access->offset[lane] + byte]++;
  return overlap;
}

static void expect_rows_to_cover(const struct access *access, u32 lanes) {
  struct lane_rows rows = access->pattern->parts->rows;
  for (u32 lane = 0; rows.count && lane < lanes; lane++)
    cr_assert_eq(access->offset[lane], access->offset[0] + lane / rows.lanes_each % rows.count * (u32)rows.stride +
                                           lane % rows.lanes_each * access->bytes);
}

Test(pattern, an_access_by_pattern_moves_the_bytes_at_each_active_lanes_address) {
  static u8 memory[MEMORY_BYTES];
  for (u32 i = 0; i < MEMORY_BYTES; i++) memory[i] = (u8)hash_mix(i);
  struct program program = {.lock = PTHREAD_MUTEX_INITIALIZER, .moves = host_lane_moves()};
  struct insn insn = {.program = &program};
  u32 shapes = 0;
  for (u64 seed = 0; seed < ROUNDS; seed++) {
    u32 lanes = seed % 2 ? 32 : 64, result[4 * MAX_LANES];
    struct wave wave = {.lanes = lanes, .all_lanes = low_bits(lanes)};
    struct pattern_cache cache = {0};
    struct access access = {.insn = &insn, .lanes = wave.all_lanes, .stride = lanes, .result = result};
    access.bytes = (u8[]){1, 2, 4, 8, 12, 16}[seed / 2 % 6];
    if (seed / 12 % 3 == 0) access.lanes &= (hash_pair(seed, 5) | hash_pair(seed, 6)) >> seed / 36 % 64 | 3;
    for (u32 base = 0; base < 3; base++) {
      lay_out(&access, lanes, seed, base * (u32)(hash_mix(seed) % 1000));
      recognise_pattern(&cache, &wave, &access);
    }
    expect_bytes_of_each_lane(&access, memory, lanes);
    expect_stores_of_each_lane(&access, lanes, seed);
    if (access.lanes != wave.all_lanes) continue; // only a gang has patterns of some lanes
    cr_assert_not_null(access.pattern);
    shapes |= 1U << access.pattern->shape;
    expect_rows_to_cover(&access, lanes);
    cr_assert_eq(access.pattern->may_overlap, lanes_overlap(&access));

    access.offset[seed % lanes]++;
    recognise_pattern(&cache, &wave, &access);
    cr_assert_null(access.pattern, "one lane elsewhere is another pattern");
    map_free(&program.patterns);
    program.pattern_bytes = 0;
  }
  cr_expect_eq(shapes, 30, "every shape has been met");
  arena_free(&program.arena);
}
