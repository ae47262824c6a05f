// Compares the buffers of two runs: by hash, and element by element where both kept their bytes.
#include "tools/diff/comparison.h"
#include "tools/launch/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Rounding, even of bf16 sums in another order, stays below this part of a buffer's largest value.
#define ROUNDING_LIMIT (1.0L / 32)

struct errors {
  u64 count, first, largest_distance;
  long double largest_error, largest_value;
};

static struct errors measure(const struct shape *shape, const u8 *a, const u8 *b) {
  const struct element_type *type = shape->type;
  struct errors errors = {0};
  for (u64 i = 0, count = shape_count(shape); i < count; i++) {
    u64 left = element_load(type, a, i), right = element_load(type, b, i);
    long double value = element_value(type, left), other = element_value(type, right);
    if (isfinite(value)) errors.largest_value = fmaxl(errors.largest_value, fabsl(value));
    if (left == right) continue;
    if (!errors.count++) errors.first = i;
    if (isnan(value) && isnan(other)) continue;
    errors.largest_distance = MAX(errors.largest_distance, element_distance(type, left, right));
    errors.largest_error = fmaxl(errors.largest_error, isnan(value - other) ? INFINITY : fabsl(value - other));
  }
  return errors;
}

// Captured buffers are bytes of no known type, so nothing follows from the size of their errors.
static bool may_be_rounding(const struct element_type *type, const struct errors *errors) {
  if (element_is_float(type)) return errors->largest_error <= errors->largest_value * ROUNDING_LIMIT;
  return type->size == 1 || errors->largest_distance <= 1;
}

static struct difference *add_measured(struct comparison *comparison, const char *name, const struct shape *shape,
                                       const struct blob bytes[2], const struct errors *errors) {
  const struct element_type *type = shape->type;
  struct short_text a = element_text(type, element_load(type, bytes[0].bytes, errors->first));
  struct short_text b = element_text(type, element_load(type, bytes[1].bytes, errors->first));
  bool is_float = element_is_float(type);
  struct difference *difference = add_difference(
      comparison, "buffer",
      "%s differs in %s of %s; the first is element %" PRIu64 ", %s in %s and %s in %s; the largest error is %s", name,
      grouped(errors->count).text, counted(shape_count(shape), "element").text, errors->first, a.text,
      comparison->sides[0].name, b.text, comparison->sides[1].name,
      (is_float ? counted(errors->largest_distance, "ULP") : grouped(errors->largest_distance)).text);
  struct arena *arena = &comparison->diff.arena;
  difference->count = (i64)errors->count;
  difference->first = ARENA_NEW(arena, struct first_difference);
  *difference->first =
      (struct first_difference){(i64)errors->first, keep_text(arena, a.text), keep_text(arena, b.text)};
  *(is_float ? &difference->largest_ulps : &difference->largest_error) =
      given((i64)MIN(errors->largest_distance, INT64_MAX));
  return difference;
}

static bool read_bytes(const struct report_buffer *buffer, const struct shape *shape, struct blob *bytes,
                       struct error *error) {
  if (!*buffer->data) return fail(error, "run both with --keep-buffers to see where");
  return bytes_from_text(buffer->data, shape_bytes(shape), bytes, error) &&
         (bytes->size == shape_bytes(shape) || fail(error, "the data is shorter than its type"));
}

static void add_buffer_difference(struct comparison *comparison, const struct report_buffer *a,
                                  const struct report_buffer *b, bool varies) {
  const char *name = a->name;
  struct shape shape;
  struct blob bytes[2] = {0};
  struct error why;
  struct errors errors = {0};
  if (shape_parse(a->type, &shape, &why) && read_bytes(a, &shape, &bytes[0], &why) &&
      read_bytes(b, &shape, &bytes[1], &why)) {
    errors = measure(&shape, bytes[0].bytes, bytes[1].bytes);
    fail(&why, "its hashes do, though the bytes that were kept do not");
  }
  struct difference *difference = errors.count
                                      ? add_measured(comparison, name, &shape, bytes, &errors)
                                      : add_difference(comparison, "buffer", "%s differs (%s)", name, why.message);
  difference->buffer = name;
  // An approximate instruction gives the same bits every time.
  bool rounding = !varies && (!errors.count || may_be_rounding(shape.type, &errors));
  explain_buffer(comparison, difference, rounding, a->started_uninitialized);
  blob_free(&bytes[0]);
  blob_free(&bytes[1]);
}

void compare_buffers(struct comparison *comparison) {
  const struct side *sides = comparison->sides;
  for (const struct side *side = sides; side < sides + 2; side++) {
    if (!side->report->buffers.items) DIFF_NOTE(comparison, "%s has no buffers, so none was compared", side->name);
    VEC_EACH (buffer, &side->report->buffers)
      if (buffer->variant) DIFF_NOTE(comparison, "%s is not the same after every run in %s", buffer->name, side->name);
  }
  for (size_t i = 0; i < MIN(sides[0].report->buffers.count, sides[1].report->buffers.count); i++) {
    const struct report_buffer *a = &sides[0].report->buffers.items[i], *b = &sides[1].report->buffers.items[i];
    if (!same_text(a->hash, b->hash)) add_buffer_difference(comparison, a, b, a->variant || b->variant);
    else if (a->variant) add_buffer_difference(comparison, a->variant, b, true);
    else if (b->variant) add_buffer_difference(comparison, a, b->variant, true);
  }
}
