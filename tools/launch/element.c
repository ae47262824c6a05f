// The types of scalars and of buffer elements.
#include "tools/launch/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
static const struct element_type types[] = {
  {"i8",   "i1", "|char|signed char|",                      1, ELEMENT_SIGNED},
  {"i16",  "i2", "|short|",                                 2, ELEMENT_SIGNED},
  {"i32",  "i4", "|int|",                                   4, ELEMENT_SIGNED},
  {"i64",  "i8", "|long|long long|",                        8, ELEMENT_SIGNED},
  {"u8",   "u1", "|uchar|unsigned char|bool|",              1, ELEMENT_UNSIGNED},
  {"u16",  "u2", "|ushort|unsigned short|",                 2, ELEMENT_UNSIGNED},
  {"u32",  "u4", "|uint|unsigned int|",                     4, ELEMENT_UNSIGNED},
  {"u64",  "u8", "|ulong|unsigned long|unsigned long long|", 8, ELEMENT_UNSIGNED},
  {"f16",  "f2", "|half|__half|_Float16|",                  2, ELEMENT_FLOAT},
  // NumPy has no bfloat16; ml_dtypes saves one as two opaque bytes.
  {"bf16", "V2", "|__bf16|hip_bfloat16|__hip_bfloat16|",    2, ELEMENT_BFLOAT},
  {"f32",  "f4", "|float|",                                 4, ELEMENT_FLOAT},
  {"f64",  "f8", "|double|",                                8, ELEMENT_FLOAT},
};
// clang-format on

const struct element_type *element_type_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (!strcasecmp(types[i].name, name)) return &types[i];
  return NULL;
}

const struct element_type *element_type_of_numpy(const char *dtype) {
  if (!strcmp(dtype, "b1") || !strcmp(dtype, "V1")) return element_type_named("u8");
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (!strcmp(types[i].numpy, dtype)) return &types[i];
  return NULL;
}

const struct element_type *element_type_of_c(const char *c_name) {
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (strstr(types[i].c_names, short_format("|%s|", c_name).text)) return &types[i];
  return NULL;
}

u64 element_load(const struct element_type *type, const void *array, u64 index) {
  u64 bits = 0;
  memcpy(&bits, (const u8 *)array + index * type->size, type->size);
  return bits;
}

void element_store(const struct element_type *type, void *array, u64 index, u64 bits) {
  memcpy((u8 *)array + index * type->size, &bits, type->size);
}

union float_view {
  u64 bits;
  _Float16 half;
  f32 single;
  f64 wide;
};

static u64 sign_bit(const struct element_type *type) { return 1ULL << (type->size * 8 - 1); }

long double element_value(const struct element_type *type, u64 bits) {
  if (type->class == ELEMENT_UNSIGNED) return bits;
  if (type->class == ELEMENT_SIGNED) return (i64)((bits ^ sign_bit(type)) - sign_bit(type));
  if (type->class == ELEMENT_BFLOAT) return (union float_view){bits << 16}.single;
  union float_view view = {bits};
  return type->size == 2 ? (f32)view.half : type->size == 4 ? view.single : view.wide;
}

u64 float_bits(const struct element_type *type, f64 value) {
  union float_view view = {0};
  if (type->size == 8) view.wide = value;
  else if (type->size == 2 && type->class == ELEMENT_FLOAT) view.half = (_Float16)value;
  else view.single = (f32)value;
  if (type->class != ELEMENT_BFLOAT) return view.bits;
  if (isnan(value)) return view.bits >> 16;
  // A tie that only the rounding to f32 made is no tie.
  bool up = view.single == value ? view.bits >> 16 & 1 : fabs(value) > fabsf(view.single);
  return (view.bits + 0x7fff + up) >> 16;
}

bool element_from_value(const struct element_type *type, long double value, u64 *bits) {
  if (element_is_float(type)) {
    *bits = float_bits(type, (f64)value);
    return true;
  }
  u64 mask = low_bits(type->size * 8);
  bool is_signed = type->class == ELEMENT_SIGNED;
  if (!(value >= (is_signed ? -(long double)sign_bit(type) : 0) && value <= mask >> is_signed)) return false;
  *bits = (value < 0 ? (u64)(i64)value : (u64)value) & mask;
  return element_value(type, *bits) == value;
}

bool element_parse(const struct element_type *type, const char *text, u64 *bits, struct error *error) {
  char *end;
  long double value = element_is_float(type) ? strtod(text, &end) : strtold(text, &end);
  if (end == text || *end) return fail(error, "'%s' is not a number", text);
  // Hexadecimal gives an integer's bits, so 0xffffffff is an i32.
  bool is_bits = !strncasecmp(text, "0x", 2) && type->class == ELEMENT_SIGNED;
  struct element_type as_unsigned = {.size = type->size, .class = ELEMENT_UNSIGNED};
  if (!element_from_value(is_bits ? &as_unsigned : type, value, bits) ||
      (isinf(element_value(type, *bits)) && !strcasestr(text, "inf")))
    return fail(error, "%s does not fit in %s", text, type->name);
  return true;
}

struct short_text element_text(const struct element_type *type, u64 bits) {
  long double value = element_value(type, bits);
  if (!element_is_float(type) || (fabsl(value) < 1e9L && value == (i32)value)) return short_format("%.0Lf", value);
  if (!isfinite(value)) return short_format("%Lg", value);
  for (int digits = type->size == 2 ? 1 : type->size == 4 ? 6 : 15;; digits++) {
    struct short_text text = short_format("%.*g", digits, (f64)value);
    if (digits >= 17 || float_bits(type, strtod(text.text, NULL)) == bits) return text;
  }
}

// Maps the type's values onto unsigned numbers in the same order.
static u64 rank_of(const struct element_type *type, u64 bits) {
  u64 sign = sign_bit(type);
  if (type->class == ELEMENT_UNSIGNED) return bits;
  return element_is_float(type) && bits & sign ? sign - (bits ^ sign) : bits ^ sign;
}

u64 element_distance(const struct element_type *type, u64 a, u64 b) {
  u64 first = rank_of(type, a), second = rank_of(type, b);
  return MAX(first, second) - MIN(first, second);
}
