// Vector float arithmetic. An f16 sum or product that is rounded to f32 first still rounds correctly to f16.
#include "isa/ops/valu.h"

#include <float.h>

#define FLOATS(arity, name, expression)                                                                                \
  VOP##arity(name "_f32", F32, expression);                                                                            \
  WIDE##arity(name "_f64", F64, expression)

// An f32 that rounds to f16 as the exact a * b + c does. The product of two f16 values is exact in f32.
static inline f32v fma_for_f16(f32v a, f32v b, f32v c, u32 mode) {
  f32v product = a * b, sum = product + c;
  if (mode >> MODE_ROUND_WIDE & 3) return sum; // rounding twice in one direction does no harm
  f32v part = sum - product, error = (product - (sum - part)) + (c - part);
  u32v odd = ((u32v)sum + (u32v)(((i32v)error ^ (i32v)sum) >> 31)) | 1;
  return choose(abs_f32v(error) > 0, (f32v)odd, sum);
}

// The same for bf16, whose products can leave the range of f32.
static inline i32v product_is_extreme(f32v a, f32v b) {
  return (abs_f32v(a * b) > 0x1p100F) | ((abs_f32v(a * b) < 0x1p-100F) & (a != 0) & (b != 0));
}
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

static inline f32v mad_f32(f32v product, f32v c) { return flushed_f32v(flushed_f32v(product) + flushed_f32v(c)); }

FLOATS(2, "v_add", a + b);
FLOATS(2, "v_mul", (a * b));
FLOATS(3, "v_fma{,c,ak,mk}", OF_FLOATS(fma, a, b, c));
VOP3("v_ma{d,c,dak,dmk}_f32", F32, mad_f32(flushed_f32v(a) * flushed_f32v(b), c));
VOP2("v_sub_f32", F32, a - b);
VOP2("v_subrev_f32", F32, b - a);
VOP2("v_pk_add_f32", F32, a + b, TWO_WORDS);
VOP2("v_pk_mul_f32", F32, (a * b), TWO_WORDS);
VOP3("v_pk_fma_f32", F32, fma_f32v(a, b, c), TWO_WORDS);

VOP2("v_{,pk_}add_f16", F16, a + b);
VOP2("v_{,pk_}mul_f16", F16, (a * b));
VOP2("v_sub_f16", F16, a - b);
VOP2("v_subrev_f16", F16, b - a);
VOP3("v_fma{,c,ak,mk,_legacy}_f16 v_pk_fma{,c}_f16", F16, fma_for_f16(a, b, c, mode));
LANE3("v_ma{d,c,dak,dmk,d_legacy}_f16", F16, mad_f16(a, b, c, mode));

VOP2("v_pk_add_bf16", BF16, a + b);
VOP2("v_pk_mul_bf16", BF16,
     unless_hard(product_is_extreme(a, b), (a * b), BY_LANES(f32v, fma_for_bf16(a[i], b[i], -0.0F))));
VOP3("v_pk_fma_bf16", BF16,
     unless_hard(product_is_extreme(a, b), fma_for_f16(a, b, c, 0), BY_LANES(f32v, fma_for_bf16(a[i], b[i], c[i]))));

VOP("v_fma_mix_f32{,_bf16}", (F32, MIXED, MIXED, MIXED), fma_f32v(a, b, c));
VOP("v_fma_mix{lo,hi}_f16", (F16, MIXED, MIXED, MIXED), fma_f32v(a, b, c));
VOP("v_fma_mix{lo,hi}_bf16", (BF16, MIXED, MIXED, MIXED), fma_f32v(a, b, c));

// Direct3D 9's rule: zero times anything is zero.
VOP2("v_mul_{legacy,dx9_zero}_f32", F32, (i32v)(a * b) & (a != 0) & (b != 0));
VOP3("v_mad_legacy_f32", F32,
     mad_f32((f32v)((i32v)(flushed_f32v(a) * flushed_f32v(b)) & (flushed_f32v(a) != 0) & (flushed_f32v(b) != 0)), c));
