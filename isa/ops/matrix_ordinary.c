// The sums of chip_sum.h for 16-bit factors, where no sum can overflow or be denormal. A power of two is then a normal
// float, so its bits serve as its exponent, and it scales a value exactly. That takes half as many operations.
#include "isa/ops/chip_sum.h"
#include "isa/ops/matrix_work.h"

enum { BINADE = 1 << 23, EXPONENT_FIELD = 0xff * BINADE };
#define POWER(exponent) ((127 + (exponent)) * BINADE)
#define FLOATS_AT(values) (*(f32v *)(values))

ALWAYS_INLINE i32v floor_of(f32v units) { return cut(floor_f32v(units)); }

// The least and the largest magnitude of some values. Less one, a zero wraps round and is never the least.
struct magnitudes {
  u32v least_less_one, largest;
};
#define NO_MAGNITUDES ((struct magnitudes){splat_u32(~0U), splat_u32(0)})

ALWAYS_INLINE void add_magnitude(struct magnitudes *found, u32v magnitude) {
  found->least_less_one = min_u32v(found->least_less_one, magnitude - 1);
  found->largest = max_u32v(found->largest, magnitude);
}

// Whether each is zero, or lies from 2^least to 2^most.
ALWAYS_INLINE bool are_within(struct magnitudes found, i32 least, i32 most) {
  return !any_lane((found.least_less_one < (u32)POWER(least) - 1) | (found.largest > (u32)POWER(most)));
}

#define EACH_VECTOR_OF(at, count) _Pragma("GCC unroll 4") for (size_t at = 0; at < (count); at += VECTOR_LANES)

ALWAYS_INLINE bool are_ordinary_sums(const f32 *values, size_t count) {
  struct magnitudes found = NO_MAGNITUDES;
  EACH_VECTOR_OF(at, count) add_magnitude(&found, (u32v)FLOATS_AT(values + at) & INT32_MAX);
  return are_within(found, -80, 100);
}

// 2^(exponent + more) of each factor, and 0 for a zero. A denormal has its format's least exponent.
// Returns whether the factors are ordinary.
ALWAYS_INLINE bool find_powers(const struct matrix_input *input, const f32 *values, f32 *powers, i32 more) {
  size_t count = (size_t)input->depth * input->width;
  i32v least = splat_i32(POWER(1 - input->type->bias));
  struct magnitudes found = NO_MAGNITUDES;
  EACH_VECTOR_OF(at, count) {
    i32v magnitude = (i32v)FLOATS_AT(values + at) & INT32_MAX;
    add_magnitude(&found, (u32v)magnitude);
    FLOATS_AT(powers + at) = (f32v)((max_i32v(magnitude & EXPONENT_FIELD, least) + more * BINADE) & (magnitude > 0));
  }
  return are_within(found, -28, 28);
}

// The factors of one step, for some columns of one row.
struct step_factors {
  const f32 *a, *b, *a_powers, *b_powers;
  size_t a_width, b_width;
};

ALWAYS_INLINE f32v product_at(struct step_factors f, size_t k) {
  return f.a[k * f.a_width] * FLOATS_AT(f.b + k * f.b_width);
}

// Of `count` products. Where all are zero it is too small to matter.
ALWAYS_INLINE i32v largest_power(struct step_factors f, size_t first, size_t count) {
  i32v largest = splat_i32(POWER(-94));
  f.a = f.a_powers, f.b = f.b_powers;
  UNROLLED for (size_t k = first; k < first + count; k++) largest = max_i32v(largest, (i32v)product_at(f, k));
  return largest;
}

ALWAYS_INLINE f32v inverse(i32v power) { return (f32v)(2 * POWER(0) - power); }
ALWAYS_INLINE i32v floored(i32v units, i32v unit, i32v larger_unit) {
  return units >> min_i32v((larger_unit - unit) >> 23, splat_i32(31));
}
ALWAYS_INLINE f32v value_in(i32v units, i32v unit) { return __builtin_convertvector(units, f32v) * (f32v)unit; }

// A product counts as four times as large as C when the unit is chosen; A's powers have that factor.
// The unit has C's sign, so a term of the other sign is negative in it, and its bits are inverted by taking 1 off.
ALWAYS_INLINE f32v rdna3_sum(struct step_factors f, f32v c) {
  struct step_factors powers = {f.a_powers, f.b_powers, .a_width = f.a_width, f.b_width};
  i32v largest = max_i32v(max_i32v((i32v)product_at(powers, 0), (i32v)product_at(powers, 1)), (i32v)c & EXPONENT_FIELD);
  u32v signed_largest = (u32v)largest | ((u32v)c & SIGN32);
  f32v scale = (f32v)(2U * POWER(13) - signed_largest), first = product_at(f, 0) * scale,
       second = product_at(f, 1) * scale;
  u32v units = (u32v)cut(c * scale) + (u32v)cut(first) + (u32v)cut(second) - ((u32v)first >> 31) - ((u32v)second >> 31);
  // Where every term is zero, so is the unit; and a zero is positive.
  return fma_f32v(__builtin_convertvector((i32v)units, f32v), (f32v)signed_largest * 0x1p-26F, splat_f32(0));
}

