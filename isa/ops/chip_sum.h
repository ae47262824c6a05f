// One step of a matrix or dot product's sum, bit for bit as a chip gives it, for a chunk of results at once.
// docs/matrix.md has the rules in words, and what they were held against.
#pragma once

#include "isa/ops/item.h"

enum { MOST_STEP = 16, NO_EXPONENT = -1000, LEAST_F32_EXPONENT = -126 };
#define INVALID_NAN 0xffc00000U
#define FACTOR_NAN 0xffc00a3dU

// A value as significand * 2^exponent. A denormal has its format's least exponent, and a zero takes no part in
// choosing one. The product of two significands is exact, and is not normalised.
struct sum_term {
  f32x8 significand;
  i32x8 exponent;
};

ALWAYS_INLINE i32x8 splat_i32(i32 value) { return (i32x8)splat((u32)value); }
ALWAYS_INLINE i32x8 is_finite_chunk(f32x8 values) { return abs_f32x8(values) < INFINITY; }

ALWAYS_INLINE struct sum_term term_of(f32x8 value, i32 least_exponent) {
  i32x8 field = (i32x8)abs_f32x8(value) >> 23;
  i32x8 exponent = max_i32x8(field - 127, splat_i32(least_exponent)) & (field < 255);
  f32x8 denormal = __builtin_convertvector((i32x8)abs_f32x8(value), f32x8) * 0x1p-23F;
  u32x8 significand =
      choose(field == 0, (u32x8)denormal | ((u32x8)value & SIGN32), (u32x8)value - ((u32x8)exponent << 23));
  return (struct sum_term){(f32x8)significand, choose(value == 0, splat_i32(NO_EXPONENT), exponent)};
}

ALWAYS_INLINE struct sum_term product_of(struct sum_term a, struct sum_term b) {
  return (struct sum_term){a.significand * b.significand, a.exponent + b.exponent};
}

ALWAYS_INLINE f32x8 power_of_two(i32x8 exponent) { return (f32x8)((u32x8)(exponent + 127) << 23); }

// In units of 2^unit. One that is far below a unit keeps only its sign.
ALWAYS_INLINE f32x8 in_units(struct sum_term term, i32x8 unit) {
  return term.significand * power_of_two(max_i32x8(term.exponent - unit, splat_i32(-60)));
}

// An infinity or a NaN gives some number, which with_specials then replaces.
ALWAYS_INLINE i32x8 cut(f32x8 units) {
  INTRINSIC_OR_LANES(i32x8, __builtin_ia32_cvttps2dq256(units), isfinite(units[i]) ? (i32)units[i] : 0);
}

// Sums wrap, since they may hold such numbers.
struct unit_sum {
  u32x8 units;
  i32x8 unit;
};

ALWAYS_INLINE u32x8 floored_to(struct unit_sum sum, i32x8 unit) {
  return (u32x8)((i32x8)sum.units >> min_i32x8(unit - sum.unit, splat_i32(31)));
}

// Every `stride`th product, each cut or floored to 24 bits below the largest exponent among them.
ALWAYS_INLINE struct unit_sum aligned_sum(const struct sum_term *products, u32 count, u32 stride, bool floors) {
  struct unit_sum sum = {.unit = products[0].exponent};
  _Pragma("GCC unroll 8") for (u32 i = stride; i < count; i += stride) sum.unit =
      max_i32x8(sum.unit, products[i].exponent);
  sum.unit -= 24;
  _Pragma("GCC unroll 8") for (u32 i = 0; i < count; i += stride) {
    f32x8 units = in_units(products[i], sum.unit);
    sum.units += (u32x8)cut(floors ? floor_f32x8(units) : units);
  }
  return sum;
}

ALWAYS_INLINE f64x4 half_as_f64(i32x8 values, bool upper) {
  typedef i32 i32x4 __attribute__((vector_size(16)));
  i32x4 half =
      upper ? __builtin_shufflevector(values, values, 4, 5, 6, 7) : __builtin_shufflevector(values, values, 0, 1, 2, 3);

#if HOST_HAS_V3 && !defined(__clang__)
  return __builtin_ia32_cvtdq2pd256(half);
#else
  return __builtin_convertvector(half, f64x4);
#endif
}

// Half of (units + more) * 2^unit, exactly.
ALWAYS_INLINE f64x4 value_of(struct unit_sum sum, f32x8 more, bool upper) {
  i32x8 high = (max_i32x8(sum.unit, splat_i32(-500)) + 1023) << 20, zero = {0};
  i32x8 power = upper ? __builtin_shufflevector(zero, high, 0, 12, 0, 13, 0, 14, 0, 15)
                      : __builtin_shufflevector(zero, high, 0, 8, 0, 9, 0, 10, 0, 11);
  return (half_as_f64((i32x8)sum.units, upper) + widened_f32(more, upper)) * (f64x4)power;
}

ALWAYS_INLINE f64x4 floored_to_31_bits(f64x4 value) {
  u64 dropped = low_bits(52 - 31);
  return (f64x4)(((u64x4)value + ((u64x4)(value < 0) & dropped)) & ~dropped);
}

