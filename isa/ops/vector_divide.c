// The helpers of division and of trigonometric argument reduction.
//
// A division is v_div_scale on both operands, Newton steps from v_rcp, v_div_fmas, and v_div_fixup. The manuals'
// pseudocode for them does not divide correctly as printed. It differs from what is here in three places, marked
// below, and each is the only reading under which the compiler's sequence rounds correctly.
#include "isa/ops/valu.h"

#include <float.h>

// Both widths are worked in f64, which holds every f32.
struct division {
  i32 bias, digits; // of the format
  i32 far_apart;    // exponents that differ by this much bring the quotient near overflow
  f64 factor;
  f64 least_normal, greatest;
};
static const struct division division_f32 = {127, 23, 96, 0x1p64, FLT_MIN, FLT_MAX};
static const struct division division_f64 = {1023, 53, 768, 0x1p128, DBL_MIN, DBL_MAX};

// The exponent field, in the division's own format.
static i32 exponent(const struct division *d, f64 x) {
  return MAX((i32)bit_field(f64_bits(x), 52, 11) - 1023 + d->bias, 0);
}

// Sets `quotient_moves` when only one of the two operands is scaled.
static f64 div_scale(const struct division *d, f64 x, f64 denominator, f64 numerator, bool *quotient_moves) {
  if (numerator == 0 || denominator == 0) return NAN;
  if (!isfinite(numerator) || !isfinite(denominator)) return x;
  bool tiny_reciprocal = fabs(denominator) > 1 / d->least_normal;
  bool tiny_quotient = fabs(numerator) / d->least_normal < fabs(denominator);
  if (exponent(d, numerator) - exponent(d, denominator) >= d->far_apart) {
    *quotient_moves = true;
    return x == denominator ? x * d->factor : x;
  }
  if (fabs(denominator) < d->least_normal) return x * d->factor;
  *quotient_moves = tiny_quotient;
  if (tiny_reciprocal) return !tiny_quotient || x == denominator ? x / d->factor : x; // 1: down, where they print up
  if (tiny_quotient) return x == numerator ? x * d->factor : x;
  return exponent(d, numerator) <= d->digits ? x * d->factor : x;
}

// Operands that need no scaling and no fixing.
static inline i32x8 are_ordinary_f32x8(f32x8 a, f32x8 b) {
  u32x8 x = (u32x8)abs_f32x8(a), y = (u32x8)abs_f32x8(b);
  return ((f32x8)chunk_min(x, y) > 0x1p-47F) & ((f32x8)chunk_max(x, y) < 0x1p47F);
}
static inline i64x4 are_ordinary_f64x4(f64x4 a, f64x4 b) {
  f64x4 x = abs_f64x4(a), y = abs_f64x4(b);
  return (x > 0x1p-383) & (x < 0x1p383) & (y > 0x1p-383) & (y < 0x1p383);
}

#define DIV_SCALE(T, division)                                                                                         \
  unless_hard(~OF_FLOATS(are_ordinary, b, c), a,                                                                       \
              BY_LANES(T, ({                                                                                           \
                         bool moves = false;                                                                           \
                         f64 x =                                                                                       \
                             OF_FLOATS(are_ordinary, b, c)[i] ? a[i] : div_scale(&division, a[i], b[i], c[i], &moves); \
                         carry[i] -= moves;                                                                            \
                         x;                                                                                            \
                       })))

// 2: the result moves back by div_scale's factor, up for a large quotient and down for a small one, and rounds once.
static f32x8 div_fmas_f32(f32x8 a, f32x8 b, f32x8 c, u32x8 moved, u32 mode) {
  f32x8 result = fma_f32x8(a, b, c);
  EACH_BIT (i, bits_from_chunk(moved)) {
    f64 product = (f64)a[i] * b[i], sum = mode >> MODE_ROUND_F32 & 3 ? product + c[i] : sum_to_odd(product, c[i]);
    result[i] = (f32)(fabsf(c[i]) >= 1 ? sum * division_f32.factor : sum / division_f32.factor);
  }
  return result;
}

static f64 div_fmas_f64(f64 a, f64 b, f64 c, bool moved, u32 mode) {
  f64 sum = fma(a, b, c), factor = division_f64.factor;
  if (!moved) return sum;
  if (fabs(c) >= 1) return sum * factor;
  // A sum that was rounded onto the midpoint of two denormals must go the way that its error points.
  f64 error = fma(a, b, c - sum), result = sum / factor;
  bool on_midpoint = fabs(sum - result * factor) == DBL_TRUE_MIN * factor / 2;
  if (!on_midpoint || error == 0 || mode >> MODE_ROUND_WIDE & 3) return result;
  return nextafter(sum, copysign(INFINITY, error)) / factor;
}

