// The helpers of division and of trigonometric argument reduction.
//
// A division is v_div_scale on both operands, Newton steps from v_rcp, v_div_fmas, and v_div_fixup. The manuals'
// pseudocode for them does not divide correctly as printed. v_div_scale and v_div_fmas follow AMD's measurements of
// gfx1100 and gfx1201 instead.
#include "isa/ops/valu.h"

#include <float.h>

#define FACTOR_F32 0x1p64F
#define FACTOR_F64 0x1p128

// T is a vector of floats with `digits` bits of fraction, and I one of integers as wide. Exponents that are `far_apart`
// bring the quotient near overflow, and those within `ordinary` of 0 need neither scaling nor fixing.
#define DIVISION(T, I, digits, least_normal, greatest, factor, far_apart, huge, least_unscaled, underflow, ordinary)   \
  ALWAYS_INLINE I exponent_##T(T x) { return (I)abs_##T(x) >> digits; }                                                \
  ALWAYS_INLINE I is_finite_##T(T x) { return abs_##T(x) <= greatest; }                                                \
  ALWAYS_INLINE I are_ordinary_##T(T x, T y) {                                                                         \
    x = abs_##T(x), y = abs_##T(y);                                                                                    \
    return (x > 1 / ordinary) & (x < ordinary) & (y > 1 / ordinary) & (y < ordinary);                                  \
  }                                                                                                                    \
  /* The size of the quotient, with the sign that it should have. */                                                   \
  ALWAYS_INLINE T signed_##T(T quotient, T denominator, T numerator) {                                                 \
    return (T)((I)abs_##T(quotient) | (((I)denominator ^ (I)numerator) & (I)(-(T){0})));                               \
  }                                                                                                                    \
                                                                                                                       \
  /* `quotient_moves` is set where only one of the two operands is scaled. */                                          \
  ALWAYS_INLINE T div_scale_##T(T x, T denominator, T numerator, I *quotient_moves) {                                  \
    I below = exponent_##T(denominator), above = exponent_##T(numerator),                                              \
      has_zero = (numerator == 0) | (denominator == 0);                                                                \
    I is_large = above - below >= far_apart, is_small = below - above >= far_apart, is_huge = below >= huge;           \
    I up = choose(is_small, x == numerator, (above < least_unscaled) | (below == 0)) & ~is_huge;                       \
    I down = is_huge & (~is_small | (x == denominator));                                                               \
    *quotient_moves = is_large | is_small;                                                                             \
    x = choose(choose(is_large, x == denominator, up), x * factor, choose(down, x * (1 / factor), x));                 \
    return choose(has_zero, -((T){0} + NAN), x);                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  /* Underflow and overflow are worked out by arithmetic, so that they follow the rounding mode. */                    \
  ALWAYS_INLINE T div_fixup_##T(T quotient, T denominator, T numerator) {                                              \
    T sign = signed_##T((T){0} + 1, denominator, numerator);                                                           \
    I grows = (denominator == 0) | ~is_finite_##T(numerator),                                                          \
      shrinks = (numerator == 0) | ~is_finite_##T(denominator);                                                        \
    /* The manuals test the denominator's exponent here */                                                             \
    T result = choose(is_finite_##T(quotient), signed_##T(quotient, denominator, numerator), sign * greatest * 2);     \
    I underflows = exponent_##T(numerator) - exponent_##T(denominator) < underflow;                                    \
    result = choose(underflows, sign * least_normal * least_normal, result);                                           \
    result = choose(grows, choose(shrinks, -((T){0} + NAN), sign * INFINITY), choose(shrinks, sign * 0, result));      \
    T nan = choose(numerator != numerator, numerator, denominator);                                                    \
    return (T)choose(nan != nan, (I)nan | (I)((T){0} + NAN), (I)result);                                               \
  }
DIVISION(f32v, i32v, 23, FLT_MIN, FLT_MAX, FACTOR_F32, 96, 253, 25, -150, 0x1p47F)
DIVISION(f64v, i64v, 52, DBL_MIN, DBL_MAX, FACTOR_F64, 768, 2045, 54, -1075, 0x1p383)

