// Vector conversions between integers and floats of 16 bits and more.
#include "isa/ops/valu.h"

static inline f32v from_i32(i32v a) { return __builtin_convertvector(a, f32v); }
// Only the sum rounds.
static inline f32v from_u32(u32v a) { return from_i32((i32v)(a >> 16)) * 0x1p16F + from_i32((i32v)(a & 0xffff)); }

// These round toward zero and saturate, and a NaN gives 0.
static inline i32v to_i32(f32v a) {
  i32v fits = abs_f32v(a) < 0x1p31F, whole = __builtin_convertvector((f32v)((i32v)a & fits), i32v);
  return whole | ((a >= 0x1p31F) & INT32_MAX) | ((a <= -0x1p31F) & INT32_MIN);
}
static inline u32v to_u32(f32v a) {
  i32v large = a >= 0x1p31F;
  f32v rest = (f32v)((i32v)choose(large, a - 0x1p31F, a) & (a > 0));
  return (u32v)(to_i32(rest) | (large & INT32_MIN));
}

// Adding 2^52 + 2^51 to a small whole number leaves it in the low bits.
#define WHOLE_BIAS 0x1.8p52
static inline f64v from_whole(i64v a) { return (f64v)((u64v)a + f64_bits(WHOLE_BIAS)) - WHOLE_BIAS; }
static inline u64v to_whole(f64v a, f64 least, f64 most) {
  f64v inside = choose(a < least, (f64v){0} + least, choose(a > most, (f64v){0} + most, a));
  return (u64v)(trunc_f64v(inside) + WHOLE_BIAS) & (u64v)(a == a);
}

// An f32 lies in the low word of a 64-bit lane.
static inline f64v from_single(u64v a) {
  return widened_half(__builtin_shufflevector((f32v)a, (f32v)a, HALF_FROM(0, 2)));
}
static inline u64v to_single(f64v a) {
  u64v bits = zero_extended((i32h) __builtin_convertvector(a, f32h));
  return bits << 32 | bits;
}

// [-1, 1] or [0, 1] spread over 16 bits.
static i32 to_snorm(f64 a) { return (i32)float_to_integer(roundeven(a * INT16_MAX), -INT16_MAX, INT16_MAX); }
static u32 to_unorm(f64 a) { return (u32)float_to_integer(roundeven(a * UINT16_MAX), 0, UINT16_MAX); }

// On gfx1201 it follows the rounding mode.
static u32 with_byte(u32 word, u32 byte, f32 value, u32 mode) {
  enum rounding rounding = mode >> MODE_ROUND_F32 & 3;
  f32 whole = rounding == ROUND_NEAREST ? roundevenf(value) : rounding == ROUND_UP ? ceilf(value) : value;
  u32 shift = (byte & 3) * 8;
  return (word & ~(255U << shift)) | (u32)float_to_integer(whole, 0, 255) << shift;
}

VOP("v_cvt_f32_i32", (F32, I32), from_i32(a), OWN_NANS);
VOP("v_cvt_f32_u32", (F32, U32), from_u32(a), OWN_NANS);
VOP("v_cvt_f32_ubyte0", (F32, I32), from_i32(a & 255), OWN_NANS);
VOP("v_cvt_f32_ubyte1", (F32, I32), from_i32(a >> 8 & 255), OWN_NANS);
VOP("v_cvt_f32_ubyte2", (F32, I32), from_i32(a >> 16 & 255), OWN_NANS);
VOP("v_cvt_f32_ubyte3", (F32, I32), from_i32(a >> 24 & 255), OWN_NANS);
RARE("v_cvt_off_f32_i4", (F32, I32), from_i32((a & 7) - (a & 8)) / 16);
VOP("v_cvt_f16_i16", (F16, I16), from_i32(a), OWN_NANS);
VOP("v_cvt_f16_u16", (F16, U16), from_i32((i32v)a), OWN_NANS);
WIDE("v_cvt_f64_i32", (F64, I32), from_whole(a), OWN_NANS | TO_NEAREST);
WIDE("v_cvt_f64_u32", (F64, U32), from_whole((i64v)a), OWN_NANS | TO_NEAREST);

VOP("v_cvt_i32_f32", (I32, F32), to_i32(a));
VOP("v_cvt_u32_f32", (U32, F32), to_u32(a));
RARE("v_cvt_flr_i32_f32", (I32, F32), to_i32(floor_f32v(a)));
// On gfx1201 a NaN saturates by its sign, where the manual says 0.
RARE("v_cvt_floor_i32_f32", (I32, F32), choose(a != a, ((i32v)a >> 31) ^ INT32_MAX, to_i32(floor_f32v(a))));
LANE("v_cvt_{nearest,rpi}_i32_f32", (I32, F32), float_to_integer(floor(a + 0.5), INT32_MIN, INT32_MAX));
WIDE("v_cvt_i32_f64", (I32, F64), to_whole(a, INT32_MIN, INT32_MAX));
WIDE("v_cvt_u32_f64", (U32, F64), to_whole(a, 0, UINT32_MAX));
RARE("v_cvt_i16_f16", (I16, F16), between(to_i32(a), INT16_MIN, INT16_MAX));
RARE("v_cvt_u16_f16", (U16, F16), between(to_i32(a), 0, UINT16_MAX));
RARE("v_cvt_pk_i16_f32", (I16, F32), between(to_i32(a), INT16_MIN, INT16_MAX), PAIRS_UP);
RARE("v_cvt_pk_u16_f32", (U16, F32), between(to_i32(a), 0, UINT16_MAX), PAIRS_UP);
LANE("v_cvt_pk{,accum}_u8_f32", (U32, F32, U32, U32), with_byte(c, b, a, mode));

LANE("v_cvt_norm_i16_f16", (I16, F16), to_snorm(a));
LANE("v_cvt_norm_u16_f16", (U16, F16), to_unorm(a));
LANE("v_cvt_pk{,_}norm_i16_f16", (I16, F16), to_snorm(a), PAIRS_UP);
LANE("v_cvt_pk{,_}norm_u16_f16", (U16, F16), to_unorm(a), PAIRS_UP);
LANE("v_cvt_pk{,_}norm_i16_f32", (I16, F32), to_snorm(a), PAIRS_UP);
LANE("v_cvt_pk{,_}norm_u16_f32", (U16, F32), to_unorm(a), PAIRS_UP);

// Loading and storing a value of its type is all that these take.
VOP("v_cvt_i32_i16", (I32, I16), a);
VOP("v_cvt_u32_u16", (U32, U16), a);
VOP("v_cvt_f32_f16", (F32, F16), a);
VOP("v_cvt_f32_bf16", (F32, BF16), a, OWN_NANS);
VOP1("v_pack_b32_f16", F16, a, PAIRS_UP); // as measured, it flushes denormals and makes NaNs quiet
VOP("v_cvt_f16_f32", (F16, F32), a);
VOP("v_cvt_pk_f16_f32", (F16, F32), a, PAIRS_UP | TO_NEAREST);
VOP("v_cvt_pk{,_}rtz_f16_f32", (F16, F32), a, PAIRS_UP | TO_ZERO);
VOP("v_cvt_pk_bf16_f32", (BF16, F32), a, PAIRS_UP);
WIDE("v_cvt_f64_f32", (F64, F32), from_single(a));
WIDE("v_cvt_f32_f64", (F32, F64), to_single(a));
