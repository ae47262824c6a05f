// Typed arrays: their shapes, and the ways to fill one.
#pragma once

#include "tools/common/files.h"
#include "tools/common/input_limits.h"
#include "tools/launch/element.h"

struct shape {
  const struct element_type *type;
  u32 rank;
  u64 extents[MAX_RANK];
};

struct shape shape_of_bytes(u64 bytes);
bool shape_parse(const char *text, struct shape *shape, struct error *error); // 64x64xf16
bool shape_check(const struct shape *shape, struct error *error);             // against the limit on size
char *shape_text(const struct shape *shape);
u64 shape_count(const struct shape *shape);
static inline u64 shape_bytes(const struct shape *shape) { return shape_count(shape) * shape->type->size; }

// A zeroed fill is all zeros.
struct fill {
  enum fill_kind {
    FILL_VALUE,
    FILL_IOTA,
    FILL_RANDOM, // integers over their whole range, and floats in [-1, 1]
    FILL_UNINITIALIZED,
    FILL_AS_LOADED, // a device variable keeps the value that its code object gives it
    FILL_BYTES,
  } kind;
  u64 bits;
  struct blob blob; // FILL_BYTES: exactly the array's size
};

// A number, "iota", "random", "uninitialized" or "as-loaded".
bool fill_parse_word(const char *text, const struct element_type *type, struct fill *fill, struct error *error);
// One of those, or @FILE. The values of a .npy file of another type are converted.
bool fill_parse(const char *text, const struct shape *shape, struct fill *fill, struct error *error);
struct short_text fill_word(const struct fill *fill, const struct element_type *type); // not for FILL_BYTES

static inline bool fill_has_values(const struct fill *fill) {
  return fill->kind != FILL_UNINITIALIZED && fill->kind != FILL_AS_LOADED;
}
// Whether fill_write has anything to do in memory that is fresh from the device.
bool fill_writes(const struct fill *fill);
// `stream` picks the random numbers. They never depend on the seed, so every schedule sees the same input.
void fill_write(const struct fill *fill, const struct shape *shape, u64 stream, u8 *to);
// The same for the elements from `first` up to `end`; `to` is still element 0.
void fill_write_part(const struct fill *fill, const struct element_type *type, u64 stream, u8 *to, u64 first, u64 end);

void array_print(FILE *out, const struct shape *shape, const u8 *bytes);