ALWAYS_INLINE f32x8 cdna3_step(const struct sum_term *products, u32 count, bool has_bytes, struct sum_term c) {
  struct unit_sum sum = aligned_sum(products, count, has_bytes ? 2 : 1, false);
  if (has_bytes) {
    struct unit_sum odd = aligned_sum(products + 1, count - 1, 2, false);
    i32x8 unit = max_i32x8(sum.unit, odd.unit);
    sum = (struct unit_sum){floored_to(sum, unit) + floored_to(odd, unit), unit};
  }
  i32x8 c_unit = max_i32x8(sum.unit, max_i32x8(c.exponent, splat_i32(LEAST_F32_EXPONENT)) - 24),
        unit = max_i32x8(sum.unit, c_unit - 8);
  sum = (struct unit_sum){floored_to(sum, unit), unit};
  f32x8 more = floor_f32x8(in_units(c, c_unit)) * power_of_two(c_unit - unit);
  if (has_bytes) more = choose(c.exponent < c_unit - 1, splat_f32(0), more);
  return narrowed_f64(floored_to_31_bits(value_of(sum, more, false)), floored_to_31_bits(value_of(sum, more, true)));
}

// The adder works in C's sign, and inverts the bits of a term of the other sign where it should negate it.
ALWAYS_INLINE struct unit_sum rdna3_step(const struct sum_term products[2], struct sum_term c) {
  i32x8 unit = max_i32x8(max_i32x8(products[0].exponent, products[1].exponent) - 24, c.exponent - 26);
  u32x8 sign = (u32x8)((i32x8)c.significand >> 31), units = (u32x8)cut(abs_f32x8(in_units(c, unit)));
  _Pragma("GCC unroll 2") for (u32 i = 0; i < 2; i++) units +=
      (u32x8)cut(abs_f32x8(in_units(products[i], unit))) ^ (u32x8)((i32x8)products[i].significand >> 31) ^ sign;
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
  i32x8 unit = max_i32x8(max_i32x8(first.unit, second.unit), max_i32x8(c.exponent - 26, splat_i32(LEAST_UNIT)));
  u32x8 own = (u32x8)(cut(floor_f32x8(in_units(c, unit))) & (c.exponent >= unit));
  return (struct unit_sum){floored_to(first, unit) + floored_to(second, unit) + own, unit};
}

// For a later rounding to f16, which must be the only one.
ALWAYS_INLINE u32x8 rounded_to_odd(u32x8 units) {
  u32x8 odd = (units & ~63U) | ((u32x8)((units & 63) != 0) & 64);
  return choose(units + (1U << 24) > 1U << 25, odd, units);
}

ALWAYS_INLINE f32x8 rounded_then_flushed(struct unit_sum sum) {
  f32x8 rounded = __builtin_convertvector((i32x8)sum.units, f32x8);
  i32x8 field = ((i32x8)abs_f32x8(rounded) >> 23) + sum.unit;
  u32x8 bits = choose(field > 254, ((u32x8)rounded & SIGN32) | F32_INFINITY, (u32x8)rounded + ((u32x8)sum.unit << 23));
  return (f32x8)(bits & (u32x8)((field > 0) & (rounded != 0)));
}

struct sum_step {
  enum chip_sums chip;
  u32 count;              // of products
  bool has_bytes, is_f16; // the factors; the result
};

// Where every term is finite. `c` is the sum so far.
ALWAYS_INLINE f32x8 chip_step(struct sum_step step, const struct sum_term *products, f32x8 c) {
  if (step.chip == SUMS_CDNA3) return cdna3_step(products, step.count, step.has_bytes, term_of(c, LEAST_F32_EXPONENT));
  struct unit_sum sum = step.chip == SUMS_RDNA3
                            ? rdna3_step(products, term_of(flushed_f32x8(c), LEAST_F32_EXPONENT))
                            : rdna4_step(products, step.count, step.has_bytes, term_of(c, LEAST_F32_EXPONENT));
  if (step.is_f16) sum.units = rounded_to_odd(sum.units);
  if (step.chip == SUMS_RDNA3) return rounded_then_flushed(sum);
  f32x8 result = narrowed_f64(value_of(sum, splat_f32(0), false), value_of(sum, splat_f32(0), true));
  return (f32x8)((i32x8)result & (result != 0));
}

// Mends the lanes that have an infinity or a NaN among their terms.
static inline f32x8 with_specials(struct sum_step step, const struct sum_term *products, i32x8 has_nan_factor, f32x8 c,
                                  f32x8 result) {
  f32x8 special = {0};
  for (u32 i = 0; i < step.count; i++) {
    f32x8 product = products[i].significand;
    if (step.chip == SUMS_CDNA3) product = product * power_of_two(between(products[i].exponent - 64, 0, 127)) * 0x1p64F;
    special += (f32x8)((i32x8)product & ~is_finite_chunk(product));
  }
  f32x8 sum = special + c;
  u32x8 bits = choose(sum != sum, splat(INVALID_NAN), choose(is_finite_chunk(sum), result, sum));
  if (step.chip == SUMS_CDNA3) return (f32x8)bits;
  bits = choose((c != c) & (special == special), (u32x8)c | F32_QUIET_NAN, bits);
  return (f32x8)choose(step.has_bytes ? special != special : has_nan_factor, splat(FACTOR_NAN), bits);
}

// RDNA3 flushes the denormals of bf16.
ALWAYS_INLINE struct sum_term factor_of(enum chip_sums chip, f32x8 value, i32 bias) {
  return term_of(chip == SUMS_RDNA3 ? flushed_f32x8(value) : value, 1 - bias);
}
