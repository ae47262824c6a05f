// Launch files: a launch as one JSON document that runs on another machine.
#include "tools/launch/launch_file.h"

#include "tools/launch/code_file.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT "consan-emu-launch"
enum { VERSION = 1 };

// The launch's numbers, each of which is left out of the file where it is zero.
static const struct field {
  const char *key;
  size_t offset, count;
} fields[] = {
    {"grid", offsetof(struct launch, grid), 3},
    {"block", offsetof(struct launch, block), 3},
    {"cluster", offsetof(struct launch, cluster), 3},
    {"last_block", offsetof(struct launch, last_block), 3},
    {"lds", offsetof(struct launch, dynamic_lds), 1},
    {"stack", offsetof(struct launch, stack_bytes), 1},
    {"global_offset", offsetof(struct launch, global_offset), 3},
    {"dimensions", offsetof(struct launch, dimensions), 1},
};

// Writing

static void put_pointers(json_t *object, const pointer_list *pointers) {
  if (!pointers->count) return;
  json_t *list = json_array();
  VEC_EACH (pointer, pointers) {
    json_array_append_new(list, json_pack("{sI si sI}", "at", (json_int_t)pointer->at, "buffer", (int)pointer->buffer,
                                          "offset", (json_int_t)pointer->offset));
  }
  json_object_set_new(object, "pointers", list);
}

static bool put_fill(json_t *object, const struct fill *fill, const struct element_type *type, struct error *error) {
  if (fill->kind == FILL_BYTES) return set_bytes(object, "data", fill->blob.bytes, fill->blob.size, error);
  set_text(object, "fill", fill_word(fill, type).text);
  return true;
}

static json_t *append_object(json_t *array) {
  json_t *object = json_object();
  json_array_append_new(array, object);
  return object;
}

static json_t *arguments_to_json(const struct launch *launch) {
  struct text_stream hex;
  text_begin(&hex);
  for (size_t i = 0; i < launch->arguments.size; i++) fprintf(hex.out, "%02x", launch->arguments.bytes[i]);
  json_t *object = json_pack("{ss}", "bytes", text_end(&hex));
  free(hex.text);
  put_pointers(object, &launch->pointers);
  return object;
}

json_t *launch_to_json(const struct launch *launch, struct error *error) {
  json_t *document = json_document(FORMAT, VERSION), *buffers = json_array(), *expectations = json_array();
  set_text(document, "kernel", launch->kernel->name);
  set_text(document, "target", launch->object->target);
  for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
    const u32 *values = (const u32 *)((const char *)launch + field->offset);
    if (field->count == 1 ? values[0] : values[0] | values[1] | values[2])
      json_object_set_new(document, field->key, field->count == 1 ? json_integer(*values) : json_triple(values));
  }
  json_object_set_new(document, "arguments", arguments_to_json(launch));
  json_object_set_new(document, "buffers", buffers);
  json_object_set_new(document, "expect", expectations);
  bool ok = set_bytes(document, "code", launch->object->bytes, launch->object->size, error);
  VEC_EACH (buffer, &launch->buffers) {
    json_t *object = append_object(buffers);
    set_text(object, "name", buffer->name);
    if (buffer->is_variable) set_flag(object, "variable", true);
    char *shape = shape_text(&buffer->shape);
    set_text(object, "type", shape);
    free(shape);
    put_pointers(object, &buffer->pointers);
    ok = ok && put_fill(object, &buffer->fill, buffer->shape.type, error);
  }
  VEC_EACH (expectation, &launch->expectations) {
    json_t *object =
        json_pack("{si sI sf sf}", "buffer", (int)expectation->view.buffer, "offset",
                  (json_int_t)expectation->view.offset, "rtol", expectation->rtol, "atol", expectation->atol);
    json_array_append_new(expectations, object);
    ok = ok && put_fill(object, &expectation->fill, view_shape(launch, expectation->view).type, error);
  }
  if (!ok) json_decref(document);
  return ok ? document : NULL;
}

bool launch_save(const struct launch *launch, const char *path, struct error *error) {
  json_t *document = launch_to_json(launch, error);
  bool ok = document && write_json(path, document, error);
  json_decref(document);
  return ok;
}

// Reading. A key that we do not know is refused, since a misspelt one would silently change the launch.

