// Conversions between the float formats, and the rules of minimum and maximum.
#include "isa/ops/floats.h"

#include <fenv.h>

static i32 bias_of(struct float_format format) { return (i32)low_bits(format.exponent_bits - 1U); }

f64 float_value(struct float_format format, u64 bits) {
  if (format.fraction_bits == 52) return f64_of(bits);
  u64 sign = bits & float_sign(format) ? 1ULL << 63 : 0;
  u64 rest = (bits & (float_sign(format) - 1)) << (52 - format.fraction_bits);
  if (!(~bits & float_infinity(format))) return f64_of(sign | float_infinity(FORMAT_F64) | rest);
  return f64_of(sign | f64_bits(f64_of(rest) * f64_of((u64)(2046 - bias_of(format)) << 52)));
}

u64 float_rounded(struct float_format format, f64 value, enum rounding rounding) {
  u64 bits = f64_bits(value), fraction = bit_field(bits, 0, 52), infinity = float_infinity(format);
  u64 sign = bits >> 63 ? float_sign(format) : 0;
  i32 exponent = (i32)bit_field(bits, 52, 11), dropped = 52 - format.fraction_bits;
  if (exponent == 2047) return sign | infinity | (fraction ? float_quiet_bit(format) | fraction >> dropped : 0);
  if (!dropped) return bits;

  u64 significand = exponent ? fraction | 1ULL << 52 : fraction;
  exponent += bias_of(format) - 1023;
  if (exponent < 1) { // a denormal has the least exponent and fewer digits
    dropped = MIN(dropped + 1 - exponent, 60);
    exponent = 1;
  }
  u64 kept = ((u64)(exponent - 1) << format.fraction_bits) + (significand >> dropped);
  u64 lost = significand & low_bits((u32)dropped), half = 1ULL << (dropped - 1);
  bool away = rounding == (sign ? ROUND_DOWN : ROUND_UP);
  kept += rounding == ROUND_NEAREST ? lost + (kept & 1) > half : away && lost;
  return sign | MIN(kept, away || rounding == ROUND_NEAREST ? infinity : infinity - 1);
}

u16 f32_to_f16(f32 value, enum rounding rounding) {
  return (u16)float_rounded(FORMAT_F16, float_value(FORMAT_F32, f32_bits(value)), rounding);
}

f64 sum_to_odd(f64 x, f64 y) {
  f64 sum = x + y, part = sum - x, error = (x - (sum - part)) + (y - part); // Knuth's two-sum
  if (error == 0 || !isfinite(sum)) return sum;
  return f64_of((f64_bits(sum) - ((error < 0) != (sum < 0))) | 1);
}

static u64 chosen_nan(struct float_format format, enum nan_rule rule, u64 a, u64 b) {
  u64 quiet = float_quiet_bit(format);
  if (rule != NAN_LOSES && float_is_signalling(format, a)) return a | quiet;
  if (rule != NAN_LOSES && float_is_signalling(format, b)) return b | quiet;
  if (float_is_nan(format, a) && float_is_nan(format, b)) return a | quiet;
  return float_is_nan(format, a) == (rule == NAN_WINS) ? a : b;
}

// An integer that sorts as the number does.
static i64 rank(struct float_format format, u64 bits) {
  i64 magnitude = (i64)(bits & (float_sign(format) - 1));
  return bits & float_sign(format) ? ~magnitude : magnitude;
}

u64 float_min(struct float_format format, enum nan_rule rule, u64 a, u64 b) {
  if (float_is_nan(format, a) || float_is_nan(format, b)) return chosen_nan(format, rule, a, b);
  return rank(format, a) < rank(format, b) ? a : b;
}

u64 float_max(struct float_format format, enum nan_rule rule, u64 a, u64 b) {
  if (float_is_nan(format, a) || float_is_nan(format, b)) return chosen_nan(format, rule, a, b);
  return rank(format, a) > rank(format, b) ? a : b;
}

void set_host_rounding(enum rounding rounding) {
  static const int host[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  fesetround(host[rounding]);
}
