// What our JSON formats share, on top of Jansson.
#include "tools/common/json.h"

#include "support/alloc.h"

#include <inttypes.h>
#include <resolv.h>
#include <string.h>
#include <zstd.h>

const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

i64 number_at(const json_t *object, const char *key) { return json_integer_value(json_object_get(object, key)); }
bool flag_at(const json_t *object, const char *key) { return json_is_true(json_object_get(object, key)); }
size_t length_at(const json_t *object, const char *key) { return json_array_size(json_object_get(object, key)); }
bool text_is(const json_t *object, const char *key, const char *text) { return !strcmp(text_at(object, key), text); }

bool same_at(const json_t *a, const json_t *b, const char *key) {
  const json_t *value = json_object_get(a, key);
  return value ? json_equal(value, json_object_get(b, key)) : !json_object_get(b, key);
}

static json_t *rewritten_string(text_writer *writer, const char *text) {
  char *safe = rewritten(writer, text);
  json_t *string = json_string(safe);
  free(safe);
  return string;
}

json_t *json_text(const char *text) {
  json_t *string = json_string(text);
  return string || !text ? string : rewritten_string(write_utf8, text);
}

json_t *json_triple(const u32 values[3]) {
  return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

void set_text(json_t *object, const char *key, const char *text) {
  if (text && *text) json_object_set_new(object, key, json_text(text));
}

void set_number(json_t *object, const char *key, i64 number) { json_object_set_new(object, key, json_integer(number)); }
void set_flag(json_t *object, const char *key, bool flag) { json_object_set_new(object, key, json_boolean(flag)); }

json_t *json_rewritten(const json_t *value, text_writer *writer) {
  if (json_is_string(value)) return rewritten_string(writer, json_string_value(value));
  if (json_is_array(value)) {
    json_t *array = json_array();
    JSON_EACH (item, value) json_array_append_new(array, json_rewritten(item, writer));
    return array;
  }
  if (!json_is_object(value)) return json_deep_copy(value);
  json_t *object = json_object(), *member;
  const char *key;
  json_object_foreach ((json_t *)value, key, member) json_object_set_new(object, key, json_rewritten(member, writer));
  return object;
}

// The C library's base64 counts in `int`, so it is given a piece at a time.
enum { PIECE_BYTES = 3 << 14, PIECE_LETTERS = 4 << 14 };

char *bytes_to_text(const void *bytes, size_t size, struct error *error) {
  struct blob packed, letters = {0};
  if (!blob_allocate(&packed, ZSTD_compressBound(size), error)) return NULL;
  size_t packed_size = ZSTD_compress(packed.bytes, packed.size, bytes, size, 1);
  char *text = NULL;
  if (ZSTD_isError(packed_size)) {
    fail(error, "cannot compress %s: %s", counted(size, "byte").text, ZSTD_getErrorName(packed_size));
  } else if (blob_allocate(&letters, divide_up(packed_size, 3) * 4 + 1, error)) {
    char *to = (char *)letters.bytes;
    for (size_t at = 0; at < packed_size; at += PIECE_BYTES)
      to += b64_ntop(packed.bytes + at, MIN(packed_size - at, PIECE_BYTES), to, PIECE_LETTERS + 1);
    text = copy_text((char *)letters.bytes);
  }
  blob_free(&packed);
  blob_free(&letters);
  return text;
}

bool set_bytes(json_t *object, const char *key, const void *bytes, size_t size, struct error *error) {
  char *text = bytes_to_text(bytes, size, error);
  bool ok = text;
  set_text(object, key, text);
  free(text);
  return ok;
}

static bool from_base64(const char *text, struct blob *blob, struct error *error) {
  size_t length = strlen(text), size = 0;
  if (!blob_allocate(blob, length + 1, error)) return false;
  for (size_t at = 0; at < length; at += PIECE_LETTERS) {
    char *piece = format_text("%.*s", PIECE_LETTERS, text + at);
    int got = b64_pton(piece, blob->bytes + size, blob->size - size);
    free(piece);
    if (got < 0) return fail(error, "the data is not base64");
    size += (size_t)got;
  }
  blob->size = size;
  return true;
}

static bool decompress(const struct blob *packed, u64 most, struct blob *blob, struct error *error) {
  u64 size = ZSTD_getFrameContentSize(packed->bytes, packed->size);
  if (size >= ZSTD_CONTENTSIZE_ERROR) return fail(error, "the data is not a zstd frame that states its size");
  if (size > most) return fail(error, "the data has %s, more than %s", counted(size, "byte").text, grouped(most).text);
  if (!blob_allocate(blob, size, error)) return false;
  return ZSTD_decompress(blob->bytes, size, packed->bytes, packed->size) == size || fail(error, "the data is damaged");
}

bool bytes_from_text(const char *text, u64 most, struct blob *blob, struct error *error) {
  struct blob packed = {0};
  *blob = packed;
  bool ok = (text || fail(error, "the data is missing")) && from_base64(text, &packed, error) &&
            decompress(&packed, most, blob, error);
  blob_free(&packed);
  if (!ok) blob_free(blob);
  return ok;
}

bool looks_like_json(const struct blob *blob) {
  struct blob start = {.bytes = blob->bytes, .size = MIN(blob->size, 256)}, text;
  struct error ignored;
  bool is_object =
      decode_text(&start, &text, &ignored) && text.bytes[strspn((char *)text.bytes, " \t\r\n\033[0123456789;m")] == '{';
  blob_free(&text);
  return is_object;
}

json_t *parse_json(const struct blob *blob, struct error *error) {
  struct blob text;
  if (!decode_text(blob, &text, error)) return NULL;
  // Jansson would take a NUL for the end of a token, and does not say what an escape character is.
  const u8 *nul = memchr(text.bytes, 0, text.size), *escape = memchr(text.bytes, '\033', text.size);
  json_error_t problem;
  json_t *value = nul || escape ? NULL : json_loadb((char *)text.bytes, text.size, JSON_REJECT_DUPLICATES, &problem);
  if (nul)
    fail(error,
         "not valid JSON: it holds a NUL at byte %td; if it is UTF-16, save it with a byte-order mark or as UTF-8",
         nul - text.bytes);
  else if (escape)
    fail(error, "not valid JSON: it holds a colour code at byte %td; save it without colour", escape - text.bytes);
  else if (!value) fail(error, "not valid JSON at line %d, column %d: %s", problem.line, problem.column, problem.text);
  blob_free(&text);
  return value;
}

json_t *read_json(const char *path, struct error *error) {
  struct blob blob;
  if (!read_file(path, &blob, error)) return NULL;
  json_t *value = parse_json(&blob, error);
  blob_free(&blob);
  if (!value) fail_within(error, "%s", path);
  return value;
}

void print_json(FILE *out, const json_t *value) {
  // A failed write shows in the stream's error flag.
  if (json_dumpf(value, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15)) && !ferror(out)) out_of_memory();
  fputc('\n', out);
}

bool write_json(const char *path, const json_t *value, struct error *error) {
  struct output output;
  if (!output_open(&output, path, error)) return false;
  print_json(output.stream, value);
  return output_close(&output, error);
}

json_t *json_document(const char *format, int version) {
  return json_pack("{ss si}", "format", format, "version", version);
}

bool check_document(const json_t *document, const char *format, int newest_version, struct error *error) {
  if (text_is(document, "format", "")) return fail(error, "not a %s file: it has no \"format\"", format);
  if (!text_is(document, "format", format))
    return fail(error, "this is a %s file, not a %s file", text_at(document, "format"), format);
  i64 version = number_at(document, "version");
  if (version < 1) return fail(error, "\"version\" must be a whole number, such as %d", newest_version);
  if (version > newest_version)
    return fail(error, "it has format version %" PRId64 ", and this consan-emu reads up to %d; use a newer consan-emu",
                version, newest_version);
  return true;
}