ALWAYS_INLINE f32v rdna4_sum(struct step_factors f, f32v c) {
  i32v units[2], sums[2], power = (i32v)c & EXPONENT_FIELD;
  UNROLLED for (size_t pair = 0; pair < 2; pair++) {
    units[pair] = largest_power(f, 2 * pair, 2) - 24 * BINADE;
    f32v scale = inverse(units[pair]);
    sums[pair] = floor_of(product_at(f, 2 * pair) * scale) + floor_of(product_at(f, 2 * pair + 1) * scale);
  }
  i32v unit = max_i32v(max_i32v(units[0], units[1]), power - 26 * BINADE);
  return value_in(floored(sums[0], units[0], unit) + floored(sums[1], units[1], unit) +
                      (floor_of(c * inverse(unit)) & (power >= unit)),
                  unit);
}

// Their sum may need more than 32 bits.
ALWAYS_INLINE f32v rounded_sum(i32v units, f32v more) {
  return narrowed_f64(floored_to_31_bits(widened_i32(units, false) + widened_f32(more, false)),
                      floored_to_31_bits(widened_i32(units, true) + widened_f32(more, true)));
}

ALWAYS_INLINE f32v cdna3_sum(struct step_factors f, f32v c) {
  i32v products_unit = largest_power(f, 0, 8) - 24 * BINADE, units = {0};
  f32v scale = inverse(products_unit);
  UNROLLED for (size_t k = 0; k < 8; k++) units += cut(product_at(f, k) * scale);
  i32v c_unit = max_i32v(products_unit, ((i32v)c & EXPONENT_FIELD) - 24 * BINADE);
  i32v unit = max_i32v(products_unit, c_unit - 8 * BINADE);
  f32v more = value_in(floor_of(c * inverse(c_unit)), c_unit - unit + POWER(0));
  return rounded_sum(floored(units, products_unit, unit), more) * (f32v)unit;
}

ALWAYS_INLINE void sum_tiles(const struct matrix_plan *plan, struct step_factors all, enum chip_sums chip, size_t step,
                             const f32 *c, f32 *d) {
  for (const struct matrix_tile *tile = plan->tiles; tile < plan->tiles + plan->tile_count; tile++)
    for (size_t x = 0; x < WIDE_TILE; x += VECTOR_LANES) {
      f32v sum[TILE_ROWS];
      UNROLLED for (u32 row = 0; row < TILE_ROWS; row++) sum[row] = FLOATS_AT(c + tile->d[row] + x);
      for (size_t k = 0; k < plan->a.depth; k += step) UNROLLED for (u32 row = 0; row < TILE_ROWS; row++) {
          struct step_factors f = all;
          size_t in_a = k * f.a_width + tile->a[row], in_b = k * f.b_width + tile->b + x;
          f.a += in_a, f.a_powers += in_a, f.b += in_b, f.b_powers += in_b;
          sum[row] = chip == SUMS_CDNA3   ? cdna3_sum(f, sum[row])
                     : chip == SUMS_RDNA3 ? rdna3_sum(f, sum[row])
                                          : rdna4_sum(f, sum[row]);
        }
      UNROLLED for (u32 row = 0; row < TILE_ROWS; row++) FLOATS_AT(d + tile->d[row] + x) = sum[row];
    }
}

bool multiply_ordinary_as_chip(const struct matrix_plan *plan, const struct workspace *work, const f32 *c, f32 *d) {
  _Alignas(64) f32 a_powers[MOST_FACTORS], b_powers[MOST_FACTORS];
  if ((plan->sums == SUMS_CDNA3 && plan->a.depth % 8) ||
      !find_powers(&plan->a, work->a, a_powers, plan->sums == SUMS_RDNA3 ? 2 : 0) ||
      !find_powers(&plan->b, work->b, b_powers, 0) ||
      !are_ordinary_sums(c, (size_t)plan->tile_count * TILE_ROWS * WIDE_TILE))
    return false;
  struct step_factors all = {work->a, work->b, a_powers, b_powers, plan->a.width, plan->b.width};
  if (plan->sums == SUMS_CDNA3) sum_tiles(plan, all, SUMS_CDNA3, 8, c, d);
  else if (plan->sums == SUMS_RDNA3) sum_tiles(plan, all, SUMS_RDNA3, 2, c, d);
  else sum_tiles(plan, all, SUMS_RDNA4, 4, c, d);
  return true;
}
