// The float formats, one value at a time: rounding, denormals, and the NaN rules of minimum and maximum.
// Whatever could depend on the host is done on bits.
#pragma once

#include "isa/wave.h"

#include <math.h>

enum rounding { ROUND_NEAREST, ROUND_UP, ROUND_DOWN, ROUND_TO_ZERO }; // as in the MODE register
enum { KEEPS_INPUT_DENORMALS = 1, KEEPS_OUTPUT_DENORMALS = 2 };

struct float_format {
  u8 exponent_bits, fraction_bits;
};
#define FORMAT_F16 ((struct float_format){5, 10})
#define FORMAT_BF16 ((struct float_format){8, 7})
#define FORMAT_F32 ((struct float_format){8, 23})
#define FORMAT_F64 ((struct float_format){11, 52})

static inline u32 f32_bits(f32 value) {
  u32 bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
static inline u64 f64_bits(f64 value) {
  u64 bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
static inline f32 f32_of(u32 bits) {
  f32 value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
static inline f64 f64_of(u64 bits) {
  f64 value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline u64 float_sign(struct float_format format) {
  return 1ULL << (format.exponent_bits + format.fraction_bits);
}
static inline u64 float_infinity(struct float_format format) {
  return low_bits(format.exponent_bits) << format.fraction_bits;
}
static inline u64 float_quiet_bit(struct float_format format) { return 1ULL << (format.fraction_bits - 1); }
// What an invalid operation gives.
static inline u64 float_default_nan(struct float_format format) {
  return float_sign(format) | float_infinity(format) | float_quiet_bit(format);
}
static inline bool float_is_nan(struct float_format format, u64 bits) {
  return (bits & (float_sign(format) - 1)) > float_infinity(format);
}
static inline bool float_is_signalling(struct float_format format, u64 bits) {
  return float_is_nan(format, bits) && !(bits & float_quiet_bit(format));
}
static inline u64 float_flushed(struct float_format format, u64 bits) {
  return bits & float_infinity(format) ? bits : bits & float_sign(format);
}

// The exact value. A NaN keeps its payload, and stays signalling if it was.
f64 float_value(struct float_format format, u64 bits);
// Rounded once. A NaN keeps the top of its payload and becomes quiet.
u64 float_rounded(struct float_format format, f64 value, enum rounding rounding);

static inline f32 f16_to_f32(u16 bits) {
  u32 sign = (u32)(bits & 0x8000) << 16, rest = (u32)(bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00) return f32_of(sign | 0x7f800000 | rest);
  return f32_of(sign | f32_bits(f32_of(rest) * 0x1p112F));
}
u16 f32_to_f16(f32 value, enum rounding rounding);

// x + y, with the last bit set if the sum is inexact, so that rounding it to a narrower format is a single rounding.
f64 sum_to_odd(f64 x, f64 y);

// Rounds toward zero and saturates; a NaN gives 0. The limits must fit 32 bits, signed or not.
static inline i64 float_to_integer(f64 value, i64 least, i64 most) {
  if (isnan(value)) return 0;
  return value <= (f64)least ? least : value >= (f64)most ? most : (i64)value;
}

enum nan_rule {
  NAN_LOSES,       // min_num and max_num: a number beats any NaN
  NAN_SIGNAL_WINS, // min and max before GFX12, in IEEE mode: a number beats only a quiet NaN
  NAN_WINS,        // minimum and maximum
};
// The rule of an instruction that is called plain min or max.
static inline enum nan_rule nan_rule_of_mode(u32 mode) { return mode >> MODE_IEEE & 1 ? NAN_SIGNAL_WINS : NAN_LOSES; }

// -0 is less than +0, and a NaN result is quiet.
u64 float_min(struct float_format format, enum nan_rule rule, u64 a, u64 b);
u64 float_max(struct float_format format, enum nan_rule rule, u64 a, u64 b);

// Makes the host round this way, on this thread. Restore ROUND_NEAREST before the instruction ends, and do the
// arithmetic in between behind a call, which the compiler cannot move.
void set_host_rounding(enum rounding rounding);