static bool unpack(const json_t *object, struct error *error, const char *format, ...) {
  json_error_t problem;
  va_list values;
  va_start(values, format);
  bool ok = !json_vunpack_ex((json_t *)object, &problem, JSON_STRICT, format, values);
  va_end(values);
  return ok || fail(error, "%s", problem.text);
}

static bool check_list(const json_t *list, const char *key, struct error *error) {
  return !list || json_is_array(list) || fail(error, "\"%s\" must be a list", key);
}

static bool get_field(struct launch *launch, const struct field *field, const json_t *value, struct error *error) {
  u32 *values = (u32 *)((char *)launch + field->offset);
  size_t count = json_is_array(value) ? json_array_size(value) : 1;
  bool ok = count >= 1 && count <= field->count;
  for (size_t i = 0; ok && i < count; i++) {
    const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
    values[i] = (u32)json_integer_value(item);
    ok = json_is_integer(item) && values[i] == json_integer_value(item);
  }
  return ok || fail(error, "\"%s\" must be %s from 0 to %u", field->key,
                    field->count == 1 ? "a whole number" : "one to three whole numbers", UINT32_MAX);
}

static bool get_pointers(const json_t *list, u64 bytes, size_t buffer_count, pointer_list *pointers,
                         struct error *error) {
  JSON_EACH (item, list) {
    json_int_t at, buffer, offset = 0;
    if (!unpack(item, error, "{sI sI s?I}", "at", &at, "buffer", &buffer, "offset", &offset))
      return fail_within(error, "pointer %zu", item_index);
    if (bytes < sizeof(u64) || (u64)at > bytes - sizeof(u64))
      return fail(error, "pointer %zu lies outside the %s", item_index, counted(bytes, "byte").text);
    if ((u64)buffer >= buffer_count) return fail(error, "pointer %zu names a buffer that is not there", item_index);
    VEC_PUSH(pointers, (struct pointer){(u64)at, (u32)buffer, offset});
  }
  return check_list(list, "pointers", error);
}

static bool get_fill(const json_t *word, const json_t *data, const struct shape *shape, struct fill *fill,
                     struct error *error) {
  if (word && data) return fail(error, "it has both \"fill\" and \"data\"");
  if (json_is_string(word)) return fill_parse_word(json_string_value(word), shape->type, fill, error);
  if (json_is_integer(word))
    return fill_parse_word(short_format("%lld", json_integer_value(word)).text, shape->type, fill, error);
  if (json_is_real(word))
    return fill_parse_word(short_format("%.17g", json_real_value(word)).text, shape->type, fill, error);
  if (!data) return !word || fail(error, "\"fill\" must be a number or a word");
  fill->kind = FILL_BYTES;
  if (!bytes_from_json(data, shape_bytes(shape), &fill->blob, error)) return false;
  return fill->blob.size == shape_bytes(shape) ||
         fail(error, "the data has %zu bytes, not %" PRIu64, fill->blob.size, shape_bytes(shape));
}

static bool get_buffer(struct launch *launch, const json_t *object, size_t buffer_count, struct error *error) {
  const char *name, *type;
  int is_variable = false;
  json_t *word = NULL, *data = NULL, *pointers = NULL;
  if (!unpack(object, error, "{ss ss s?b s?o s?o s?o}", "name", &name, "type", &type, "variable", &is_variable, "fill",
              &word, "data", &data, "pointers", &pointers))
    return false;
  u32 index = launch_add_buffer(launch, (struct buffer){.name = copy_text(name), .is_variable = is_variable});
  struct buffer *buffer = &launch->buffers.items[index];
  return shape_parse(type, &buffer->shape, error) && get_fill(word, data, &buffer->shape, &buffer->fill, error) &&
         get_pointers(pointers, shape_bytes(&buffer->shape), buffer_count, &buffer->pointers, error);
}

