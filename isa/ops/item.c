// The table of element types, and conversion between each and f32.
#include "isa/ops/item.h"

#include <stdio.h>

// clang-format off
static const struct item_type types[] = {
  {"f64",  ITEM_IEEE,     64, 0, 0,  0}, // only moved, never converted
  {"f32",  ITEM_IEEE,     32, 8, 23, 127},
  {"xf32", ITEM_IEEE,     32, 8, 10, 127},
  {"f16",  ITEM_IEEE,     16, 5, 10, 15},
  {"bf16", ITEM_IEEE,     16, 8, 7,  127},
  {"fp8",  ITEM_TOP_NAN,  8,  4, 3,  7},
  {"bf8",  ITEM_IEEE,     8,  5, 2,  15},
  {"fp6",  ITEM_FINITE,   6,  2, 3,  1},
  {"bf6",  ITEM_FINITE,   6,  3, 2,  3},
  {"fp4",  ITEM_FINITE,   4,  2, 1,  1},
  {"f4",   ITEM_FINITE,   4,  2, 1,  1},
  {"e5m3", ITEM_TOP_NAN,  8,  5, 3,  15},
  {"e8m0", ITEM_EXPONENT, 8,  8, 0,  127},
  {"i32",  ITEM_SIGNED,   32, 0, 0,  0}, {"u32", ITEM_UNSIGNED, 32, 0, 0, 0},
  {"i16",  ITEM_SIGNED,   16, 0, 0,  0}, {"u16", ITEM_UNSIGNED, 16, 0, 0, 0},
  {"i8",   ITEM_SIGNED,   8,  0, 0,  0}, {"u8",  ITEM_UNSIGNED, 8,  0, 0, 0},
  {"i4",   ITEM_SIGNED,   4,  0, 0,  0}, {"u4",  ITEM_UNSIGNED, 4,  0, 0, 0},
};
static const struct item_type fnuz_types[] = {
  {"fp8",  ITEM_FNUZ,     8,  4, 3,  8},
  {"bf8",  ITEM_FNUZ,     8,  5, 2,  16},
};
// clang-format on

static const struct item_type *find(const struct item_type *table, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    if (!strcmp(table[i].name, name)) return &table[i];
  return NULL;
}

const struct item_type *item_type_named(const char *name, const struct target *target) {
  const struct item_type *fnuz = target->has_fnuz_fp8 ? find(fnuz_types, COUNT_OF(fnuz_types), name) : NULL;
  return fnuz ? fnuz : find(types, COUNT_OF(types), name + !strncmp(name, "iu", 2));
}

struct mnemonic_words split_mnemonic(const char *mnemonic) {
  struct mnemonic_words words = {0};
  int length = 0;
  while (words.count < COUNT_OF(words.word) && sscanf(mnemonic, "%15[^_]%n", words.word[words.count], &length) == 1) {
    words.count++;
    mnemonic += length + (mnemonic[length] == '_');
  }
  return words;
}

u32v item_decode(const struct item_type *type, u32v word, u32 at) {
  u32 spare = 32 - type->bits;
  u32v top = word << (spare - at);
  switch (type->kind) {
  case ITEM_SIGNED: return (u32v) __builtin_convertvector((i32v)top >> spare, f32v);
  case ITEM_UNSIGNED: return (u32v) __builtin_convertvector((i32v)(top >> spare), f32v);
  case ITEM_EXPONENT: return decode_exponent(top >> 24);
  default: return type->exponent_bits == 8 ? top & ~0U << (23 - type->fraction_bits) : decode_small_float(*type, top);
  }
}

// A finite f32 magnitude as a code without a sign, which may be past the largest.
static u32v round_magnitude(const struct item_type *type, u32v magnitude, const struct narrowing *how) {
  u32v is_denormal = (u32v)(magnitude < 1U << 23);
  u32v normal = choose(is_denormal, (u32v) __builtin_convertvector((i32v)(magnitude & 0x7fffff), f32v), magnitude);
  i32v exponent = (i32v)((normal >> 23) - (is_denormal & 149)) + how->exponent + (type->bias - 127);
  u32v significand = (normal & 0x7fffff) | 1U << 23;
  u32v lost = min_u32v((u32v)((1 - exponent) & (exponent < 1)), splat_u32(31)); // by becoming a denormal
  u32 dropped = 23U - type->fraction_bits;
  u32v kept = significand >> lost;
  if (how->is_stochastic) {
    kept += how->random >> (32 - dropped);
  } else {
    kept |= (u32v)(kept << lost != significand) & 1;
    kept += (u32)low_bits(dropped - 1) + (kept >> dropped & 1);
  }
  u32v field = min_u32v((u32v)((exponent - 1) & (exponent > 0)), splat_u32(255));
  return ((field << type->fraction_bits) + (kept >> dropped)) & (u32v)(magnitude != 0);
}

u32v item_encode(const struct item_type *type, u32v bits, const struct narrowing *how) {
  u32 magnitude_bits = type->exponent_bits + type->fraction_bits, all_ones = (u32)low_bits(magnitude_bits);
  u32 largest = all_ones, overflow = all_ones, nan = all_ones;
  if (type->kind == ITEM_IEEE) {
    overflow = all_ones >> type->fraction_bits << type->fraction_bits;
    largest = overflow - 1;
    nan = overflow | 1U << (type->fraction_bits - 1);
  }
  if (type->kind == ITEM_TOP_NAN) largest--;
  if (type->kind == ITEM_FNUZ) overflow = nan = all_ones + 1;

  u32v magnitude = bits & F32_MAGNITUDE, code = round_magnitude(type, magnitude, how);
  code = choose((u32v)(code > largest), splat_u32(how->saturates ? largest : overflow), code);
  code = choose((u32v)(magnitude == F32_INFINITY), splat_u32(how->saturates_infinity ? largest : overflow), code);
  code = choose(nan_lanes(bits), splat_u32(nan), code);
  if (magnitude_bits == type->bits) return code;
  u32v sign = bits >> 31 << magnitude_bits;
  return code | (type->kind == ITEM_FNUZ ? sign & (u32v)(code != 0) : sign);
}
