// Arithmetic on a chunk of lanes that C's vector operators lack. Each function has a body for x86-64-v3 and one for
// any CPU, which give the same bits for every result that is not a NaN.
#pragma once

#include "isa/ops/floats.h"

// 64-bit values go half a chunk at a time, because gcc splits a wider vector into single lanes.
typedef u64 u64x4 __attribute__((vector_size(32)));
typedef i64 i64x4 __attribute__((vector_size(32)));
typedef f64 f64x4 __attribute__((vector_size(32)));

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define HOST_HAS_V3 1
typedef i16 i16x8 __attribute__((vector_size(16)));
typedef long long llx4 __attribute__((vector_size(32)));
// The body of a function: the intrinsic, or else the value of lane `i`.
#define INTRINSIC_OR_LANES(type, intrinsic, lane_value) return (type)(intrinsic)
#else
#define HOST_HAS_V3 0
#define INTRINSIC_OR_LANES(type, intrinsic, lane_value) RETURN_LANES(type, lane_value)
#endif

#define RETURN_LANES(type, lane_value)                                                                                 \
  type result_;                                                                                                        \
  for (u32 i = 0; i < sizeof result_ / sizeof result_[0]; i++) result_[i] = (lane_value);                              \
  return result_

#define UNROLLED _Pragma("GCC unroll 16")
#define SIGN32 0x80000000U

static inline f32x8 splat_f32(f32 value) { return (f32x8)splat(f32_bits(value)); }
static inline u64x4 splat_u64(u64 value) { return (u64x4){value, value, value, value}; }

// Each lane of `mask` is all ones or all zeros.
static inline u32x8 choose_u32(i32x8 mask, u32x8 yes, u32x8 no) {
  INTRINSIC_OR_LANES(u32x8, __builtin_ia32_blendvps256((f32x8)no, (f32x8)yes, (f32x8)mask), mask[i] ? yes[i] : no[i]);
}
#define choose(mask, yes, no) ((__typeof__(yes))choose_u32((i32x8)(mask), (u32x8)(yes), (u32x8)(no)))
#define any_lane(mask) (bits_from_chunk((u32x8)(mask)) != 0)

// Lane i gets lane index[i] % 8.
static inline u32x8 permuted(u32x8 from, u32x8 index) {
  INTRINSIC_OR_LANES(u32x8, __builtin_ia32_permvarsi256((i32x8)from, (i32x8)index), from[index[i] & 7]);
}

// Byte i gets byte index[i] of the same 16 bytes. No index may exceed 15.
typedef i8 i8x32 __attribute__((vector_size(32)));
static inline i8x32 shuffled_bytes(i8x32 from, i8x32 index) {
  typedef char bytes UNUSED __attribute__((vector_size(32)));
  INTRINSIC_OR_LANES(i8x32, __builtin_ia32_pshufb256((bytes)from, (bytes)index), from[(i & 16) + (u32)index[i]]);
}

// Half 0 of a chunk is lanes 0, 1, 4 and 5, and half 1 is the others: the order that costs the host least.
static inline u64x4 joined_half(u32x8 low, u32x8 high, u32 half) {
  return (u64x4)(half ? __builtin_shufflevector(low, high, 2, 10, 3, 11, 6, 14, 7, 15)
                      : __builtin_shufflevector(low, high, 0, 8, 1, 9, 4, 12, 5, 13));
}
static inline u32x8 low_words(u64x4 half0, u64x4 half1) {
  return (u32x8)__builtin_shufflevector((f32x8)half0, (f32x8)half1, 0, 2, 8, 10, 4, 6, 12, 14);
}
static inline u32x8 high_words(u64x4 half0, u64x4 half1) {
  return (u32x8)__builtin_shufflevector((f32x8)half0, (f32x8)half1, 1, 3, 9, 11, 5, 7, 13, 15);
}

// The products of the low words.
static inline u64x4 product_u32(u64x4 a, u64x4 b) {
  INTRINSIC_OR_LANES(u64x4, __builtin_ia32_pmuludq256((i32x8)a, (i32x8)b), (u64)(u32)a[i] * (u32)b[i]);
}
static inline u64x4 product_i32(u64x4 a, u64x4 b) {
  INTRINSIC_OR_LANES(u64x4, __builtin_ia32_pmuldq256((i32x8)a, (i32x8)b), (u64)((i64)(i32)a[i] * (i32)b[i]));
}

static inline i32x8 min_i32x8(i32x8 a, i32x8 b) { RETURN_LANES(i32x8, MIN(a[i], b[i])); }
static inline i32x8 max_i32x8(i32x8 a, i32x8 b) { RETURN_LANES(i32x8, MAX(a[i], b[i])); }
static inline i32x8 between(i32x8 x, i32 least, i32 most) {
  return min_i32x8(max_i32x8(x, (i32x8)splat((u32)least)), (i32x8)splat((u32)most));
}

