// Vector float arithmetic. An f16 sum or product that is rounded to f32 first still rounds correctly to f16.
#include "isa/ops/valu.h"

#include <float.h>

#define FLOATS(arity, name, expression)                                                                                \
  VOP##arity(name "_f32", F32, expression);                                                                            \
  WIDE##arity(name "_f64", F64, expression)

// An f32 that rounds to f16 as the exact a * b + c does. The product of two f16 values is exact in f32.
static inline f32x8 fma_for_f16(f32x8 a, f32x8 b, f32x8 c, u32 mode) {
  f32x8 product = a * b, sum = product + c;
  if (mode >> MODE_ROUND_WIDE & 3) return sum; // rounding twice in one direction does no harm
  f32x8 part = sum - product, error = (product - (sum - part)) + (c - part);
  u32x8 odd = ((u32x8)sum + (u32x8)(((i32x8)error ^ (i32x8)sum) >> 31)) | 1;
  return choose(abs_f32x8(error) > 0, (f32x8)odd, sum);
}

// The same for bf16, whose products can leave the range of f32.
static f32 fma_for_bf16(f32 a, f32 b, f32 c) {
  f64 sum = sum_to_odd((f64)a * b, c);
  f32 near = (f32)sum;
  return near == sum || isnan(sum) ? near : f32_of((f32_bits(near) - (fabs((f64)near) > fabs(sum))) | 1);
}

static f32 flushed_f16(f32 x) { return fabsf(x) < 0x1p-14F ? copysignf(0, x) : x; }
// Not fused, and without denormals.
static f32 mad_f16(f32 a, f32 b, f32 c, u32 mode) {
  f32 product = f16_to_f32(f32_to_f16(flushed_f16(a) * flushed_f16(b), mode >> MODE_ROUND_WIDE & 3));
  return flushed_f16(flushed_f16(product) + flushed_f16(c));
}

FLOATS(2, "v_add", a + b);
FLOATS(2, "v_mul", (a * b));
FLOATS(3, "v_fma{,c,ak,mk}", OF_FLOATS(fma, a, b, c));
VOP2("v_sub_f32", F32, a - b);
VOP2("v_subrev_f32", F32, b - a);
VOP2("v_pk_add_f32", F32, a + b, TWO_WORDS);
VOP2("v_pk_mul_f32", F32, (a * b), TWO_WORDS);
VOP3("v_pk_fma_f32", F32, fma_f32x8(a, b, c), TWO_WORDS);

VOP2("v_{,pk_}add_f16", F16, a + b);
VOP2("v_{,pk_}mul_f16", F16, (a * b));
VOP2("v_sub_f16", F16, a - b);
VOP2("v_subrev_f16", F16, b - a);
VOP3("v_fma{,c,ak,mk,_legacy}_f16 v_pk_fma{,c}_f16", F16, fma_for_f16(a, b, c, mode));
LANE3("v_ma{d,c,dak,dmk,d_legacy}_f16", F16, mad_f16(a, b, c, mode));

VOP2("v_pk_add_bf16", BF16, a + b);
LANE2("v_pk_mul_bf16", BF16, fma_for_bf16(a, b, -0.0F));
LANE3("v_pk_fma_bf16", BF16, fma_for_bf16(a, b, c));

VOP("v_fma_mix_f32{,_bf16}", (F32, MIXED, MIXED, MIXED), fma_f32x8(a, b, c));
VOP("v_fma_mix{lo,hi}_f16", (F16, MIXED, MIXED, MIXED), fma_f32x8(a, b, c));
VOP("v_fma_mix{lo,hi}_bf16", (BF16, MIXED, MIXED, MIXED), fma_f32x8(a, b, c));

// Direct3D 9's rule: zero times anything is zero.
LANE2("v_mul_{legacy,dx9_zero}_f32", F32, a == 0 || b == 0 ? 0 : a * b);
LANE3("v_fma{,c}_dx9_zero_f32", F32, a == 0 || b == 0 ? c : fmaf(a, b, c));
LANE3("v_mullit_f32", F32, !(b > -FLT_MAX && c > 0) ? -FLT_MAX : a == 0 || b == 0 ? 0 : a * b);

// Parts of a number

