// One step of a matrix or dot product's sum, bit for bit as a chip gives it, for a vector of results at once.
// docs/matrix.md has the rules in words, and what they were held against.
#pragma once

#include "isa/ops/item.h"

enum { MOST_STEP = 16, NO_EXPONENT = -1000, LEAST_F32_EXPONENT = -126 };
#define INVALID_NAN 0xffc00000U
#define FACTOR_NAN 0xffc00a3dU

// A value as significand * 2^exponent. A denormal has its format's least exponent, and a zero takes no part in
// choosing one. The product of two significands is exact, and is not normalised.
struct sum_term {
  f32v significand;
  i32v exponent;
};

ALWAYS_INLINE i32v splat_i32(i32 value) { return (i32v)splat_u32((u32)value); }
ALWAYS_INLINE i32v finite_lanes(f32v values) { return abs_f32v(values) < INFINITY; }

ALWAYS_INLINE struct sum_term term_of(f32v value, i32 least_exponent) {
  i32v field = (i32v)abs_f32v(value) >> 23;
  i32v exponent = max_i32v(field - 127, splat_i32(least_exponent)) & (field < 255);
  f32v denormal = __builtin_convertvector((i32v)abs_f32v(value), f32v) * 0x1p-23F;
  u32v significand = choose(field == 0, (u32v)denormal | ((u32v)value & SIGN32), (u32v)value - ((u32v)exponent << 23));
  return (struct sum_term){(f32v)significand, choose(value == 0, splat_i32(NO_EXPONENT), exponent)};
}

ALWAYS_INLINE struct sum_term product_of(struct sum_term a, struct sum_term b) {
  return (struct sum_term){a.significand * b.significand, a.exponent + b.exponent};
}

ALWAYS_INLINE f32v power_of_two(i32v exponent) { return (f32v)((u32v)(exponent + 127) << 23); }

// In units of 2^unit. One that is far below a unit keeps only its sign.
ALWAYS_INLINE f32v in_units(struct sum_term term, i32v unit) {
  return term.significand * power_of_two(max_i32v(term.exponent - unit, splat_i32(-60)));
}

// An infinity or a NaN gives some number, which with_specials then replaces.
ALWAYS_INLINE i32v cut(f32v units) {
  INTRINSIC_OR_LANES(i32v, X86(cvttps_epi32)(units), isfinite(units[i]) ? (i32)units[i] : 0);
}

// Sums wrap, since they may hold such numbers.
struct unit_sum {
  u32v units;
  i32v unit;
};

ALWAYS_INLINE u32v floored_to(struct unit_sum sum, i32v unit) {
  return (u32v)((i32v)sum.units >> min_i32v(unit - sum.unit, splat_i32(31)));
}

// Every `stride`th product, each cut or floored to 24 bits below the largest exponent among them.
ALWAYS_INLINE struct unit_sum aligned_sum(const struct sum_term *products, u32 count, u32 stride, bool floors) {
  struct unit_sum sum = {.unit = products[0].exponent};
  _Pragma("GCC unroll 8") for (u32 i = stride; i < count; i += stride) sum.unit =
      max_i32v(sum.unit, products[i].exponent);
  sum.unit -= 24;
  _Pragma("GCC unroll 8") for (u32 i = 0; i < count; i += stride) {
    f32v units = in_units(products[i], sum.unit);
    sum.units += (u32v)cut(floors ? floor_f32v(units) : units);
  }
  return sum;
}

// Half of (units + more) * 2^unit, exactly.
ALWAYS_INLINE f64v value_of(struct unit_sum sum, f32v more, bool upper) {
  i32v field = max_i32v(sum.unit, splat_i32(-500)) + 1023;
  u64v power = zero_extended(HALF_OF(field, upper)) << 52;
  return (widened_i32((i32v)sum.units, upper) + widened_f32(more, upper)) * (f64v)power;
}

ALWAYS_INLINE f64v floored_to_31_bits(f64v value) {
  u64 dropped = low_bits(52 - 31);
  return (f64v)(((u64v)value + ((u64v)(value < 0) & dropped)) & ~dropped);
}

ALWAYS_INLINE f32v cdna3_step(const struct sum_term *products, u32 count, bool has_bytes, struct sum_term c) {
  struct unit_sum sum = aligned_sum(products, count, has_bytes ? 2 : 1, false);
  if (has_bytes) {
    struct unit_sum odd = aligned_sum(products + 1, count - 1, 2, false);
    i32v unit = max_i32v(sum.unit, odd.unit);
    sum = (struct unit_sum){floored_to(sum, unit) + floored_to(odd, unit), unit};
  }
  i32v c_unit = max_i32v(sum.unit, max_i32v(c.exponent, splat_i32(LEAST_F32_EXPONENT)) - 24),
       unit = max_i32v(sum.unit, c_unit - 8);
  sum = (struct unit_sum){floored_to(sum, unit), unit};
  f32v more = floor_f32v(in_units(c, c_unit)) * power_of_two(c_unit - unit);
  if (has_bytes) more = choose(c.exponent < c_unit - 1, splat_f32(0), more);
  return narrowed_f64(floored_to_31_bits(value_of(sum, more, false)), floored_to_31_bits(value_of(sum, more, true)));
}

