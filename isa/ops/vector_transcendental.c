// The transcendental pipe. A GPU is accurate to about one unit in the last place, by tables of its own. These are at
// least as accurate, and are built from IEEE operations alone so that every host gives the same bits.
#include "isa/ops/valu.h"

#define LN2 0.693147180559945309417
#define TWO_PI 6.283185307179586476925

// The sum of terms[i] * x^i.
ALWAYS_INLINE f64v series(f64v x, const f64 *terms, size_t count) {
  f64v sum = {0};
  _Pragma("GCC unroll 16") for (size_t i = 1; i <= count; i++) sum = fma_f64v(sum, x, (f64v){0} + terms[count - i]);
  return sum;
}
#define SERIES(x, ...) series(x, (const f64[]){__VA_ARGS__}, COUNT_OF(((const f64[]){__VA_ARGS__})))

ALWAYS_INLINE f32v in_f64(f64v (*function)(f64v), f32v a) {
  f64v low = function(widened_f32(a, 0)), high = function(widened_f32(a, 1));
  return narrowed_f64(low, high);
}

// 2^a = 2^whole * e^(rest ln 2). The power is applied in two steps, so that it can be denormal or overflow.
ALWAYS_INLINE f32v exp2_of(f32v a) {
  static const f32 terms[] = {0x1.ffcbfcp-17F, 0x1.430912p-13F, 0x1.5d87fep-10F, 0x1.3b2ab6p-7F,
                              0x1.c6b08ep-5F,  0x1.ebfbep-3F,   0x1.62e43p-1F,   1};
  f32v x = choose(abs_f32v(a) < 200, a, (f32v)(((u32v)a & SIGN32) | f32_bits(200)));
  x = (f32v)((i32v)x & (abs_f32v(a) >= 0x1p-24F)); // below that, gfx1100 and gfx1201 give 1
  f32v whole = roundeven_f32v(x), rest = x - whole, sum = splat_f32(terms[0]);
  _Pragma("GCC unroll 8") for (size_t i = 1; i < COUNT_OF(terms); i++) sum = fma_f32v(sum, rest, splat_f32(terms[i]));
  i32v power = __builtin_convertvector(whole, i32v), half = power >> 1;
  sum = sum * (f32v)((half + 127) << 23) * (f32v)((power - half + 127) << 23);
  return (f32v)((i32v)sum | (a != a));
}

// log2(m) = 2 / ln 2 * atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2).
static inline f64v log2_wide(f64v a) {
  u64v biased = ((u64v)a + (f64_bits(1) - f64_bits(M_SQRT1_2))) >> 52;
  f64v m = (f64v)((u64v)a - ((biased - 1023) << 52)), exponent = (f64v)(biased | f64_bits(0x1p52)) - (0x1p52 + 1023);
  f64v s = (m - 1) / (m + 1);
  return exponent + 2 / LN2 * s * SERIES(s * s, 1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13);
}
static f32v log2_of(f32v a) {
  f32v special = choose(a == 0, splat_f32(-INFINITY), choose(a < 0, splat_f32(NAN), a));
  return choose((a > 0) & (a < INFINITY), in_f64(log2_wide, a), special);
}

// The argument is in turns, between -1/4 and 1/4.
static inline f64v sine_near_zero(f64v turns) {
  f64v x = turns * TWO_PI;
  return x * SERIES(-x * x, 1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800, 1. / 6227020800,
                    1. / 1307674368000);
}
static inline f64v sin_wide(f64v a) {
  f64v turns = a - roundeven_f64v(a), half = (f64v)(((u64v)turns & 1ULL << 63) | f64_bits(0.5));
  return choose(a == 0, a, sine_near_zero(choose(abs_f64v(turns) > 0.25, half - turns, turns)));
}
static inline f64v cos_wide(f64v a) { return sine_near_zero(0.25 - abs_f64v(a - roundeven_f64v(a))); }

// With t = e^2x - 1, tanh x = t / (t + 2). The series is for a 32nd of 2x, and e^2y - 1 = t (t + 2) doubles that.
static inline f64v tanh_wide(f64v a) {
  f64v y = choose(abs_f64v(a) > 10, (f64v){0} + 10, abs_f64v(a)) / 16;
  f64v t = y * SERIES(y, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880);
  for (u32 i = 0; i < 5; i++) t *= t + 2;
  return (f64v)((u64v)(t / (t + 2)) | ((u64v)a & 1ULL << 63));
}