#define TO_WHOLE(name, function)                                                                                       \
  FLOATS(1, name, OF_FLOATS(function, a));                                                                             \
  RARE1(name "_f16", F16, function##_f32x8(a))
TO_WHOLE("v_floor", floor);
TO_WHOLE("v_ceil", ceil);
TO_WHOLE("v_trunc", trunc);
TO_WHOLE("v_rndne", roundeven);

// The fraction of a tiny negative number would round to 1.
#define fraction(a, below_one)                                                                                         \
  choose((a) - OF_FLOATS(floor, a) > (below_one), (__typeof__(a)){0} + (below_one), (a) - OF_FLOATS(floor, a))
RARE1("v_fract_f16", F16, fraction(a, 0x1.ffcp-1F));
VOP1("v_fract_f32", F32, fraction(a, 0x1.fffffep-1F));
WIDE1("v_fract_f64", F64, fraction(a, 0x1.fffffffffffffp-1));

static i32 exponent_of(f64 a) {
  i32 exponent = 0;
  if (isfinite(a)) frexp(a, &exponent);
  return exponent;
}
static f64 mantissa_of(f64 a) { return frexp(a, &(i32){0}); }

// In f64 the product is exact, so it is rounded once.
static f32 scaled(f32 a, i32 power) { return (f32)(a * f64_of((u64)(1023 + MIN(MAX(power, -300), 300)) << 52)); }
static inline f32x8 scaled_chunk(f32x8 a, i32x8 power) {
  if (!any_lane((power < -126) | (power > 127))) return a * (f32x8)((power + 127) << 23);
  RETURN_LANES(f32x8, scaled(a[i], power[i]));
}

LANE1("v_frexp_mant_f16", F16, mantissa_of(a));
LANE1("v_frexp_mant_f32", F32, mantissa_of(a));
LANE1("v_frexp_mant_f64", F64, mantissa_of(a));
LANE("v_frexp_exp_i16_f16", (I16, F16), exponent_of(a));
LANE("v_frexp_exp_i32_f32", (I32, F32), exponent_of(a));
LANE("v_frexp_exp_i32_f64", (I32, F64), exponent_of(a));
LANE("v_ldexp_f16", (F16, F16, I16), scaled(a, MIN(MAX(b, -60), 60)));
VOP("v_ldexp_f32", (F32, F32, I32), scaled_chunk(a, b));
LANE("v_ldexp_f64", (F64, F64, I32), scalbn(a, b));

// Least and greatest

typedef u64 extreme_fn(struct float_format format, enum nan_rule rule, u64 a, u64 b);
static NOINLINE f32x8 extreme_of_lanes(extreme_fn *extreme, enum nan_rule rule, f32x8 a, f32x8 b) {
  RETURN_LANES(f32x8, f32_of((u32)extreme(FORMAT_F32, rule, f32_bits(a[i]), f32_bits(b[i]))));
}
// Equal numbers differ at most in the sign of a zero.
static inline f32x8 least(enum nan_rule rule, f32x8 a, f32x8 b) {
  if (UNLIKELY(any_lane((a != a) | (b != b)))) return extreme_of_lanes(float_min, rule, a, b);
  return (f32x8)(((u32x8)a & (u32x8)(a <= b)) | ((u32x8)b & (u32x8)(b <= a)));
}
static inline f32x8 greatest(enum nan_rule rule, f32x8 a, f32x8 b) {
  if (UNLIKELY(any_lane((a != a) | (b != b)))) return extreme_of_lanes(float_max, rule, a, b);
  return (f32x8)(((u32x8)a | (u32x8)(a < b)) & ((u32x8)b | (u32x8)(b < a)));
}
static inline f32x8 median(enum nan_rule rule, f32x8 a, f32x8 b, f32x8 c) {
  f32x8 top = greatest(rule, greatest(rule, a, b), c);
  f32x8 middle = greatest(rule, choose(top == a, c, a), choose((top == b) & (top != a), c, b));
  i32x8 nan = (a != a) | (b != b) | (c != c);
  return any_lane(nan) ? choose(nan, least(rule, least(rule, a, b), c), middle) : middle;
}

#define CHOICE(macro, name, suffix, expression)                                                                        \
  macro("v_" name suffix "_f32", F32, expression, OWN_NANS | SELECTS);                                                 \
  macro("v_{,pk_}" name suffix "_f16", F16, expression, OWN_NANS | SELECTS)
#define EXTREMES(min, max, suffix, rule)                                                                               \
  CHOICE(VOP2, min, suffix, least(rule, a, b));                                                                        \
  CHOICE(VOP2, max, suffix, greatest(rule, a, b));                                                                     \
  CHOICE(RARE3, min "3", suffix, least(rule, least(rule, a, b), c));                                                   \
  CHOICE(VOP3, max "3", suffix, greatest(rule, greatest(rule, a, b), c));                                              \
  CHOICE(RARE3, min max, suffix, greatest(rule, least(rule, a, b), c));                                                \
  CHOICE(RARE3, max min, suffix, least(rule, greatest(rule, a, b), c));                                                \
  LANE2("v_" min suffix "_f64", F64, f64_of(float_min(FORMAT_F64, rule, f64_bits(a), f64_bits(b))),                    \
        OWN_NANS | SELECTS);                                                                                           \
  LANE2("v_" max suffix "_f64", F64, f64_of(float_max(FORMAT_F64, rule, f64_bits(a), f64_bits(b))), OWN_NANS | SELECTS)
EXTREMES("min", "max", "", nan_rule_of_mode(mode));
EXTREMES("min", "max", "_num", NAN_LOSES);
EXTREMES("minimum", "maximum", "", NAN_WINS);
CHOICE(RARE3, "med3", "", median(nan_rule_of_mode(mode), a, b, c));
CHOICE(RARE3, "med3", "_num", median(NAN_LOSES, a, b, c));
RARE2("v_pk_min_num_bf16", BF16, least(NAN_LOSES, a, b), OWN_NANS | SELECTS);
RARE2("v_pk_max_num_bf16", BF16, greatest(NAN_LOSES, a, b), OWN_NANS | SELECTS);

// Cube maps: the face that (a, b, c) points at, the coordinates on it, and twice the major axis.

#define BY_MAJOR_AXIS(x, y, z) (fabsf(c) >= fabsf(a) && fabsf(c) >= fabsf(b) ? (z) : fabsf(b) >= fabsf(a) ? (y) : (x))
LANE3("v_cubeid_f32", F32, BY_MAJOR_AXIS(a < 0, 2 + (b < 0), 4 + (c < 0)));
LANE3("v_cubesc_f32", F32, BY_MAJOR_AXIS(a < 0 ? c : -c, a, c < 0 ? -a : a));
LANE3("v_cubetc_f32", F32, BY_MAJOR_AXIS(-b, b < 0 ? -c : c, -b));
LANE3("v_cubema_f32", F32, 2 * BY_MAJOR_AXIS(a, b, c));