// The adder works in C's sign, and inverts the bits of a term of the other sign where it should negate it.
ALWAYS_INLINE struct unit_sum rdna3_step(const struct sum_term products[2], struct sum_term c) {
  i32v unit = max_i32v(max_i32v(products[0].exponent, products[1].exponent) - 24, c.exponent - 26);
  u32v sign = (u32v)((i32v)c.significand >> 31), units = (u32v)cut(abs_f32v(in_units(c, unit)));
  _Pragma("GCC unroll 2") for (u32 i = 0; i < 2; i++) units +=
      (u32v)cut(abs_f32v(in_units(products[i], unit))) ^ (u32v)((i32v)products[i].significand >> 31) ^ sign;
  return (struct unit_sum){(units ^ sign) - sign, unit};
}

// The products of one register are added first.
ALWAYS_INLINE struct unit_sum rdna4_step(const struct sum_term *products, u32 count, bool has_bytes,
                                         struct sum_term c) {
  enum { LEAST_UNIT = -152 };
  u32 group = has_bytes ? 4 : 2;
  struct unit_sum first = aligned_sum(products, group, 1, true);
  struct unit_sum second =
      count > group ? aligned_sum(products + group, group, 1, true) : (struct unit_sum){.unit = first.unit};
  i32v unit = max_i32v(max_i32v(first.unit, second.unit), max_i32v(c.exponent - 26, splat_i32(LEAST_UNIT)));
  u32v own = (u32v)(cut(floor_f32v(in_units(c, unit))) & (c.exponent >= unit));
  return (struct unit_sum){floored_to(first, unit) + floored_to(second, unit) + own, unit};
}

// For a later rounding to f16, which must be the only one.
ALWAYS_INLINE u32v rounded_to_odd(u32v units) {
  u32v odd = (units & ~63U) | ((u32v)((units & 63) != 0) & 64);
  return choose(units + (1U << 24) > 1U << 25, odd, units);
}

ALWAYS_INLINE f32v rounded_then_flushed(struct unit_sum sum) {
  f32v rounded = __builtin_convertvector((i32v)sum.units, f32v);
  i32v field = ((i32v)abs_f32v(rounded) >> 23) + sum.unit;
  u32v bits = choose(field > 254, ((u32v)rounded & SIGN32) | F32_INFINITY, (u32v)rounded + ((u32v)sum.unit << 23));
  return (f32v)(bits & (u32v)((field > 0) & (rounded != 0)));
}

struct sum_step {
  enum chip_sums chip;
  u32 count;              // of products
  bool has_bytes, is_f16; // the factors; the result
};

// Where every term is finite. `c` is the sum so far.
ALWAYS_INLINE f32v chip_step(struct sum_step step, const struct sum_term *products, f32v c) {
  if (step.chip == SUMS_CDNA3) return cdna3_step(products, step.count, step.has_bytes, term_of(c, LEAST_F32_EXPONENT));
  struct unit_sum sum = step.chip == SUMS_RDNA3
                            ? rdna3_step(products, term_of(flushed_f32v(c), LEAST_F32_EXPONENT))
                            : rdna4_step(products, step.count, step.has_bytes, term_of(c, LEAST_F32_EXPONENT));
  if (step.is_f16) sum.units = rounded_to_odd(sum.units);
  if (step.chip == SUMS_RDNA3) return rounded_then_flushed(sum);
  f32v result = narrowed_f64(value_of(sum, splat_f32(0), false), value_of(sum, splat_f32(0), true));
  return (f32v)((i32v)result & (result != 0));
}

// Mends the lanes that have an infinity or a NaN among their terms.
static inline f32v with_specials(struct sum_step step, const struct sum_term *products, i32v has_nan_factor, f32v c,
                                 f32v result) {
  f32v special = {0};
  for (u32 i = 0; i < step.count; i++) {
    f32v product = products[i].significand;
    if (step.chip == SUMS_CDNA3) product = product * power_of_two(between(products[i].exponent - 64, 0, 127)) * 0x1p64F;
    special += (f32v)((i32v)product & ~finite_lanes(product));
  }
  f32v sum = special + c;
  u32v bits = choose(sum != sum, splat_u32(INVALID_NAN), choose(finite_lanes(sum), result, sum));
  if (step.chip == SUMS_CDNA3) return (f32v)bits;
  bits = choose((c != c) & (special == special), (u32v)c | F32_QUIET_NAN, bits);
  return (f32v)choose(step.has_bytes ? special != special : has_nan_factor, splat_u32(FACTOR_NAN), bits);
}

// RDNA3 flushes the denormals of bf16.
ALWAYS_INLINE struct sum_term factor_of(enum chip_sums chip, f32v value, i32 bias) {
  return term_of(chip == SUMS_RDNA3 ? flushed_f32v(value) : value, 1 - bias);
}
