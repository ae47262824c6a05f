// A matrix product whose sums are a measured chip's (chip_sum.h).
#include "isa/ops/chip_sum.h"
#include "isa/ops/matrix_work.h"

struct factors {
  _Alignas(64) f32 significand[MOST_FACTORS];
  i32 exponent[MOST_FACTORS];
};

struct chip_product {
  const struct matrix_plan *plan;
  const u32 *index;
  bool saturates;
  struct factors a, b;
};

// Returns whether any is infinite or a NaN, or could make a product that is.
static bool split(enum chip_sums chip, const struct matrix_input *input, const f32 *values, struct factors *factors) {
  i32v is_ordinary = splat_i32(-1);
  for (size_t at = 0; at < (size_t)input->depth * input->width; at += VECTOR_LANES) {
    f32v value = (f32v)*vector_at(values, at);
    struct sum_term term = factor_of(chip, value, input->type->bias);
    *vector_at(factors->significand, at) = (u32v)term.significand;
    *vector_at(factors->exponent, at) = (u32v)term.exponent;
    is_ordinary &= abs_f32v(value) < 0x1p60F;
  }
  return any_lane(~is_ordinary);
}

ALWAYS_INLINE struct sum_term one_factor(const struct factors *factors, size_t at) {
  return (struct sum_term){splat_f32(factors->significand[at]), splat_i32(factors->exponent[at])};
}

// A 16-bit sum is narrowed after every step, and bf16 by cutting.
static f32v narrowed_sum(const struct item_type *type, f32v sum, bool saturates) {
  bool is_bf16 = type->exponent_bits == 8;
  u32v code = is_bf16 ? (u32v)sum >> 16 : item_narrowed(type, sum, saturates);
  code = choose((u32v)sum == FACTOR_NAN, splat_u32(is_bf16 ? 0xfffd : 0xfe3d), code);
  return is_bf16 ? (f32v)(code << 16) : widened_f16(code & (u32v)(code != 0x8000));
}

// A vector of one row of D, which starts in that tile.
ALWAYS_INLINE f32v sum_vector(const struct chip_product *product, struct sum_step step, bool is_plain,
                              const struct matrix_tile *tile, u32 row, size_t column, f32v sum) {
  const struct matrix_plan *plan = product->plan;
  for (size_t first = 0; first < plan->a.depth; first += step.count) {
    struct sum_term products[MOST_STEP];
    if (!step.count) __builtin_unreachable(); // or gcc takes `products` for unwritten
    i32v has_nan = {0};
    _Pragma("GCC unroll 16") for (size_t i = 0; i < step.count; i++) {
      size_t line = (first + i) * plan->a.width;
      size_t at =
          column + (!is_plain && plan->is_sparse ? product->index[line + tile->a[row]] : (first + i) * plan->b.width);
      struct sum_term a = one_factor(&product->a, line + tile->a[row]);
      struct sum_term b = {(f32v)*vector_at(product->b.significand, at), (i32v)*vector_at(product->b.exponent, at)};
      if (!is_plain && plan->tile_columns == NARROW_TILE)
        a = (struct sum_term){(f32v)narrow_factors(product->a.significand + line, tile, row),
                              (i32v)narrow_factors(product->a.exponent + line, tile, row)};
      if (!is_plain) has_nan |= unordered_f32v(a.significand, b.significand);
      products[i] = product_of(a, b);
    }
    f32v result = chip_step(step, products, sum);
    sum = is_plain ? result : with_specials(step, products, has_nan, sum, result);
    if (!is_plain && plan->d_type->bits == 16) sum = narrowed_sum(plan->d_type, sum, product->saturates);
  }
  return sum;
}

static NOINLINE f32v any_vector(const struct chip_product *product, struct sum_step step,
                                const struct matrix_tile *tile, u32 row, size_t column, f32v sum) {
  return sum_vector(product, step, false, tile, row, column, sum);
}

// Where no product is special, a sum can be only if C is, or is near enough to overflow.
ALWAYS_INLINE void multiply(const struct chip_product *product, struct sum_step step, bool is_plain, const f32 *c,
                            f32 *d) {
  const struct matrix_plan *plan = product->plan;
  u32 tiles_in_vector = plan->tile_columns == NARROW_TILE ? VECTOR_LANES / NARROW_TILE : 1;
  for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile += tiles_in_vector)
    for (u32 row = 0; row < TILE_ROWS; row++)
      for (u32 x = 0; x < plan->tile_columns; x += VECTOR_LANES) {
        f32v sum = (f32v)*vector_at(c, tile->d[row] + x);
        *vector_at(d, tile->d[row] + x) = (u32v)(is_plain && !any_lane(~(abs_f32v(sum) < 0x1p127F))
                                                     ? sum_vector(product, step, true, tile, row, tile->b + x, sum)
                                                     : any_vector(product, step, tile, row, tile->b + x, sum));
      }
}

void multiply_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d,
                      bool saturates) {
  bool is_dense = !plan->is_sparse && plan->tile_columns != NARROW_TILE && plan->d_type->bits == 32;
  if (is_dense && plan->a.type->bits == 16 && multiply_ordinary_as_chip(plan, work, c, d)) return;
  struct chip_product product;

  product.plan = plan, product.index = work->index, product.saturates = saturates;
  enum chip_sums chip = plan->sums;
  bool has_specials = split(chip, &plan->a, work->a, &product.a);
  has_specials |= split(chip, &plan->b, work->b, &product.b);
  u32 bits = plan->a.type->bits,
      count = MIN(chip == SUMS_RDNA3 ? 2 : (chip == SUMS_RDNA4 ? 64 : 128) / bits, plan->a.depth);
  struct sum_step step = {chip, count, bits == 8, plan->d_type->exponent_bits == 5};
  if (has_specials || !is_dense) multiply(&product, step, false, c, d);
  else multiply(&product, step, true, c, d);
}
