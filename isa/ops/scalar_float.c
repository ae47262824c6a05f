// The scalar ALU's float instructions (RDNA4 6.8). Values pass through doubles, which hold every product of two of
// them exactly.
#include "isa/ops/floats.h"
#include "isa/ops/scalar.h"

// A format, and what MODE says about it.
struct float_mode {
  struct float_format format;
  enum rounding rounding;
  u32 denormals;
  bool saturates;
};

static struct float_mode single(const struct wave *wave) {
  return (struct float_mode){FORMAT_F32, wave->mode >> MODE_ROUND_F32 & 3, wave->mode >> MODE_DENORM_F32 & 3, false};
}

static struct float_mode half(const struct wave *wave) {
  return (struct float_mode){FORMAT_F16, wave->mode >> MODE_ROUND_WIDE & 3, wave->mode >> MODE_DENORM_WIDE & 3,
                             wave->mode >> MODE_FP16_OVERFLOW & 1};
}

static u64 input_bits(struct float_mode mode, u64 bits) {
  return mode.denormals & KEEPS_INPUT_DENORMALS ? bits : float_flushed(mode.format, bits);
}

static u64 output_bits(struct float_mode mode, u64 bits) {
  return mode.denormals & KEEPS_OUTPUT_DENORMALS ? bits : float_flushed(mode.format, bits);
}

static f64 input(struct float_mode mode, u64 bits) { return float_value(mode.format, input_bits(mode, bits)); }

static u64 output(struct float_mode mode, f64 value) {
  u64 bits = float_rounded(mode.format, value, mode.rounding);
  bool overflowed = isfinite(value) && (bits & ~float_sign(mode.format)) == float_infinity(mode.format);
  return output_bits(mode, bits - (overflowed && mode.saturates));
}

// x * y + z, rounded once. The first NaN among them is the result.
static u64 multiply_add(struct float_mode mode, f64 x, f64 y, f64 z) {
  if (isnan(x) || isnan(y) || isnan(z)) return output(mode, isnan(x) ? x : isnan(y) ? y : z);
  f64 product = x * y, sum = sum_to_odd(product, z);
  if (isnan(sum)) return float_default_nan(mode.format);
  return output(mode, sum == 0 && mode.rounding == ROUND_DOWN ? -(-product - z) : sum);
}

static u64 add(struct float_mode mode, f64 x, f64 y) { return multiply_add(mode, x, 1, y); }
static u64 multiply(struct float_mode mode, f64 x, f64 y) {
  return multiply_add(mode, x, y, !signbit(x) == !signbit(y) ? 0.0 : -0.0);
}

static u64 fused(struct float_mode mode, u64 a, u64 b, u64 c) {
  return multiply_add(mode, input(mode, a), input(mode, b), input(mode, c));
}

static u64 half_toward_zero(const struct wave *wave, u32 bits) {
  struct float_mode mode = half(wave);
  mode.rounding = ROUND_TO_ZERO;
  return output(mode, input(single(wave), bits));
}

// A row for each width: `expression` has the `mode`, and the sources as the numbers `x` and `y`.
#define WITH_VALUES(mode_of, expression)                                                                               \
  ({                                                                                                                   \
    struct float_mode mode = mode_of(wave);                                                                            \
    UNUSED f64 x = input(mode, a), y = input(mode, b);                                                                 \
    expression;                                                                                                        \
  })
#define FLOAT(stem, uses, expression)                                                                                  \
  SOP2("s_" stem "_f32", u32, uses, WITH_VALUES(single, expression));                                                  \
  SOP2("s_" stem "_f16", u16, uses, WITH_VALUES(half, expression))
#define EXTREME(stem, choose, rule)                                                                                    \
  FLOAT(stem, 0, output_bits(mode, choose(mode.format, rule, input_bits(mode, a), input_bits(mode, b))))
#define COMPARE(relation, opposite, expression)                                                                        \
  FLOAT("cmp_" relation, NO_RESULT, expression);                                                                       \
  FLOAT("cmp_" opposite, NO_RESULT, !(expression))

// clang-format off
FLOAT("add",   0, add(mode, x, y));
FLOAT("sub",   0, add(mode, x, isnan(y) ? y : -y));
FLOAT("mul",   0, multiply(mode, x, y));
FLOAT("fmac",  READS_RESULT, fused(mode, a, b, d));
FLOAT("ceil",  0, output(mode, ceil(x)));
FLOAT("floor", 0, output(mode, floor(x)));
FLOAT("trunc", 0, output(mode, trunc(x)));
FLOAT("rndne", 0, output(mode, roundeven(x)));
SOP2("s_fma{a,m}k_f32", u32, 0, fused(single(wave), a, b, c));

EXTREME("min_num", float_min, NAN_LOSES);
EXTREME("max_num", float_max, NAN_LOSES);
EXTREME("minimum", float_min, NAN_WINS);
EXTREME("maximum", float_max, NAN_WINS);
// GFX11.5 has these under their older names.
EXTREME("min",     float_min, nan_rule_of_mode(wave->mode));
EXTREME("max",     float_max, nan_rule_of_mode(wave->mode));

COMPARE("lt", "nlt", x < y);
COMPARE("le", "nle", x <= y);
COMPARE("gt", "ngt", x > y);
COMPARE("ge", "nge", x >= y);
COMPARE("eq", "neq", x == y);
COMPARE("lg", "nlg", x < y || x > y);
COMPARE("u",  "o",   isunordered(x, y));

SOP1("s_cvt_f32_i32",        u32, i32, 0, output(single(wave), a));
SOP1("s_cvt_f32_u32",        u32, u32, 0, output(single(wave), a));
SOP1("s_cvt_i32_f32",        i32, u32, 0, float_to_integer(f32_of(a), INT32_MIN, INT32_MAX));
SOP1("s_cvt_u32_f32",        u32, u32, 0, float_to_integer(f32_of(a), 0, UINT32_MAX));
SOP1("s_cvt_f16_f32",        u16, u32, 0, output(half(wave), input(single(wave), a)));
SOP1("s_cvt_f32_f16",        u32, u16, 0, output(single(wave), input(half(wave), a)));
SOP1("s_cvt_hi_f32_f16",     u32, u32, 0, output(single(wave), input(half(wave), a >> 16)));
SOP1("s_cvt_pk_rtz_f16_f32", u32, u32, 0, half_toward_zero(wave, a) | half_toward_zero(wave, b) << 16);
// clang-format on