static inline f64v exp2_wide(f64v a) {
  f64v x = choose(abs_f64v(a) > 32, (f64v)(((u64v)a & 1ULL << 63) | f64_bits(32)), a), whole = roundeven_f64v(x);
  f64v power = (f64v)((u64v)(whole + (0x1p52 + 1023)) << 52);
  f64v result = power * SERIES((x - whole) * LN2, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                               1. / 40320, 1. / 362880, 1. / 3628800);
  return choose(a == INFINITY, a, result);
}

// For a result that is narrowed to f16 next: a sticky last bit makes the two roundings give what one would.
ALWAYS_INLINE f32v in_f64_for_half(f64v (*function)(f64v), f32v a) {
  const u64 dropped = low_bits(52 - 23);
  u64v halves[2];
  for (u32 i = 0; i < 2; i++) {
    u64v bits = (u64v)function(widened_f32(a, i));
    halves[i] = (bits | ((bits & dropped) + dropped)) & ~dropped;
  }
  return narrowed_f64((f64v)halves[0], (f64v)halves[1]);
}
static f32v exp2_for_half(f32v a) { return in_f64_for_half(exp2_wide, a); }
static f32v log2_for_half(f32v a) {
  return choose((a > 0) & (a < INFINITY), in_f64_for_half(log2_wide, a), log2_of(a));
}

static inline f64v rsq_wide(f64v a) { return 1 / sqrt_f64v(a); }

static inline f32v rcp_of(f32v a) { return 1 / a; }
static inline f32v sqrt_of(f32v a) { return sqrt_f32v(a); }
static f32v rsq_of(f32v a) { return in_f64(rsq_wide, a); }
static f32v sin_of(f32v a) { return in_f64(sin_wide, a); }
static f32v cos_of(f32v a) { return in_f64(cos_wide, a); }
static f32v tanh_of(f32v a) { return in_f64(tanh_wide, a); }

#define HALVES(name, function)                                                                                         \
  RARE1(name "_f16", F16, function(a), TRANSCENDENTAL);                                                                \
  RARE1(name "_bf16", BF16, function(a), TRANSCENDENTAL)
// In f32 these flush denormals whatever MODE says (RDNA4 7.2.4).
#define FLUSHING(name, function) VOP1(name "_f32", F32, flushed_f32v(function(flushed_f32v(a))), TRANSCENDENTAL)
#define FLUSHING_AND_HALVES(name, function)                                                                            \
  FLUSHING(name, function);                                                                                            \
  HALVES(name, function)
#define KEEPING(name, function)                                                                                        \
  VOP1(name "_f32", F32, function(a), TRANSCENDENTAL);                                                                 \
  HALVES(name, function)

FLUSHING("v_{exp,s_exp,exp_legacy}", exp2_of);
FLUSHING("v_{log,s_log,log_legacy}", log2_of);
// Correctly rounded, as AMD's captures of every input on gfx1100 and gfx1201 show.
RARE1("v_{,s_}exp_f16", F16, exp2_for_half(a), TRANSCENDENTAL | MEASURED_ON_RDNA);
RARE1("v_{,s_}log_f16", F16, log2_for_half(a), TRANSCENDENTAL | MEASURED_ON_RDNA);
RARE1("v_exp_bf16", BF16, exp2_of(a), TRANSCENDENTAL);
RARE1("v_log_bf16", BF16, log2_of(a), TRANSCENDENTAL);
FLUSHING_AND_HALVES("v_{rcp,s_rcp,rcp_iflag}", rcp_of);
FLUSHING_AND_HALVES("v_{,s_}rsq", rsq_of);
FLUSHING_AND_HALVES("v_{,s_}sqrt", sqrt_of);
KEEPING("v_sin", sin_of);
KEEPING("v_cos", cos_of);
KEEPING("v_tanh", tanh_of);
WIDE1("v_rcp_f64", F64, 1 / a, TRANSCENDENTAL);
WIDE1("v_rsq_f64", F64, rsq_wide(a), TRANSCENDENTAL);
WIDE1("v_sqrt_f64", F64, sqrt_f64v(a), TRANSCENDENTAL);
