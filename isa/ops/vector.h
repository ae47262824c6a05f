// Arithmetic on as many lanes as one of the host's vector registers holds, where C's vector operators lack it. The ALU
// and matrix operations are written in these terms alone, and compiled for each width (meson.build). A function has a
// body for x86-64 and one for any CPU. They give the same bits for every result that is not a NaN.
#pragma once

#include "isa/ops/floats.h"
#include "isa/wave.h"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include <immintrin.h>
#define HOST_HAS_V3 1
// The body of a function: the intrinsic, or else the value of lane `i`.
#define INTRINSIC_OR_LANES(type, intrinsic, lane_value) return (type)(intrinsic)
#else
#define HOST_HAS_V3 0
#define INTRINSIC_OR_LANES(type, intrinsic, lane_value) RETURN_LANES(type, lane_value)
#endif

// X86 names the intrinsic of this width, and BY_WIDTH chooses where they differ by more. The other two are lists for
// __builtin_shufflevector: a pattern for every four lanes, and half as many lanes as a vector has.
#if BUILT_FOR_LANES == 16
enum { VECTOR_LANES = 16 };
#define X86(name) _mm512_##name
#define BY_WIDTH(eight, sixteen) sixteen
#define EACH_QUAD(a, b, c, d) TWO_QUADS(a, b, c, d), TWO_QUADS((a) + 8, (b) + 8, (c) + 8, (d) + 8)
#define HALF_FROM(first, step) FOUR_FROM(first, step), FOUR_FROM((first) + 4 * (step), step)
#else
enum { VECTOR_LANES = 8 };
#define X86(name) _mm256_##name
#define BY_WIDTH(eight, sixteen) eight
#define EACH_QUAD TWO_QUADS
#define HALF_FROM FOUR_FROM
#endif
#define TWO_QUADS(a, b, c, d) a, b, c, d, (a) + 4, (b) + 4, (c) + 4, (d) + 4
#define FOUR_FROM(first, step) first, (first) + (step), (first) + 2 * (step), (first) + 3 * (step)
enum { SECOND = VECTOR_LANES, HALF_LANES = VECTOR_LANES / 2 }; // SECOND is lane 0 of a shuffle's second source

// 64-bit values go half a vector at a time, because gcc splits a wider one into single lanes.
#define VECTOR_TYPE(type, lanes_of_32_bits) typedef __attribute__((vector_size(4 * (lanes_of_32_bits)))) type
VECTOR_TYPE(u32, VECTOR_LANES) u32v;
VECTOR_TYPE(i32, VECTOR_LANES) i32v;
VECTOR_TYPE(f32, VECTOR_LANES) f32v;
VECTOR_TYPE(u64, VECTOR_LANES) u64v;
VECTOR_TYPE(i64, VECTOR_LANES) i64v;
VECTOR_TYPE(f64, VECTOR_LANES) f64v;
VECTOR_TYPE(i8, VECTOR_LANES) i8v;
VECTOR_TYPE(f32, HALF_LANES) f32h;
VECTOR_TYPE(i32, HALF_LANES) i32h;
// As the intrinsics take them.
VECTOR_TYPE(long long, VECTOR_LANES) host_bits;
VECTOR_TYPE(long long, HALF_LANES) host_half_bits;
#undef VECTOR_TYPE
typedef u32 u32v_unaligned __attribute__((vector_size(4 * VECTOR_LANES), aligned(1)));

#define RETURN_LANES(type, lane_value)                                                                                 \
  type result_;                                                                                                        \
  for (u32 i = 0; i < sizeof result_ / sizeof result_[0]; i++) result_[i] = (lane_value);                              \
  return result_

#define UNROLLED _Pragma("GCC unroll 16")
#define SIGN32 0x80000000U

static inline u32v splat_u32(u32 value) { return (u32v){0} + value; }
static inline f32v splat_f32(f32 value) { return (f32v)splat_u32(f32_bits(value)); }
static inline u64v splat_u64(u64 value) { return (u64v){0} + value; }
static inline u32v numbers_from(u32 first) { return (u32v){EACH_QUAD(0, 1, 2, 3)} + first; }

// The low bits of a lane mask as lanes of all ones or all zeros; and back, from the lanes' signs.
static inline u32v lanes_from_bits(u64 bits) {
  return (u32v)BY_WIDTH(chunk_from_bits(bits), _mm512_movm_epi32((__mmask16)bits));
}
static inline u64 bits_from_lanes(u32v lanes) {
  return BY_WIDTH(bits_from_chunk(lanes), _mm512_movepi32_mask((host_bits)lanes));
}
#define any_lane(mask) (bits_from_lanes((u32v)(mask)) != 0)