RARE3("v_fma{,c}_{legacy,dx9_zero}_f32", F32, choose((a == 0) | (b == 0), c, fma_f32v(a, b, c)), RDNA4_FLUSHES);
LANE3("v_mullit_f32", F32, !(b > -FLT_MAX && c > 0) ? -FLT_MAX : a == 0 || b == 0 ? 0 : a * b);

// Parts of a number

#define TO_WHOLE(name, function)                                                                                       \
  FLOATS(1, name, OF_FLOATS(function, a));                                                                             \
  RARE1(name "_f16", F16, function##_f32v(a))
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

// Neither zero nor a normal number.
static inline i32v is_unusual_f32v(f32v a) { return (a != 0) & ~((abs_f32v(a) >= FLT_MIN) & (abs_f32v(a) <= FLT_MAX)); }
static inline i64v is_unusual_f64v(f64v a) { return (a != 0) & ~((abs_f64v(a) >= DBL_MIN) & (abs_f64v(a) <= DBL_MAX)); }
#define frexp_part(T, of_normal, of_any)                                                                               \
  unless_hard(OF_FLOATS(is_unusual, a), choose(a == 0, (T){0}, of_normal), BY_LANES(T, of_any(a[i])))
#define mantissa(T, of_normal) choose(a == 0, a, frexp_part(T, of_normal, mantissa_of))

#define MANTISSA_32 mantissa(f32v, ((u32v)a & 0x807fffff) | f32_bits(0.5F))
#define EXPONENT_32 frexp_part(i32v, ((i32v)a >> 23 & 255) - 126, exponent_of)
RARE1("v_frexp_mant_f16", F16, MANTISSA_32);
VOP1("v_frexp_mant_f32", F32, MANTISSA_32);
WIDE1("v_frexp_mant_f64", F64, mantissa(f64v, ((u64v)a & ~(2047ULL << 52)) | f64_bits(0.5)));
RARE("v_frexp_exp_i16_f16", (I16, F16), EXPONENT_32);
VOP("v_frexp_exp_i32_f32", (I32, F32), EXPONENT_32);
WIDE("v_frexp_exp_i32_f64", (I32, F64), frexp_part(i64v, (i64v)((u64v)a >> 52 & 2047) - 1022, exponent_of));
LANE("v_ldexp_f16", (F16, F16, I16), scaled(a, MIN(MAX(b, -60), 60)));
VOP("v_ldexp_f32", (F32, F32, I32),
    unless_hard((b < -126) | (b > 127), (a * (f32v)(((u32v)b + 127) << 23)), BY_LANES(f32v, scaled(a[i], b[i]))));
WIDE("v_ldexp_f64", (F64, F64, I32),
     unless_hard((b < -1022) | (b > 1023), (a * (f64v)((u64v)(b + 1023) << 52)),
                 BY_LANES(f64v, scalbn(a[i], (i32)b[i]))));

// Least and greatest

// What to do about NaNs: an enum nan_rule, or that there are none. Then equal numbers differ at most in the sign of a
// zero.
enum { NO_NANS = -1 };
#define EXTREMES_OF(T, I, format, to_bits, from_bits)                                                                  \
  static NOINLINE T by_rule_##T(__typeof__(float_min) extreme, enum nan_rule rule, T a, T b) {                         \
    return BY_LANES(T, from_bits(extreme(format, rule, to_bits(a[i]), to_bits(b[i]))));                                \
  }                                                                                                                    \
  ALWAYS_INLINE T least_##T(T a, T b, i32 rule) {                                                                      \
    return rule == NO_NANS ? (T)(((I)a & (a <= b)) | ((I)b & (b <= a))) : by_rule_##T(float_min, rule, a, b);          \
  }                                                                                                                    \
  ALWAYS_INLINE T greatest_##T(T a, T b, i32 rule) {                                                                   \
    return rule == NO_NANS ? (T)(((I)a | (a < b)) & ((I)b | (b < a))) : by_rule_##T(float_max, rule, a, b);            \
  }