static bool get_expectation(struct launch *launch, const json_t *object, struct error *error) {
  json_int_t buffer, offset = 0;
  json_t *word = NULL, *data = NULL;
  struct expectation expectation = {0};
  if (!unpack(object, error, "{sI s?I s?F s?F s?o s?o}", "buffer", &buffer, "offset", &offset, "rtol",
              &expectation.rtol, "atol", &expectation.atol, "fill", &word, "data", &data))
    return false;
  if ((u64)buffer >= launch->buffers.count || (u64)offset > shape_bytes(&launch->buffers.items[buffer].shape))
    return fail(error, "it lies outside the buffers");
  expectation.view = (struct buffer_view){(u32)buffer, (u64)offset};
  struct shape shape = view_shape(launch, expectation.view);
  bool ok = get_fill(word, data, &shape, &expectation.fill, error);
  VEC_PUSH(&launch->expectations, expectation);
  return ok && (fill_has_values(&expectation.fill) || fail(error, "it gives no values"));
}

static bool get_arguments(struct launch *launch, const json_t *object, struct error *error) {
  const char *hex;
  json_t *pointers = NULL;
  if (!unpack(object, error, "{ss s?o}", "bytes", &hex, "pointers", &pointers)) return false;
  if (!blob_from_hex(hex, &launch->arguments, error)) return false;
  u64 needed = explicit_argument_bytes(launch->kernel);
  if (launch->arguments.size < needed || launch->arguments.size > launch->kernel->kernarg_size)
    return fail(error, "there are %zu bytes, and the kernel takes %" PRIu64, launch->arguments.size, needed);
  return get_pointers(pointers, launch->arguments.size, launch->buffers.count, &launch->pointers, error);
}

static bool get_code(struct launch *launch, const json_t *document, struct error *error) {
  struct blob code;
  if (!bytes_from_json(json_object_get(document, "code"), MAX_FILE_BYTES, &code, error)) return false;
  bool ok = launch_set_code(launch, code.bytes, code.size, text_at(document, "kernel"), error);
  blob_free(&code);
  if (!ok || !json_object_get(document, "target")) return ok;
  char *target = canonical_target(text_at(document, "target"));
  ok = !strcmp(target, launch->object->target) || fail(error, "it is for %s, not %s", launch->object->target, target);
  free(target);
  return ok;
}

static bool get_numbers(struct launch *launch, const json_t *document, struct error *error) {
  const char *key;
  json_t *value;
  json_object_foreach ((json_t *)document, key, value) {
    const struct field *field = fields;
    while (field < fields + COUNT_OF(fields) && strcmp(field->key, key) != 0) field++;
    if (field < fields + COUNT_OF(fields)) {
      if (!get_field(launch, field, value, error)) return false;
    } else if (!strstr("|format|version|comment|kernel|target|code|arguments|buffers|expect|",
                       short_format("|%s|", key).text)) {
      return fail(error, "unknown key \"%s\"", key);
    }
  }
  return (launch->grid[0] && launch->block[0]) || fail(error, "it needs a \"grid\" and a \"block\"");
}

static bool get_launch(struct launch *launch, const json_t *document, struct error *error) {
  if (!check_document(document, FORMAT, VERSION, error) || !get_numbers(launch, document, error)) return false;
  if (!get_code(launch, document, error)) return fail_within(error, "\"code\"");
  const json_t *buffers = json_object_get(document, "buffers"), *expectations = json_object_get(document, "expect");
  if (!check_list(buffers, "buffers", error) || !check_list(expectations, "expect", error)) return false;
  if (json_array_size(buffers) > MAX_LAUNCH_BUFFERS)
    return fail(error, "it has more than %u buffers", MAX_LAUNCH_BUFFERS);
  JSON_EACH (item, buffers) {
    if (!get_buffer(launch, item, json_array_size(buffers), error)) return fail_within(error, "buffer %zu", item_index);
  }
  JSON_EACH (item, expectations) {
    if (!get_expectation(launch, item, error)) return fail_within(error, "expectation %zu", item_index);
  }
  return get_arguments(launch, json_object_get(document, "arguments"), error) || fail_within(error, "\"arguments\"");
}

bool launch_from_json(struct launch *launch, const json_t *document, struct error *error) {
  *launch = (struct launch){0};
  if (get_launch(launch, document, error)) return true;
  launch_free(launch);
  return false;
}

bool launch_load(struct launch *launch, const char *path, struct error *error) {
  *launch = (struct launch){0};
  json_t *document = read_json(path, error);
  bool ok = document && (launch_from_json(launch, document, error) || fail_within(error, "%s", path));
  json_decref(document);
  return ok;
}