// Each lane of `mask` is all ones or all zeros. With AVX-512, compilers make a mask register of a comparison here.
static inline u32v choose_u32(i32v mask, u32v yes, u32v no) {
  INTRINSIC_OR_LANES(
      u32v, BY_WIDTH(_mm256_blendv_ps((f32v)no, (f32v)yes, (f32v)mask), (mask & (i32v)yes) | (~mask & (i32v)no)),
      mask[i] ? yes[i] : no[i]);
}
#define choose(mask, yes, no) ((__typeof__(yes))choose_u32((i32v)(mask), (u32v)(yes), (u32v)(no)))
static inline u32v choose_by_bits(u64 bits, u32v yes, u32v no) {
  return (u32v)BY_WIDTH(choose(lanes_from_bits(bits), yes, no),
                        _mm512_mask_blend_epi32((__mmask16)bits, (host_bits)no, (host_bits)yes));
}

// Lane i gets lane index[i] % VECTOR_LANES.
static inline u32v permuted(u32v from, u32v index) {
  INTRINSIC_OR_LANES(u32v,
                     BY_WIDTH(_mm256_permutevar8x32_epi32((host_bits)from, (host_bits)index),
                              _mm512_permutexvar_epi32((host_bits)index, (host_bits)from)),
                     from[index[i] % VECTOR_LANES]);
}

// Byte i gets byte index[i] of the same 16 bytes. No index may exceed 15.
static inline i8v shuffled_bytes(i8v from, i8v index) {
  INTRINSIC_OR_LANES(i8v, X86(shuffle_epi8)((host_bits)from, (host_bits)index), from[(i & ~15U) + (u32)index[i]]);
}

// Half 0 of a vector is the first two of every four lanes, and half 1 is the others: the order that costs the host
// least.
static inline u64v joined_half(u32v low, u32v high, u32 half) {
  return (u64v)(half ? __builtin_shufflevector(low, high, EACH_QUAD(2, SECOND + 2, 3, SECOND + 3))
                     : __builtin_shufflevector(low, high, EACH_QUAD(0, SECOND, 1, SECOND + 1)));
}
static inline u32v low_words(u64v half0, u64v half1) {
  return (u32v)__builtin_shufflevector((f32v)half0, (f32v)half1, EACH_QUAD(0, 2, SECOND, SECOND + 2));
}
static inline u32v high_words(u64v half0, u64v half1) {
  return (u32v)__builtin_shufflevector((f32v)half0, (f32v)half1, EACH_QUAD(1, 3, SECOND + 1, SECOND + 3));
}

// The products of the low words.
static inline u64v product_u32(u64v a, u64v b) {
  INTRINSIC_OR_LANES(u64v, X86(mul_epu32)((host_bits)a, (host_bits)b), (u64)(u32)a[i] * (u32)b[i]);
}
static inline u64v product_i32(u64v a, u64v b) {
  INTRINSIC_OR_LANES(u64v, X86(mul_epi32)((host_bits)a, (host_bits)b), (u64)((i64)(i32)a[i] * (i32)b[i]));
}

#define EXTREME(name, type, intrinsic, of_lanes)                                                                       \
  static inline type name##_##type(type a, type b) {                                                                   \
    INTRINSIC_OR_LANES(type, X86(intrinsic)((host_bits)a, (host_bits)b), of_lanes(a[i], b[i]));                        \
  }
EXTREME(min, i32v, min_epi32, MIN)
EXTREME(max, i32v, max_epi32, MAX)
EXTREME(min, u32v, min_epu32, MIN)
EXTREME(max, u32v, max_epu32, MAX)
#undef EXTREME
static inline i32v between(i32v x, i32 least, i32 most) {
  return min_i32v(max_i32v(x, (i32v)splat_u32((u32)least)), (i32v)splat_u32((u32)most));
}

static inline f32v sqrt_f32v(f32v a) { INTRINSIC_OR_LANES(f32v, X86(sqrt_ps)(a), sqrtf(a[i])); }
static inline f64v sqrt_f64v(f64v a) { INTRINSIC_OR_LANES(f64v, X86(sqrt_pd)(a), sqrt(a[i])); }
static inline f32v fma_f32v(f32v a, f32v b, f32v c) {
  INTRINSIC_OR_LANES(f32v, X86(fmadd_ps)(a, b, c), fmaf(a[i], b[i], c[i]));
}
static inline f64v fma_f64v(f64v a, f64v b, f64v c) {
  INTRINSIC_OR_LANES(f64v, X86(fmadd_pd)(a, b, c), fma(a[i], b[i], c[i]));
}