// Underflow and overflow are worked out by arithmetic, so that they follow the rounding mode.
static f64 div_fixup(const struct division *d, f64 quotient, f64 denominator, f64 numerator) {
  if (isnan(numerator) || isnan(denominator))
    return f64_of(f64_bits(isnan(numerator) ? numerator : denominator) | 1ULL << 51);
  f64 sign = signbit(numerator) == signbit(denominator) ? 1 : -1;
  bool grows = denominator == 0 || isinf(numerator), shrinks = numerator == 0 || isinf(denominator);
  if (grows && shrinks) return f64_of(float_default_nan(FORMAT_F64));
  if (grows || shrinks) return copysign(grows ? INFINITY : 0, sign);
  if (exponent(d, numerator) - exponent(d, denominator) < -d->bias - MIN(d->digits, 52))
    return sign * d->least_normal * d->least_normal;
  if (!isfinite(quotient)) return sign * d->greatest * 2; // 3: they test the denominator's exponent here
  return copysign(quotient, sign);
}

// The size of a, with the sign of b * c.
#define signed_quotient(I, a, b, c)                                                                                    \
  (__typeof__(a))((I)OF_FLOATS(abs, a) | ((I)b ^ (I)OF_FLOATS(abs, b) ^ (I)c ^ (I)OF_FLOATS(abs, c)))
#define needs_fixing(a, b, c) (~(OF_FLOATS(are_ordinary, b, c) & (OF_FLOATS(abs, a) < INFINITY)))

static f32x8 div_fixup_f32(f32x8 quotient, f32x8 denominator, f32x8 numerator) {
  f32x8 result = signed_quotient(u32x8, quotient, denominator, numerator);
  EACH_BIT (i, bits_from_chunk((u32x8)needs_fixing(quotient, denominator, numerator))) {
    f64 fixed = div_fixup(&division_f32, quotient[i], float_value(FORMAT_F32, f32_bits(denominator[i])),
                          float_value(FORMAT_F32, f32_bits(numerator[i])));
    result[i] = isnan(fixed) ? f32_of((u32)float_rounded(FORMAT_F32, fixed, ROUND_NEAREST)) : (f32)fixed;
  }
  return result;
}

// An f16 quotient comes from f32 arithmetic, and has already overflowed as it should.
static f32x8 div_fixup_f16(f32x8 quotient, f32x8 denominator, f32x8 numerator) {
  i32x8 overflowed = (abs_f32x8(quotient) == INFINITY) & are_ordinary_f32x8(denominator, numerator);
  f32x8 fixed = div_fixup_f32(quotient, denominator, numerator);
  return choose(overflowed, fixed * INFINITY, fixed);
}

VOP3("v_div_scale_f32", F32, DIV_SCALE(f32x8, division_f32), WRITES_CARRY | OWN_NANS);
WIDE3("v_div_scale_f64", F64, DIV_SCALE(f64x4, division_f64), WRITES_CARRY | OWN_NANS);
VOP3("v_div_fmas_f32", F32, unless_hard(flag, fma_f32x8(a, b, c), div_fmas_f32(a, b, c, flag, mode)),
     READS_MASK | SEES_DENORMALS);
WIDE3("v_div_fmas_f64", F64,
      unless_hard(flag, fma_f64x4(a, b, c), BY_LANES(f64x4, div_fmas_f64(a[i], b[i], c[i], flag[i], mode))),
      READS_MASK | SEES_DENORMALS);
RARE3("v_div_fixup_{,legacy_}f16", F16, div_fixup_f16(a, b, c), OWN_NANS);
VOP3("v_div_fixup_f32", F32,
     unless_hard(needs_fixing(a, b, c), signed_quotient(u32x8, a, b, c), div_fixup_f32(a, b, c)), OWN_NANS);
WIDE3("v_div_fixup_f64", F64,
      unless_hard(needs_fixing(a, b, c), signed_quotient(u64x4, a, b, c),
                  BY_LANES(f64x4, div_fixup(&division_f64, a[i], b[i], c[i]))),
      OWN_NANS);

// The first 1,201 bits of 2/pi, and then zeros.
static const u64 two_over_pi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000, 0x0000000000000000,
};

// 53 bits of 2/pi, starting where they begin to matter for x.
static f64 trig_preop(f64 x, u32 segment) {
  i32 biased = exponent(&division_f64, x), shift = (i32)(segment & 31) * 53 + MAX(biased - 1077, 0);
  u32 word = (u32)shift / 64, bit = (u32)shift % 64;
  if (word + 1 >= COUNT_OF(two_over_pi)) return 0;
  u64 digits = (two_over_pi[word] << bit | two_over_pi[word + 1] >> 1 >> (63 - bit)) >> 11;
  return scalbn((f64)digits, -53 - shift + (biased >= 1968 ? 128 : 0));
}
LANE("v_trig_preop_f64", (F64, F64, U32), trig_preop(a, b), TO_ZERO);
