// Carries out the plan of a matrix instruction (matrix.h).
//
// Unless it is a measured chip's (matrix_chip.c), a sum is a chain of fused multiply-adds in f32 in the order of k,
// from C, and a 16-bit result is rounded once at the end. Integers take the same path: no sum of their products reaches
// 2^24, so it is exact.
#include "isa/ops/matrix_work.h"

// Unpacking

ALWAYS_INLINE void unpack_word(struct item_type type, u32v word, f32 *line, size_t width) {
#if HOST_HAS_V3
  if (type.fraction_bits == ITEM_F16.fraction_bits) {
    typedef u16 u16v __attribute__((vector_size(sizeof word)));
    u32v sorted = (u32v)__builtin_shufflevector((u16v)word, (u16v)word, HALF_FROM(0, 2), HALF_FROM(VECTOR_LANES, 2),
                                                HALF_FROM(1, 2), HALF_FROM(VECTOR_LANES + 1, 2));
    *vector_at(line, 0) = (u32v)X86(cvtph_ps)((host_half_bits)HALF_OF(sorted, false));
    *vector_at(line, width) = (u32v)X86(cvtph_ps)((host_half_bits)HALF_OF(sorted, true));
    return;
  }
#endif
  UNROLLED for (u32 item = 0; item < 32U / type.bits; item++) {
    u32v top = word << (32 - type.bits * (item + 1));
    *vector_at(line, item * width) = type.exponent_bits == 8 ? top & 0xffff0000 : decode_small_float(type, top);
  }
}

ALWAYS_INLINE void unpack_as(struct item_type type, const struct matrix_input *input, const u32 *words, f32 *lines) {
  size_t width = input->width, depth = input->depth;
  u32v negation = splat_u32(input->negation);
  for (size_t x = 0; x < width; x += WIDE_TILE) {
    const u32 *from = words + input->columns_at[x / WIDE_TILE];
    for (size_t k = 0; k < depth; k += 32 / type.bits)
      UNROLLED for (size_t lane = 0; lane < WIDE_TILE; lane += VECTOR_LANES) unpack_word(
          type, *vector_at(from, input->line[k].word + lane) ^ negation, lines + k * width + x + lane, width);
  }
}

// The vector of line k from `x` on, with the element at the bottom of each lane.
static inline u32v raw_elements(const struct matrix_input *input, const u32 *words, u32 lanes, u32 k, u32 x) {
  u32 bits = input->type->bits, at = input->line[k].bit;
  const u32 *first = words + input->line[k].word + input->columns_at[x / WIDE_TILE] + x % WIDE_TILE;
  u32v low = *vector_at(first, 0) >> at;
  return at + bits > 32 ? low | *vector_at(first, lanes) << (32 - at) : low;
}

static void unpack_any(const struct wave *wave, const struct matrix_plan *plan, const struct matrix_input *input,
                       const u32 *words, f32 *lines) {
  bool flushes = plan->obeys_denormal_mode && !(wave->mode >> MODE_DENORM_F32 & 1);
  for (u32 k = 0; k < input->depth; k++)
    for (u32 x = 0; x < input->width; x += VECTOR_LANES) {
      u32v value = raw_elements(input, words, wave->lanes, k, x) ^ input->negation;
      if (input->type->fraction_bits != 23) value = item_decode(input->type, value, 0);
      *vector_at(lines, k * input->width + x) = flushes ? (u32v)flushed_f32v((f32v)value) : value;
    }
}

static void unpack(const struct wave *wave, const struct matrix_plan *plan, const struct matrix_input *input,
                   const u32 *words, f32 *lines) {
  const struct item_type *type = input->type;
  bool is_fnuz = type->kind == ITEM_FNUZ;
  switch (type->bits << 8 | type->exponent_bits) {
  case 16 << 8 | 5: unpack_as(ITEM_F16, input, words, lines); break;
  case 16 << 8 | 8: unpack_as(ITEM_BF16, input, words, lines); break;
  case 8 << 8 | 4:
    if (is_fnuz) unpack_as(ITEM_FP8_FNUZ, input, words, lines);
    else unpack_as(ITEM_FP8, input, words, lines);
    break;
  case 8 << 8 | 5:
    if (is_fnuz) unpack_as(ITEM_BF8_FNUZ, input, words, lines);
    else unpack_as(ITEM_BF8, input, words, lines);
    break;
  case 4 << 8 | 2: unpack_as(ITEM_FP4, input, words, lines); break;
  default: unpack_any(wave, plan, input, words, lines);
  }
}