#define TO_WHOLE(name, x86_code)                                                                                       \
  static inline f32v name##_f32v(f32v a) {                                                                             \
    INTRINSIC_OR_LANES(f32v, BY_WIDTH(_mm256_round_ps(a, x86_code), _mm512_roundscale_ps(a, x86_code)),                \
                       name##f(a[i]));                                                                                 \
  }                                                                                                                    \
  static inline f64v name##_f64v(f64v a) {                                                                             \
    INTRINSIC_OR_LANES(f64v, BY_WIDTH(_mm256_round_pd(a, x86_code), _mm512_roundscale_pd(a, x86_code)), name(a[i]));   \
  }
TO_WHOLE(roundeven, 8)
TO_WHOLE(floor, 9)
TO_WHOLE(ceil, 10)
TO_WHOLE(trunc, 11)
#undef TO_WHOLE

// The function's version for the type of its first argument.
#define OF_FLOATS(name, a, ...) _Generic(a, f32v: name##_f32v, f64v: name##_f64v)(a __VA_OPT__(, ) __VA_ARGS__)

static inline f32v abs_f32v(f32v a) { return (f32v)((u32v)a & ~SIGN32); }
static inline f64v abs_f64v(f64v a) { return (f64v)((u64v)a & INT64_MAX); }
// Whether either is a NaN.
static inline i32v unordered_f32v(f32v a, f32v b) {
  INTRINSIC_OR_LANES(i32v,
                     BY_WIDTH(_mm256_cmp_ps(a, b, _CMP_UNORD_Q), _mm512_movm_epi32(_mm512_cmpunord_ps_mask(a, b))),
                     -isunordered(a[i], b[i]));
}
static inline i64v unordered_f64v(f64v a, f64v b) {
  INTRINSIC_OR_LANES(i64v,
                     BY_WIDTH(_mm256_cmp_pd(a, b, _CMP_UNORD_Q), _mm512_movm_epi64(_mm512_cmpunord_pd_mask(a, b))),
                     -isunordered(a[i], b[i]));
}
static inline f32v flushed_f32v(f32v a) { return choose(abs_f32v(a) < 0x1p-126F, (f32v)((u32v)a & SIGN32), a); }

// The lower or the upper lanes in 64 bits, and back.
#define HALF_OF(a, upper)                                                                                              \
  ((upper) ? __builtin_shufflevector(a, a, HALF_FROM(HALF_LANES, 1)) : __builtin_shufflevector(a, a, HALF_FROM(0, 1)))
static inline f64v widened_half(f32h half) { INTRINSIC_OR_LANES(f64v, X86(cvtps_pd)(half), half[i]); }
static inline f64v widened_f32(f32v a, bool upper) { return widened_half(HALF_OF(a, upper)); }
static inline f64v widened_i32(i32v a, bool upper) {
  i32h half = HALF_OF(a, upper);
  INTRINSIC_OR_LANES(f64v, X86(cvtepi32_pd)((host_half_bits)half), half[i]);
}
static inline u64v zero_extended(i32h half) {
  INTRINSIC_OR_LANES(u64v, X86(cvtepu32_epi64)((host_half_bits)half), (u32)half[i]);
}
static inline f32v narrowed_f64(f64v lower, f64v upper) {
  return __builtin_shufflevector(__builtin_convertvector(lower, f32h), __builtin_convertvector(upper, f32h),
                                 EACH_QUAD(0, 1, 2, 3));
}

// The 16-bit floats lie in the low half of each lane, and the high half is zero.
static inline f32v widened_f16(u32v bits) {
#if BUILT_FOR_LANES == 16
  return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((host_bits)bits));
#elif HOST_HAS_V3
  host_bits packed = _mm256_packus_epi32((host_bits)bits, (host_bits)bits);
  return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0x88)));
#else
  RETURN_LANES(f32v, f16_to_f32((u16)bits[i]));
#endif
}

ALWAYS_INLINE u32v narrowed_f16(f32v value, enum rounding rounding) {
#define IN_MODE(code) BY_WIDTH(_mm256_cvtps_ph(value, code), _mm512_cvtps_ph(value, code))
  INTRINSIC_OR_LANES(u32v,
                     X86(cvtepu16_epi32)(rounding == ROUND_NEAREST ? IN_MODE(0)
                                         : rounding == ROUND_DOWN  ? IN_MODE(1)
                                         : rounding == ROUND_UP    ? IN_MODE(2)
                                                                   : IN_MODE(3)),
                     f32_to_f16(value[i], rounding));
#undef IN_MODE
}

// To nearest even.
static inline u32v narrowed_bf16(f32v value) {
  u32v bits = (u32v)value;
  return choose(value != value, bits >> 16 | 0x40, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