#ifdef __clang__
static inline f32x8 fma_f32x8(f32x8 a, f32x8 b, f32x8 c) { return __builtin_elementwise_fma(a, b, c); }
static inline f64x4 fma_f64x4(f64x4 a, f64x4 b, f64x4 c) { return __builtin_elementwise_fma(a, b, c); }
static inline f32x8 sqrt_f32x8(f32x8 a) { return __builtin_elementwise_sqrt(a); }
static inline f64x4 sqrt_f64x4(f64x4 a) { return __builtin_elementwise_sqrt(a); }
#else
static inline f32x8 sqrt_f32x8(f32x8 a) { INTRINSIC_OR_LANES(f32x8, __builtin_ia32_sqrtps256(a), sqrtf(a[i])); }
static inline f64x4 sqrt_f64x4(f64x4 a) { INTRINSIC_OR_LANES(f64x4, __builtin_ia32_sqrtpd256(a), sqrt(a[i])); }
static inline f32x8 fma_f32x8(f32x8 a, f32x8 b, f32x8 c) {
  INTRINSIC_OR_LANES(f32x8, __builtin_ia32_vfmaddps256(a, b, c), fmaf(a[i], b[i], c[i]));
}
static inline f64x4 fma_f64x4(f64x4 a, f64x4 b, f64x4 c) {
  INTRINSIC_OR_LANES(f64x4, __builtin_ia32_vfmaddpd256(a, b, c), fma(a[i], b[i], c[i]));
}
#endif

#define TO_WHOLE(name, x86_code)                                                                                       \
  static inline f32x8 name##_f32x8(f32x8 a) {                                                                          \
    INTRINSIC_OR_LANES(f32x8, __builtin_ia32_roundps256(a, x86_code), name##f(a[i]));                                  \
  }                                                                                                                    \
  static inline f64x4 name##_f64x4(f64x4 a) {                                                                          \
    INTRINSIC_OR_LANES(f64x4, __builtin_ia32_roundpd256(a, x86_code), name(a[i]));                                     \
  }
TO_WHOLE(roundeven, 8)
TO_WHOLE(floor, 9)
TO_WHOLE(ceil, 10)
TO_WHOLE(trunc, 11)
#undef TO_WHOLE

// The function's version for the type of its first argument.
#define OF_FLOATS(name, a, ...) _Generic(a, f32x8: name##_f32x8, f64x4: name##_f64x4)(a __VA_OPT__(, ) __VA_ARGS__)

static inline f32x8 abs_f32x8(f32x8 a) { return (f32x8)((u32x8)a & ~SIGN32); }
static inline f64x4 abs_f64x4(f64x4 a) { return (f64x4)((u64x4)a & INT64_MAX); }
// Whether either is a NaN.
static inline i32x8 unordered_f32x8(f32x8 a, f32x8 b) {
  INTRINSIC_OR_LANES(i32x8, __builtin_ia32_cmpps256(a, b, 3), -isunordered(a[i], b[i]));
}
static inline i64x4 unordered_f64x4(f64x4 a, f64x4 b) {
  INTRINSIC_OR_LANES(i64x4, __builtin_ia32_cmppd256(a, b, 3), -isunordered(a[i], b[i]));
}
static inline f32x8 flushed_f32x8(f32x8 a) { return choose(abs_f32x8(a) < 0x1p-126F, (f32x8)((u32x8)a & SIGN32), a); }

// Lanes 0 to 3 or 4 to 7, and back.
typedef f32 f32x4 __attribute__((vector_size(16)));
static inline f64x4 widened_f32x4(f32x4 four) {
#if HOST_HAS_V3 && !defined(__clang__)
  return __builtin_ia32_cvtps2pd256(four);
#else
  return __builtin_convertvector(four, f64x4);
#endif
}
static inline f64x4 widened_f32(f32x8 a, bool upper) {
  return widened_f32x4(upper ? __builtin_shufflevector(a, a, 4, 5, 6, 7) : __builtin_shufflevector(a, a, 0, 1, 2, 3));
}
static inline f32x8 narrowed_f64(f64x4 lower, f64x4 upper) {
  return __builtin_shufflevector(__builtin_convertvector(lower, f32x4), __builtin_convertvector(upper, f32x4), 0, 1, 2,
                                 3, 4, 5, 6, 7);
}

// The 16-bit floats lie in the low half of each lane, and the high half is zero.
static inline f32x8 widened_f16(u32x8 bits) {
#if HOST_HAS_V3
  llx4 packed = (llx4)__builtin_ia32_packusdw256((i32x8)bits, (i32x8)bits);
  packed = __builtin_shufflevector(packed, packed, 0, 2, 0, 2);
  __auto_type low = (i16x8)__builtin_shufflevector(packed, packed, 0, 1);
#ifdef __clang__
  typedef _Float16 f16x8 __attribute__((vector_size(16)));
  return __builtin_convertvector((f16x8)low, f32x8);
#else
  return __builtin_ia32_vcvtph2ps256(low);
#endif
#else
  RETURN_LANES(f32x8, f16_to_f32((u16)bits[i]));
#endif
}

ALWAYS_INLINE u32x8 narrowed_f16(f32x8 value, enum rounding rounding) {
#if HOST_HAS_V3
  i16x8 bits = rounding == ROUND_NEAREST ? __builtin_ia32_vcvtps2ph256(value, 0)
               : rounding == ROUND_DOWN  ? __builtin_ia32_vcvtps2ph256(value, 1)
               : rounding == ROUND_UP    ? __builtin_ia32_vcvtps2ph256(value, 2)
                                         : __builtin_ia32_vcvtps2ph256(value, 3);
#ifdef __clang__
  return __builtin_convertvector(bits, u32x8) & 0xffff;
#else
  return (u32x8)__builtin_ia32_pmovzxwd256(bits);
#endif
#else
  RETURN_LANES(u32x8, f32_to_f16(value[i], rounding));
#endif
}

// To nearest even.
static inline u32x8 narrowed_bf16(f32x8 value) {
  u32x8 bits = (u32x8)value;
  return choose(value != value, bits >> 16 | 0x40, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
