// NumPy's .npy files: a magic string, a version, the length of a header that is a Python dict, then the elements.
#include "tools/launch/npy.h"

#include "support/alloc.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 20 };

struct npy_layout {
  bool is_big_endian, is_fortran;
};

bool is_npy(const struct blob *file) { return file->size >= MAGIC_BYTES && !memcmp(file->bytes, MAGIC, MAGIC_BYTES); }
bool is_npy_path(const char *path) { return ends_with(path, ".npy") || ends_with(path, ".NPY"); }

// What follows 'key': in the header, or "".
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": \t") : "";
}

static bool parse_header(const char *header, struct shape *shape, struct npy_layout *layout, struct error *error) {
  const char *descr = value_of(header, "descr"), *order = value_of(header, "fortran_order");
  const char *extent = value_of(header, "shape");
  if (!*descr || *extent++ != '(' || !(starts_with(order, "True") || starts_with(order, "False")))
    return fail(error, "the .npy header is damaged");
  if (*descr == '[') return fail(error, "it holds a structured array; save its bytes with .view(numpy.uint8)");
  *layout = (struct npy_layout){.is_big_endian = *descr == '>', .is_fortran = *order == 'T'};
  struct short_text dtype = short_format("%.*s", (int)strcspn(descr, "'\""), descr);
  *shape = (struct shape){.type = element_type_of_numpy(dtype.text + strspn(dtype.text, "<>|="))};
  if (!shape->type) return fail(error, "its dtype '%s' is none of " ELEMENT_TYPE_NAMES, dtype.text);
  while (isdigit((u8) * (extent += strspn(extent, " ,L")))) {
    if (shape->rank == MAX_RANK) return fail(error, "it has more than %d dimensions", MAX_RANK);
    char *end;
    shape->extents[shape->rank++] = strtoull(extent, &end, 10);
    extent = end;
  }
  return *extent == ')' ? shape_check(shape, error) : fail(error, "the shape in the .npy header is damaged");
}

// Where element `index` of the C order lies in Fortran order.
static u64 fortran_index(const struct shape *shape, u64 index) {
  u64 result = 0;
  for (u32 axis = shape->rank; axis--; index /= shape->extents[axis])
    result = result * shape->extents[axis] + index % shape->extents[axis];
  return result;
}

static void reorder(const struct shape *shape, struct npy_layout layout, const u8 *from, u8 *to) {
  for (u64 i = 0, count = shape_count(shape); i < count; i++) {
    u64 bits = element_load(shape->type, from, layout.is_fortran ? fortran_index(shape, i) : i);
    if (layout.is_big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * shape->type->size);
    element_store(shape->type, to, i, bits);
  }
}

bool npy_decode(struct blob *blob, struct shape *shape, struct error *error) {
  if (!is_npy(blob)) {
    bool is_zip = blob->size >= 2 && !memcmp(blob->bytes, "PK", 2);
    return fail(error, is_zip ? "it is a .npz archive; save one array with numpy.save" : "it is not a .npy file");
  }
  if (blob->size < MAGIC_BYTES + 6) return fail(error, "the .npy file is truncated");
  u8 version = blob->bytes[MAGIC_BYTES];
  if (version < 1 || version > 3) return fail(error, "it has .npy version %d; we read 1 to 3", version);
  size_t length_bytes = version == 1 ? 2 : 4, header_at = MAGIC_BYTES + 2 + length_bytes;
  u32 header_bytes = 0;
  memcpy(&header_bytes, blob->bytes + MAGIC_BYTES + 2, length_bytes);
  if (header_bytes > MIN(blob->size - header_at, MAX_HEADER_BYTES)) return fail(error, "the .npy header is truncated");

  char *header = format_text("%.*s", (int)header_bytes, blob->bytes + header_at);
  struct npy_layout layout = {0};
  bool ok = parse_header(header, shape, &layout, error);
  free(header);
  if (!ok) return false;
  const u8 *data = blob->bytes + header_at + header_bytes;
  u64 present = blob->size - header_at - header_bytes, bytes = shape_bytes(shape);
  if (present < bytes)
    return fail(error, "the .npy file is truncated: it has %s of %s", grouped(present).text,
                counted(bytes, "byte").text);

  if (!layout.is_big_endian && !layout.is_fortran) {
    blob_narrow(blob, header_at + header_bytes, bytes);
    return true;
  }
  struct blob elements;
  if (!blob_allocate(&elements, bytes, error)) return false;
  reorder(shape, layout, data, elements.bytes);
  blob_free(blob);
  *blob = elements;
  return true;
}

static void write_header(FILE *out, const struct shape *shape) {
  struct text_stream stream;
  FILE *dict = text_begin(&stream);
  fprintf(dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", shape->type->size == 1 ? '|' : '<',
          shape->type->numpy);
  for (u32 i = 0; i < shape->rank; i++) fprintf(dict, "%" PRIu64 ",", shape->extents[i]);
  fputs("), }", dict);
  char *text = text_end(&stream);
  int before = MAGIC_BYTES + 4, length = (int)round_up(before + stream.size + 1, 64) - before;
  fprintf(out, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, text);
  free(text);
}

bool array_save(const char *path, const struct shape *shape, const u8 *bytes, struct error *error) {
  struct output output;
  if (!output_open(&output, path, error)) return false;
  if (is_npy_path(path)) write_header(output.stream, shape);
  if (shape_bytes(shape)) fwrite(bytes, 1, shape_bytes(shape), output.stream);
  return output_close(&output, error);
}
