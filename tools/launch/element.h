// The types of scalars and of buffer elements. A value is held as its bits, in the low end of a u64.
#pragma once

#include "tools/common/text.h"

enum element_class { ELEMENT_SIGNED, ELEMENT_UNSIGNED, ELEMENT_FLOAT, ELEMENT_BFLOAT };

struct element_type {
  const char *name;
  const char *numpy;   // its dtype without the byte order
  const char *c_names; // as OpenCL's metadata and the demangler spell it, each between bars
  u32 size;
  enum element_class class;
};

// NULL if there is none.
const struct element_type *element_type_named(const char *name);
const struct element_type *element_type_of_numpy(const char *dtype);
const struct element_type *element_type_of_c(const char *c_name);
#define ELEMENT_TYPE_NAMES "i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64"

static inline bool element_is_float(const struct element_type *type) { return type->class >= ELEMENT_FLOAT; }

u64 element_load(const struct element_type *type, const void *array, u64 index);
void element_store(const struct element_type *type, void *array, u64 index, u64 bits);

// A long double holds every value of every type.
long double element_value(const struct element_type *type, u64 bits);
u64 float_bits(const struct element_type *type, f64 value); // rounds to nearest
// False if an integer type has no such value.
bool element_from_value(const struct element_type *type, long double value, u64 *bits);
bool element_parse(const struct element_type *type, const char *text, u64 *bits, struct error *error);
struct short_text element_text(const struct element_type *type, u64 bits); // the shortest that reads back

// How many values of the type lie from one to the other: ULPs, for a float.
u64 element_distance(const struct element_type *type, u64 a, u64 b);
