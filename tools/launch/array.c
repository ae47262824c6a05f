// Typed arrays: their shapes, and the ways to fill one.
#include "tools/launch/array.h"

#include "support/alloc.h"
#include "support/hash.h"
#include "tools/launch/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct shape shape_of_bytes(u64 bytes) { return (struct shape){element_type_named("u8"), 1, {bytes}}; }

bool shape_parse(const char *text, struct shape *shape, struct error *error) {
  *shape = (struct shape){0};
  const char *rest = text;
  while (isdigit((u8)*rest)) {
    if (shape->rank == MAX_RANK) return fail(error, "a buffer has at most %d dimensions", MAX_RANK);
    char *end;
    shape->extents[shape->rank++] = strtoull(rest, &end, 10);
    if (tolower((u8)*end) != 'x') return fail(error, "'%s' is not a buffer such as 1024xf32 or 64x64xf16", text);
    rest = end + 1;
  }
  shape->type = element_type_named(rest);
  if (!shape->type) return fail(error, "'%s' is not a type; the types are " ELEMENT_TYPE_NAMES, rest);
  return shape_check(shape, error);
}

bool shape_check(const struct shape *shape, struct error *error) {
  u64 bytes = shape->type->size;
  for (u32 i = 0; i < shape->rank; i++)
    if (__builtin_mul_overflow(bytes, shape->extents[i], &bytes) || bytes > MAX_BUFFER_BYTES)
      return fail(error, "the buffer is larger than the limit of %llu GiB", MAX_BUFFER_BYTES >> 30);
  return true;
}

char *shape_text(const struct shape *shape) {
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  for (u32 i = 0; i < shape->rank; i++) fprintf(out, "%" PRIu64 "x", shape->extents[i]);
  fputs(shape->type->name, out);
  return text_end(&stream);
}

u64 shape_count(const struct shape *shape) {
  u64 count = 1;
  for (u32 i = 0; i < shape->rank; i++) count *= shape->extents[i];
  return count;
}

static const char *const fill_words[FILL_BYTES] = {[FILL_IOTA] = "iota",
                                                   [FILL_RANDOM] = "random",
                                                   [FILL_UNINITIALIZED] = "uninitialized",
                                                   [FILL_AS_LOADED] = "as-loaded"};

bool fill_parse_word(const char *text, const struct element_type *type, struct fill *fill, struct error *error) {
  *fill = (struct fill){0};
  for (fill->kind = FILL_IOTA; fill->kind < FILL_BYTES; fill->kind++)
    if (!strcasecmp(text, fill_words[fill->kind])) return true;
  fill->kind = FILL_VALUE;
  if (element_parse(type, text, &fill->bits, error)) return true;
  return isalpha((u8)*text) ? fail(error, "'%s' is not a number, iota, random, uninitialized or @FILE", text) : false;
}

struct short_text fill_word(const struct fill *fill, const struct element_type *type) {
  return fill->kind == FILL_VALUE ? element_text(type, fill->bits) : short_format("%s", fill_words[fill->kind]);
}

static bool convert(const struct shape *from, const struct element_type *to, struct blob *blob, struct error *error) {
  // Those who lack a bfloat16 type save its bits as uint16.
  if (from->type == to || (to->class == ELEMENT_BFLOAT && from->type == element_type_named("u16"))) return true;
  u64 count = shape_count(from);
  struct blob source = *blob;
  bool ok = blob_allocate(blob, count * to->size, error);
  for (u64 i = 0; ok && i < count; i++) {
    u64 original = element_load(from->type, source.bytes, i), bits;
    ok = element_from_value(to, element_value(from->type, original), &bits);
    if (ok) element_store(to, blob->bytes, i, bits);
    else
      fail(error, "element %" PRIu64 " is %s, which does not fit in %s", i, element_text(from->type, original).text,
           to->name);
  }
  blob_free(&source);
  return ok;
}