static void flush_below(f32 least, f32 *values, u32 count) {
  for (u32 at = 0; at < count; at += VECTOR_LANES)
    *vector_at(values, at) &= ~((u32v)(abs_f32v((f32v)*vector_at(values, at)) < least) >> 1);
}

static void flush_lines(const struct matrix_input *input, f32 *lines) {
  flush_below(input->type->exponent_bits == 8 ? 0x1p-126F : 0x1p-14F, lines, (u32)input->depth * input->width);
}

// blgp moves whole groups of 16 lanes.
static const u32 *permute_lanes(const u32 *words, u32 registers, u32 blgp, u32 *copy) {
  static const u8 source[8][4] = {{0, 1, 2, 3}, {0, 1, 0, 1}, {2, 3, 2, 3}, {1, 2, 3, 0},
                                  {0, 0, 0, 0}, {1, 1, 1, 1}, {2, 2, 2, 2}, {3, 3, 3, 3}};
  for (size_t group = 0; group < 4 * (size_t)registers; group++)
    memcpy(copy + group * 16, words + (group / 4 * 4 + source[blgp][group % 4]) * 16, 16 * sizeof *copy);
  return copy;
}

// Each pair of A's elements stands for four along k, and their indices say which two.
static void unpack_indices(const struct matrix_plan *plan, const u32 *words, u32 *lines) {
  for (u32 k = 0; k < plan->a.depth; k++)
    for (u32 x = 0; x < plan->a.width; x += VECTOR_LANES) {
      u32v index = *vector_at(words, plan->index[k].word + x) >> plan->index[k].bit & 3;
      *vector_at(lines, k * plan->a.width + x) = (index + k / 2 * 4) * plan->b.width;
    }
}

// Multiplying

struct k_range {
  u32 first, end;
};

// gcc would load it again for each use, and loads are what limits the loop.
ALWAYS_INLINE f32v in_register(const f32 *words) {
  f32v vector = (f32v)*vector_at(words, 0);
#if HOST_HAS_V3
  __asm__("" : "+v"(vector));
#endif
  return vector;
}

// Two strips at a time give the host eight chains of multiply-adds, which hides their latency.
ALWAYS_INLINE void multiply_wide_tiles(const struct matrix_plan *plan, const struct workspace *work,
                                       struct k_range range, const f32 *c, f32 *d, bool is_sparse) {
  size_t a_width = plan->a.width, b_width = plan->b.width;
  EACH_STRIP_PAIR (tiles, plan) {
    f32v sum[2][TILE_ROWS];
    EACH_STRIP_ROW (strip, row) sum[strip][row] = (f32v)*vector_at(c, strip_d(tiles, strip, row));
    const f32 *a = work->a + range.first * a_width, *end = work->a + range.end * a_width;
    const f32 *b = work->b + range.first * b_width;
    do {
      f32v line[2];
      EACH_STRIP_ROW (strip, row) {
        const f32 *factor = a + strip_a(tiles, strip, row);
        if (is_sparse || row == 0)
          line[strip] = in_register((is_sparse ? work->b + work->index[factor - work->a] : b) + strip_b(tiles, strip));
        sum[strip][row] = fma_f32v(splat_f32(*factor), line[strip], sum[strip][row]);
      }
      b += b_width;
    } while ((a += a_width) != end);
    // Which NaN a host's instruction passes on is the compiler's choice.
    EACH_STRIP_ROW (strip, row) *vector_at(d, strip_d(tiles, strip, row)) = with_plain_nans(sum[strip][row]);
  }
}

