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

static json_t *add_measured(struct comparison *comparison, const char *name, const struct shape *shape,
                            const struct blob bytes[2], const struct errors *errors) {
  const struct element_type *type = shape->type;
  struct short_text a = element_text(type, element_load(type, bytes[0].bytes, errors->first));
  struct short_text b = element_text(type, element_load(type, bytes[1].bytes, errors->first));
  bool is_float = element_is_float(type);
  json_t *difference = add_difference(
      comparison, "buffer",
      "%s differs in %s of %s; the first is element %" PRIu64 ", %s in %s and %s in %s; the largest error is %s", name,
      grouped(errors->count).text, counted(shape_count(shape), "element").text, errors->first, a.text,
      comparison->sides[0].name, b.text, comparison->sides[1].name,
      (is_float ? counted(errors->largest_distance, "ULP") : grouped(errors->largest_distance)).text);
  set_number(difference, "count", (i64)errors->count);
  json_object_set_new(difference, "first",
                      json_pack("{sI ss ss}", "index", (json_int_t)errors->first, "a", a.text, "b", b.text));
  set_number(difference, is_float ? "largest_ulps" : "largest_error", (i64)MIN(errors->largest_distance, INT64_MAX));
  return difference;
}

static bool read_bytes(const json_t *buffer, const struct shape *shape, struct blob *bytes, struct error *error) {
  if (!json_object_get(buffer, "data")) return fail(error, "run both with --keep-buffers to see where");
  return bytes_from_json(json_object_get(buffer, "data"), shape_bytes(shape), bytes, error) &&
         (bytes->size == shape_bytes(shape) || fail(error, "the data is shorter than its type"));
}

static void add_buffer_difference(struct comparison *comparison, const json_t *a, const json_t *b, bool varies) {
  const char *name = text_at(a, "name");
  struct shape shape;
  struct blob bytes[2] = {0};
  struct error why;
  struct errors errors = {0};
  if (shape_parse(text_at(a, "type"), &shape, &why) && read_bytes(a, &shape, &bytes[0], &why) &&
      read_bytes(b, &shape, &bytes[1], &why)) {
    errors = measure(&shape, bytes[0].bytes, bytes[1].bytes);
    fail(&why, "its hashes do, though the bytes that were kept do not");
  }
  json_t *difference = errors.count ? add_measured(comparison, name, &shape, bytes, &errors)
                                    : add_difference(comparison, "buffer", "%s differs (%s)", name, why.message);
  set_text(difference, "buffer", name);
  // An approximate instruction gives the same bits every time.
  bool rounding = !varies && (!errors.count || may_be_rounding(shape.type, &errors));
  explain_buffer(comparison, difference, rounding, json_object_get(a, "started_uninitialized"));
  blob_free(&bytes[0]);
  blob_free(&bytes[1]);
}

void compare_buffers(struct comparison *comparison) {
  const struct side *sides = comparison->sides;
  const json_t *lists[] = {json_object_get(sides[0].report, "buffers"), json_object_get(sides[1].report, "buffers")};
  for (int i = 0; i < 2; i++) {
    if (!lists[i]) report_note(comparison->diff, "%s has no buffers, so none was compared", sides[i].name);
    JSON_EACH (buffer, lists[i]) {
      if (json_object_get(buffer, "variant"))
        report_note(comparison->diff, "%s is not the same after every run in %s", text_at(buffer, "name"),
                    sides[i].name);
    }
  }
  JSON_EACH (a, lists[0]) {
    const json_t *b = json_array_get(lists[1], a_index), *variant_a = json_object_get(a, "variant"),
                 *variant_b = json_object_get(b, "variant");
    if (!b) continue;
    if (!text_is(a, "hash", text_at(b, "hash"))) add_buffer_difference(comparison, a, b, variant_a || variant_b);
    else if (variant_a || variant_b)
      add_buffer_difference(comparison, variant_a ? variant_a : a, variant_a ? b : variant_b, true);
  }
}