static bool fill_from_file(const char *path, const struct shape *shape, struct blob *blob, struct error *error) {
  if (!read_file(path, blob, error)) return false;
  if (!is_npy(blob) && !is_npy_path(path)) {
    return blob->size == shape_bytes(shape) || fail(error, "%s has %s, but the buffer has %s", path,
                                                    counted(blob->size, "byte").text, grouped(shape_bytes(shape)).text);
  }
  struct shape stored;
  if (!npy_decode(blob, &stored, error)) return fail_within(error, "%s", path);
  if (shape_count(&stored) != shape_count(shape))
    return fail(error, "%s has %s, but the buffer has %s", path, counted(shape_count(&stored), "element").text,
                grouped(shape_count(shape)).text);
  return convert(&stored, shape->type, blob, error) || fail_within(error, "%s", path);
}

bool fill_parse(const char *text, const struct shape *shape, struct fill *fill, struct error *error) {
  if (*text != '@') return fill_parse_word(text, shape->type, fill, error);
  *fill = (struct fill){.kind = FILL_BYTES};
  if (fill_from_file(text + 1, shape, &fill->blob, error)) return true;
  blob_free(&fill->blob);
  return false;
}

bool fill_writes(const struct fill *fill) { return fill->kind == FILL_VALUE ? fill->bits != 0 : fill_has_values(fill); }

static void write_value(const struct element_type *type, u64 bits, u8 *to, u64 bytes) {
  u8 pattern[4096];
  for (u64 i = 0; i < sizeof pattern / type->size; i++) element_store(type, pattern, i, bits);
  for (u64 at = 0; at < bytes; at += sizeof pattern) memcpy(to + at, pattern, MIN(bytes - at, sizeof pattern));
}

// A loop for each common type, because a large fill is much of a short run's time.
#define WRITE_EACH(c_type, value)                                                                                      \
  for (u64 i = first; i < end; i++) memcpy(to + i * sizeof(c_type), &(c_type){(c_type)(value)}, sizeof(c_type))

static void write_iota(const struct element_type *type, u8 *to, u64 first, u64 end) {
  if (element_is_float(type) && type->size == 4) WRITE_EACH(f32, (i64)i);
  else if (type->size == 4) WRITE_EACH(u32, i);
  else
    for (u64 i = first; i < end; i++) element_store(type, to, i, element_is_float(type) ? float_bits(type, (f64)i) : i);
}

// Saved launches name this fill, so its numbers must never change.
static u64 random_word(u64 key, u64 index) { return hash_mix(key + index * 0x9e3779b97f4a7c15); }
static f32 random_fraction(u64 key, u64 index) { return (f32)((i32)random_word(key, index) >> 7) * 0x1p-24F; }

static void write_random(const struct element_type *type, u64 stream, u8 *to, u64 first, u64 end) {
  u64 key = hash_mix(stream + 1);
  if (element_is_float(type) && type->size == 4) WRITE_EACH(f32, random_fraction(key, i));
  else if (type->size == 4) WRITE_EACH(u32, random_word(key, i));
  else
    for (u64 i = first; i < end; i++)
      element_store(type, to, i,
                    element_is_float(type) ? float_bits(type, random_fraction(key, i)) : random_word(key, i));
}

void fill_write_part(const struct fill *fill, const struct element_type *type, u64 stream, u8 *to, u64 first, u64 end) {
  if (first >= end) return;
  u64 at = first * type->size, bytes = (end - first) * type->size;
  switch (fill->kind) {
  case FILL_VALUE: write_value(type, fill->bits, to + at, bytes); break;
  case FILL_IOTA: write_iota(type, to, first, end); break;
  case FILL_RANDOM: write_random(type, stream, to, first, end); break;
  case FILL_BYTES: memcpy(to + at, fill->blob.bytes + at, bytes); break;
  case FILL_UNINITIALIZED:
  case FILL_AS_LOADED: break;
  }
}

void fill_write(const struct fill *fill, const struct shape *shape, u64 stream, u8 *to) {
  fill_write_part(fill, shape->type, stream, to, 0, shape_count(shape));
}

void array_print(FILE *out, const struct shape *shape, const u8 *bytes) {
  u64 count = shape_count(shape), row = shape->rank > 1 ? shape->extents[shape->rank - 1] : 16;
  for (u64 i = 0; i < count && !ferror(out); i++) {
    fputs(element_text(shape->type, element_load(shape->type, bytes, i)).text, out);
    fputc((i + 1) % row && i + 1 < count ? ' ' : '\n', out);
  }
}