// Where a vector spans a tile, the host has registers for sixteen chains, whose factors lie at constant offsets.
static void multiply_tall_tiles(const struct matrix_plan *plan, const struct workspace *work, struct k_range range,
                                const f32 *c, f32 *d) {
  enum { ROWS = 4 * TILE_ROWS };
  size_t a_width = plan->a.width, b_width = plan->b.width;
  for (const struct matrix_tile *tiles = plan->tiles; tiles < plan->tiles + plan->tile_count;
       tiles += ROWS / TILE_ROWS) {
    f32v sum[ROWS];
    UNROLLED for (u32 row = 0; row < ROWS; row++) sum[row] =
        (f32v)*vector_at(c, tiles[row / TILE_ROWS].d[row % TILE_ROWS]);
    const f32 *a = work->a + range.first * a_width + tiles->a[0], *b = work->b + range.first * b_width + tiles->b;
    for (u32 left = range.end - range.first; left; left--, a += a_width, b += b_width) {
      f32v line = in_register(b);
      UNROLLED for (u32 row = 0; row < ROWS; row++) sum[row] = fma_f32v(splat_f32(a[row]), line, sum[row]);
    }
    UNROLLED for (u32 row = 0; row < ROWS; row++) {
      *vector_at(d, tiles[row / TILE_ROWS].d[row % TILE_ROWS]) = with_plain_nans(sum[row]);
    }
  }
}

// Sixteen blocks of 4 x 4: a vector holds a row of several of them.
static void multiply_narrow_tiles(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d) {
  for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count;
       tile += VECTOR_LANES / NARROW_TILE)
    for (u32 row = 0; row < TILE_ROWS; row++) {
      f32v sum = (f32v)*vector_at(c, tile->d[row]);
      for (size_t k = 0; k < plan->a.depth; k++)
        sum = fma_f32v((f32v)narrow_factors(work->a + k * plan->a.width, tile, row),
                       (f32v)*vector_at(work->b, k * plan->b.width + tile->b), sum);
      *vector_at(d, tile->d[row]) = with_plain_nans(sum);
    }
}

// `c` and `d` are the same or do not overlap.
static void multiply(const struct matrix_plan *plan, const struct workspace *work, struct k_range range, const f32 *c,
                     f32 *d) {
  if (plan->tile_columns == NARROW_TILE) multiply_narrow_tiles(plan, work, c, d);
  else if (plan->is_sparse) multiply_wide_tiles(plan, work, range, c, d, true);
  else if (plan->has_tall_tiles && (int)VECTOR_LANES == WIDE_TILE) multiply_tall_tiles(plan, work, range, c, d);
  else multiply_wide_tiles(plan, work, range, c, d, false);
}

static const _Alignas(64) f32 zeros[MAX_MATRIX_RESULT];

static void unpack_scales(const struct wave *wave, const struct matrix_scale *scale, const struct operand *operand,
                          u32 block, u32 width, f32 *line) {
  for (u32 x = 0; x < width; x += VECTOR_LANES)
    *vector_at(line, x) =
        operand->kind == OPERAND_VECTOR
            ? item_decode(scale->type, *vector_at(vgpr_of(wave, operand), scale->block[block].word + x),
                          scale->block[block].bit)
            : item_decode(scale->type, splat_u32(scalar32(wave, operand)), 0);
}

static inline f64v doubles(const f32 *values) { return widened_half(*(const f32h *)values); }

// Each block of k is summed first and scaled afterwards, in f64, where scales that cancel cannot overflow.
static void multiply_scaled(const struct wave *wave, const struct insn *insn, struct workspace *work, const f32 *c) {
  const struct matrix_plan *plan = insn->detail;
  u32 block_depth = plan->a.depth / plan->scale_blocks;
  for (u32 block = 0; block < plan->scale_blocks; block++, c = work->d) {
    _Alignas(64) f32 scale_a[32], scale_b[32], partial[MAX_MATRIX_RESULT];
    unpack_scales(wave, &plan->scale_a, &insn->operand[MATRIX_SCALE_A], block, plan->a.width, scale_a);
    unpack_scales(wave, &plan->scale_b, &insn->operand[MATRIX_SCALE_B], block, plan->b.width, scale_b);
    multiply(plan, work, (struct k_range){block * block_depth, (block + 1) * block_depth}, zeros, partial);
    for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile++)
      for (u32 row = 0; row < TILE_ROWS; row++)
        for (u32 x = 0; x < plan->tile_columns; x += HALF_LANES) {
          u32 at = tile->d[row] + x;
          f64v scaled = doubles(partial + at) * doubles(scale_b + tile->b + x) * (f64)scale_a[tile->a[row]];
          *(f32h *)(work->d + at) = __builtin_convertvector(scaled + doubles(c + at), f32h);
        }
  }
  for (u32 at = 0; at < plan->items * wave->lanes; at += VECTOR_LANES)
    *vector_at(work->d, at) = with_plain_nans((f32v)*vector_at(work->d, at));
}