// The result moves back by div_scale's factor, up for a large quotient and down for a small one, and rounds once.
static f32v div_fmas_f32(f32v a, f32v b, f32v c, u32v moved, u32 mode) {
  f32v result = fma_f32v(a, b, c);
  EACH_BIT (i, bits_from_lanes(moved)) {
    f64 product = (f64)a[i] * b[i], sum = mode >> MODE_ROUND_F32 & 3 ? product + c[i] : sum_to_odd(product, c[i]);
    result[i] = (f32)(fabsf(c[i]) >= 2 ? sum * FACTOR_F32 : sum / FACTOR_F32);
  }
  return result;
}

static f64 div_fmas_f64(f64 a, f64 b, f64 c, bool moved, u32 mode) {
  f64 sum = fma(a, b, c), factor = FACTOR_F64;
  if (!moved) return sum;
  if (fabs(c) >= 2) return sum * factor;
  // A sum that was rounded onto the midpoint of two denormals must go the way that its error points.
  f64 error = fma(a, b, c - sum), result = sum / factor;
  bool on_midpoint = fabs(sum - result * factor) == DBL_TRUE_MIN * factor / 2;
  if (!on_midpoint || error == 0 || mode >> MODE_ROUND_WIDE & 3) return result;
  return nextafter(sum, copysign(INFINITY, error)) / factor;
}

// An f16 quotient comes from f32 arithmetic, and has already overflowed as it should.
static f32v div_fixup_f16(f32v quotient, f32v denominator, f32v numerator) {
  i32v overflowed = (abs_f32v(quotient) == INFINITY) & are_ordinary_f32v(denominator, numerator);
  f32v fixed = div_fixup_f32v(quotient, denominator, numerator);
  return choose(overflowed, fixed * INFINITY, fixed);
}

#define DIV_SCALE(I)                                                                                                   \
  unless_hard(~OF_FLOATS(are_ordinary, b, c), a, OF_FLOATS(div_scale, a, b, c, (I *)&carry)), WRITES_CARRY | OWN_NANS
#define DIV_FIXUP                                                                                                      \
  unless_hard(~(OF_FLOATS(are_ordinary, b, c) & OF_FLOATS(is_finite, a)), OF_FLOATS(signed, a, b, c),                  \
              OF_FLOATS(div_fixup, a, b, c)),                                                                          \
      OWN_NANS
VOP3("v_div_scale_f32", F32, DIV_SCALE(i32v));
WIDE3("v_div_scale_f64", F64, DIV_SCALE(i64v));
VOP3("v_div_fmas_f32", F32, unless_hard(flag, fma_f32v(a, b, c), div_fmas_f32(a, b, c, flag, mode)),
     READS_MASK | SEES_DENORMALS);
WIDE3("v_div_fmas_f64", F64,
      unless_hard(flag, fma_f64v(a, b, c), BY_LANES(f64v, div_fmas_f64(a[i], b[i], c[i], flag[i], mode))),
      READS_MASK | SEES_DENORMALS);
RARE3("v_div_fixup_{,legacy_}f16", F16, div_fixup_f16(a, b, c), OWN_NANS);
VOP3("v_div_fixup_f32", F32, DIV_FIXUP);
WIDE3("v_div_fixup_f64", F64, DIV_FIXUP);

// The first 1,201 bits of 2/pi, and then zeros.
static const u64 two_over_pi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000, 0x0000000000000000,
};

// 53 bits of 2/pi, starting where they begin to matter for x.
static f64 trig_preop(f64 x, u32 segment) {
  i32 biased = (i32)bit_field(f64_bits(x), 52, 11), shift = (i32)(segment & 31) * 53 + MAX(biased - 1077, 0);
  u32 word = (u32)shift / 64, bit = (u32)shift % 64;
  if (word + 1 >= COUNT_OF(two_over_pi)) return 0;
  u64 digits = (two_over_pi[word] << bit | two_over_pi[word + 1] >> 1 >> (63 - bit)) >> 11;
  return scalbn((f64)digits, -53 - shift + (biased >= 1968 ? 128 : 0));
}
LANE("v_trig_preop_f64", (F64, F64, U32), trig_preop(a, b), TO_ZERO);