EXTREMES_OF(f32v, i32v, FORMAT_F32, f32_bits, f32_of)
EXTREMES_OF(f64v, i64v, FORMAT_F64, f64_bits, f64_of)
#define least(a, b) OF_FLOATS(least, a, b, rule)
#define greatest(a, b) OF_FLOATS(greatest, a, b, rule)

ALWAYS_INLINE f32v median(f32v a, f32v b, f32v c, i32 rule) {
  f32v top = greatest(greatest(a, b), c);
  f32v middle = greatest(choose(top == a, c, a), choose((top == b) & (top != a), c, b));
  return rule == NO_NANS ? middle : choose(unordered_f32v(a, b) | (c != c), least(least(a, b), c), middle);
}

#define CHOSEN(nan_rule, expression)                                                                                   \
  ({                                                                                                                   \
    __typeof__(a) third = (__typeof__(a))c;                                                                            \
    i32 rule = unless_hard(OF_FLOATS(unordered, a, b) | (third != third), NO_NANS, (i32)(nan_rule));                   \
    expression;                                                                                                        \
  }),                                                                                                                  \
      OWN_NANS | SELECTS
#define CHOICE(macro, name, ...)                                                                                       \
  macro("v_" name "_f32", F32, CHOSEN(__VA_ARGS__));                                                                   \
  macro("v_{,pk_}" name "_f16", F16, CHOSEN(__VA_ARGS__))
#define EXTREMES(min, max, suffix, nan_rule)                                                                           \
  CHOICE(VOP2, min suffix, nan_rule, least(a, b));                                                                     \
  CHOICE(VOP2, max suffix, nan_rule, greatest(a, b));                                                                  \
  CHOICE(RARE3, min "3" suffix, nan_rule, least(least(a, b), c));                                                      \
  CHOICE(VOP3, max "3" suffix, nan_rule, greatest(greatest(a, b), c));                                                 \
  CHOICE(RARE3, min max suffix, nan_rule, greatest(least(a, b), c));                                                   \
  CHOICE(RARE3, max min suffix, nan_rule, least(greatest(a, b), c));                                                   \
  WIDE2("v_" min suffix "_f64", F64, CHOSEN(nan_rule, least(a, b)));                                                   \
  WIDE2("v_" max suffix "_f64", F64, CHOSEN(nan_rule, greatest(a, b)))
EXTREMES("min", "max", "", nan_rule_of_mode(mode));
EXTREMES("min", "max", "_num", NAN_LOSES);
EXTREMES("minimum", "maximum", "", NAN_WINS);
CHOICE(VOP3, "med3", nan_rule_of_mode(mode), median(a, b, c, rule));
CHOICE(VOP3, "med3_num", NAN_LOSES, median(a, b, c, rule));
RARE2("v_pk_min_num_bf16", BF16, CHOSEN(NAN_LOSES, least(a, b)));
RARE2("v_pk_max_num_bf16", BF16, CHOSEN(NAN_LOSES, greatest(a, b)));

// Cube maps: the face that (a, b, c) points at, the coordinates on it, and twice the major axis.

#define BY_MAJOR_AXIS(x, y, z) (fabsf(c) >= fabsf(a) && fabsf(c) >= fabsf(b) ? (z) : fabsf(b) >= fabsf(a) ? (y) : (x))
LANE3("v_cubeid_f32", F32, BY_MAJOR_AXIS(a < 0, 2 + (b < 0), 4 + (c < 0)), RDNA4_FLUSHES);
LANE3("v_cubesc_f32", F32, BY_MAJOR_AXIS(a < 0 ? c : -c, a, c < 0 ? -a : a), RDNA4_FLUSHES);
LANE3("v_cubetc_f32", F32, BY_MAJOR_AXIS(-b, b < 0 ? -c : c, -b), RDNA4_FLUSHES);
LANE3("v_cubema_f32", F32, 2 * BY_MAJOR_AXIS(a, b, c), RDNA4_FLUSHES);