// Accumulating

static inline struct place place_of(const struct matrix_plan *plan, const struct item_type *type, u32 item, u32 lanes) {
  if (type->bits == 32 || plan->is_unpacked) return (struct place){item * lanes, plan->half_shift};
  return (struct place){item / 2 * lanes, item % 2 * 16};
}

// C as one word for each element: an f32, or an integer as it is.
static const f32 *load_c(const struct wave *wave, const struct matrix_plan *plan, const struct operand *operand,
                         f32 *staged) {
  bool is_vector = operand->kind == OPERAND_VECTOR, is_narrow = plan->c_type->bits == 16;
  if (is_vector && !is_narrow && plan->c_kept == ~0U && !plan->c_flipped) return (const f32 *)vgpr_of(wave, operand);
  for (u32 item = 0; item < plan->items; item++) {
    struct place place = place_of(plan, plan->c_type, item, wave->lanes);
    for (u32 lane = 0; lane < wave->lanes; lane += VECTOR_LANES) {
      u32v value =
          is_vector ? *vector_at(vgpr_of(wave, operand), place.word + lane) : splat_u32(scalar32(wave, operand));
      if (is_narrow) value = item_decode(plan->c_type, value, is_vector ? place.bit : 0);
      *vector_at(staged, item * wave->lanes + lane) = (value & plan->c_kept) ^ plan->c_flipped;
    }
  }
  return staged;
}

static void store_narrow(const struct wave *wave, const struct matrix_plan *plan, const f32 *sums, bool saturates,
                         u32 *d) {
  for (u32 item = 0; item < plan->items; item++) {
    struct place place = place_of(plan, plan->d_type, item, wave->lanes);
    for (u32 lane = 0; lane < wave->lanes; lane += VECTOR_LANES) {
      u32v *word = vector_at(d, place.word + lane);
      f32v sum = (f32v)*vector_at(sums, item * wave->lanes + lane);
      u32v code = item_narrowed(plan->d_type, sum, saturates);
      *word = (*word & ~(0xffffU << place.bit)) | code << place.bit;
    }
  }
}

static void add_integers(const f32 *c, f32 *sums, u32 count, bool saturates) {
  for (u32 at = 0; at < count; at += VECTOR_LANES) {
    u32v start = *vector_at(c, at), added = (u32v) __builtin_convertvector((f32v)*vector_at(sums, at), i32v);
    u32v sum = start + added, overflows = (u32v)((i32v)((start ^ sum) & (added ^ sum)) < 0);
    *vector_at(sums, at) = saturates ? choose(overflows, (start >> 31) + INT32_MAX, sum) : sum;
  }
}

// An infinite sum of finite values becomes the largest f32.
static void saturate_floats(const struct matrix_plan *plan, struct workspace *work, const f32 *c) {
  for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile++)
    for (u32 row = 0; row < TILE_ROWS; row++)
      for (u32 x = 0; x < plan->tile_columns; x++) {
        f32 *sum = &work->d[tile->d[row] + x];
        bool overflowed = isinf(*sum) && !isinf(c[tile->d[row] + x]);
        for (u32 k = 0; overflowed && k < plan->a.depth; k++) {
          u32 a = k * plan->a.width + tile->a[row], line = plan->is_sparse ? work->index[a] : k * plan->b.width;
          overflowed = !isinf(work->a[a]) && !isinf(work->b[line + tile->b + x]);
        }
        if (overflowed) *sum = copysignf(__FLT_MAX__, *sum);
      }
}

static void negate_nans(f32 *sums, u32 count) {
  for (u32 at = 0; at < count; at += VECTOR_LANES) *vector_at(sums, at) |= nan_lanes(*vector_at(sums, at)) & SIGN32;
}

