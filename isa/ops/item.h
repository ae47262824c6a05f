// The types of the items in matrix, dot and packed-conversion instructions: floats of 4 to 32 bits and small integers,
// as data, with one decoder and one encoder. Both use integer or exact arithmetic only, so no host mode changes a bit.
#pragma once

#include "isa/ops/vector.h"

// What the largest codes of a type mean.
enum item_kind {
  ITEM_IEEE,     // infinities, then NaNs
  ITEM_TOP_NAN,  // no infinity; the largest magnitude is NaN
  ITEM_FNUZ,     // no infinity; the code of -0 is the one NaN
  ITEM_FINITE,   // numbers only
  ITEM_EXPONENT, // E8M0: a power of two, with no zero; all ones is NaN
  ITEM_SIGNED,
  ITEM_UNSIGNED,
};

struct item_type {
  const char *name;
  u8 kind;
  u8 bits, exponent_bits, fraction_bits; // a bit that is left over is the sign
  u8 bias;
};

// For loops in which a type's fields are to be constants.
#define ITEM_F16 ((struct item_type){NULL, ITEM_IEEE, 16, 5, 10, 15})
#define ITEM_BF16 ((struct item_type){NULL, ITEM_IEEE, 16, 8, 7, 127})
#define ITEM_FP8 ((struct item_type){NULL, ITEM_TOP_NAN, 8, 4, 3, 7})
#define ITEM_BF8 ((struct item_type){NULL, ITEM_IEEE, 8, 5, 2, 15})
#define ITEM_FP8_FNUZ ((struct item_type){NULL, ITEM_FNUZ, 8, 4, 3, 8})
#define ITEM_BF8_FNUZ ((struct item_type){NULL, ITEM_FNUZ, 8, 5, 2, 16})
#define ITEM_FP4 ((struct item_type){NULL, ITEM_FINITE, 4, 2, 1, 1})

// By its spelling in a mnemonic ("fp8", "bf16", "iu4" as unsigned), or "e5m3" or "e8m0"; NULL for any other word.
const struct item_type *item_type_named(const char *name, const struct target *target);

// The words of a mnemonic, which name its shape and its types.
struct mnemonic_words {
  char word[8][16];
  u32 count;
};
struct mnemonic_words split_mnemonic(const char *mnemonic);

static inline bool item_is_integer(const struct item_type *type) { return type->kind >= ITEM_SIGNED; }

enum { F32_INFINITY = 0x7f800000, F32_QUIET_NAN = 0x7fc00000, F32_MAGNITUDE = 0x7fffffff };

static inline u32v nan_lanes(u32v bits) { return (u32v)((i32v)(bits & F32_MAGNITUDE) > F32_INFINITY); }
static inline u32v with_plain_nans(f32v values) { return choose(values != values, splat_u32(F32_QUIET_NAN), values); }

// For a float of up to 16 bits with fewer than 8 in its exponent, which lies at the top of each lane.
ALWAYS_INLINE u32v decode_small_float(struct item_type type, u32v top) {
  u32 magnitude_bits = type.exponent_bits + type.fraction_bits, sign_bits = type.bits - magnitude_bits;
  u32 all_ones = (u32)low_bits(magnitude_bits) << (23 - type.fraction_bits);
  u32v magnitude = top >> (9 - sign_bits - type.exponent_bits) & all_ones;
  // Read as a normal number, a denormal is too large: twice that, less the smallest normal, is right.
  f32v normal = (f32v)(magnitude + ((127U - type.bias) << 23));
  f32v denormal = (f32v)(magnitude + ((128U - type.bias) << 23)) - (f32v)splat_u32((128U - type.bias) << 23);
  u32v bits = min_u32v((u32v)normal, (u32v)denormal) | (top & sign_bits << 31);
  switch (type.kind) {
  case ITEM_IEEE: return bits | ((u32v)((i32v)magnitude >= (i32)(all_ones & F32_INFINITY)) & F32_INFINITY);
  case ITEM_TOP_NAN: return bits | ((u32v)(magnitude == all_ones) & F32_QUIET_NAN);
  case ITEM_FNUZ: return bits | ((u32v)(bits == 1U << 31) & F32_QUIET_NAN);
  default: return bits;
  }
}

// E8M0. The top fraction bit makes 2^-127 of zero, and NaN of infinity.
static inline u32v decode_exponent(u32v code) { return code << 23 | ((u32v)((code == 0) | (code == 255)) & 1U << 22); }

// The f32 bits of the element that starts at bit `at` of each lane. Exact for every type.
u32v item_decode(const struct item_type *type, u32v word, u32 at);

struct narrowing {
  i32v exponent; // the value is multiplied by 2 to this power first
  u32v random;   // its high bits are added below the last place, and the sum is cut
  bool is_stochastic;
  bool saturates, saturates_infinity; // to the largest number
};

// The code nearest to each f32, ties to even, or rounded as `how` says. For a float of up to 16 bits.
u32v item_encode(const struct item_type *type, u32v bits, const struct narrowing *how);

// The same for f16 and bf16 with no scale, but quick.
static inline u32v item_narrowed(const struct item_type *type, f32v values, bool saturates) {
  if (UNLIKELY(saturates)) return item_encode(type, (u32v)values, &(struct narrowing){.saturates = true});
  return type->exponent_bits == 8 ? narrowed_bf16(values) : narrowed_f16(values, ROUND_NEAREST);
}