enum step matrix_run(struct wave *wave, const struct insn *insn) {
  const struct matrix_plan *plan = insn->detail;
  const struct operand *operand = insn->operand;
  struct workspace work;
  unpack(wave, plan, &plan->a, vgpr_of(wave, &operand[MATRIX_A]), work.a);
  const u32 *b = vgpr_of(wave, &operand[MATRIX_B]);
  if (plan->b_permutation) b = permute_lanes(b, operand[MATRIX_B].count, plan->b_permutation, work.index);
  unpack(wave, plan, &plan->b, b, work.b);
  if (plan->is_sparse) unpack_indices(plan, vgpr_of(wave, &operand[MATRIX_C]), work.index);
  if (plan->flushes) {
    flush_lines(&plan->a, work.a);
    flush_lines(&plan->b, work.b);
  }
  const f32 *c = load_c(wave, plan, &operand[plan->is_sparse ? MATRIX_D : MATRIX_C], work.c);
  f32 *d = (f32 *)vgpr_of(wave, &operand[MATRIX_D]);

  struct k_range all = {0, plan->a.depth};
  u32 count = plan->items * wave->lanes;
  bool saturates = plan->obeys_overflow_mode && (wave->mode >> MODE_FP16_OVERFLOW & 1);
  bool is_integer = item_is_integer(plan->d_type), is_narrow = plan->d_type->bits == 16;
  bool overlaps = c != d && (uintptr_t)c < (uintptr_t)(d + count) && (uintptr_t)d < (uintptr_t)(c + count);
  if (LIKELY(!(saturates || is_integer || is_narrow || overlaps || plan->scale_blocks))) {
    if (plan->sums) multiply_as_chip(plan, &work, c, d, false);
    else multiply(plan, &work, all, c, d);
    if (plan->negates_nans) negate_nans(d, count);
    if (plan->flushes) flush_below(0x1p-126F, d, count);
    return STEP_NEXT;
  }

  if (plan->scale_blocks) multiply_scaled(wave, insn, &work, c);
  else if (plan->sums) multiply_as_chip(plan, &work, c, work.d, saturates);
  else multiply(plan, &work, all, is_integer ? zeros : c, work.d);
  if (plan->negates_nans) negate_nans(work.d, count);
  if (plan->flushes) flush_below(0x1p-126F, work.d, count);
  if (is_integer) add_integers(c, work.d, count, saturates || plan->clamps);
  else if (saturates && plan->a.type->bits < 32) saturate_floats(plan, &work, c);
  if (is_narrow) store_narrow(wave, plan, work.d, saturates, (u32 *)d);
  else memcpy(d, work.d, count * sizeof *d);
  return STEP_NEXT;
}

// f64: an element is the same lane of two registers.

static f64 load_f64(const struct wave *wave, const struct operand *operand, u32 word, u32 negation) {
  u64 bits = operand->kind == OPERAND_VECTOR
                 ? vgpr_of(wave, operand)[word] | (u64)vgpr_of(wave, operand)[word + wave->lanes] << 32
                 : scalar64(wave, operand);
  return f64_of(bits ^ (u64)negation << 32);
}

enum step matrix_run_f64(struct wave *wave, const struct insn *insn) {
  const struct matrix_plan *plan = insn->detail;
  enum { DEPTH = 4, WIDTH = 16 };
  f64 a[DEPTH][WIDTH], b[DEPTH][WIDTH];
  for (u32 k = 0; k < DEPTH; k++)
    for (u32 x = 0; x < WIDTH; x++) {
      a[k][x] = load_f64(wave, &insn->operand[MATRIX_A], plan->a.line[k].word + x, plan->a.negation);
      b[k][x] = load_f64(wave, &insn->operand[MATRIX_B], plan->b.line[k].word + x, plan->b.negation);
    }
  u32 d[2 * TILE_ROWS * MAX_LANES];
  for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile++)
    for (u32 row = 0; row < TILE_ROWS; row++)
      for (u32 x = 0; x < plan->tile_columns; x++) {
        u32 word = tile->d[row] + tile->d[row] / MAX_LANES * MAX_LANES + x;
        f64 sum = load_f64(wave, &insn->operand[MATRIX_C], word, plan->c_flipped);
        for (u32 k = 0; k < DEPTH; k++) sum = fma(a[k][tile->a[row]], b[k][tile->b + x], sum);
        u64 bits = isnan(sum) ? 0x7ff8000000000000 | (u64)plan->negates_nans << 63 : f64_bits(sum);
        d[word] = (u32)bits;
        d[word + MAX_LANES] = (u32)(bits >> 32);
      }
  memcpy(vgpr_of(wave, &insn->operand[MATRIX_D]), d, sizeof(u32) * 2 * plan->items * MAX_LANES);
  return STEP_NEXT;
}
