// Launch files: a launch as one JSON document that runs on another machine.
#include "tools/launch/launch_file.h"

#include "tools/common/members.h"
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
    {"devices", offsetof(struct launch, devices), 1},
    {"rank_argument", offsetof(struct launch, rank_argument), 1},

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

// Reading

static const struct member launch_members[] = {
    {"format", MEMBER_ANY},
    {"version", MEMBER_ANY},
    {"comment", MEMBER_ANY},
    {"kernel", MEMBER_TEXT | MEMBER_NEEDED},
    {"target", MEMBER_TEXT},
    {"code", MEMBER_TEXT | MEMBER_NEEDED},
    {"grid", MEMBER_ANY},
    {"block", MEMBER_ANY},
    {"cluster", MEMBER_ANY},
    {"last_block", MEMBER_ANY},
    {"lds", MEMBER_ANY},
    {"stack", MEMBER_ANY},
    {"global_offset", MEMBER_ANY},
    {"dimensions", MEMBER_ANY},
    {"devices", MEMBER_ANY},
    {"rank_argument", MEMBER_ANY},

    {"arguments", MEMBER_ANY | MEMBER_NEEDED},
    {"buffers", MEMBER_LIST},
    {"expect", MEMBER_LIST},
    {0},
};
static const struct member argument_members[] = {
    {"bytes", MEMBER_TEXT | MEMBER_NEEDED},
    {"pointers", MEMBER_LIST},
    {0},
};
static const struct member pointer_members[] = {
    {"at", MEMBER_WHOLE | MEMBER_NEEDED},
    {"buffer", MEMBER_WHOLE | MEMBER_NEEDED},
    {"offset", MEMBER_WHOLE},
    {0},
};
static const struct member buffer_members[] = {
    {"name", MEMBER_TEXT | MEMBER_NEEDED},
    {"type", MEMBER_TEXT | MEMBER_NEEDED},
    {"variable", MEMBER_FLAG},
    {"fill", MEMBER_ANY},
    {"data", MEMBER_TEXT},
    {"pointers", MEMBER_LIST},
    {0},
};
static const struct member expectation_members[] = {
    {"buffer", MEMBER_WHOLE | MEMBER_NEEDED},
    {"offset", MEMBER_WHOLE},
    {"rtol", MEMBER_NUMBER},
    {"atol", MEMBER_NUMBER},
    {"fill", MEMBER_ANY},
    {"data", MEMBER_TEXT},
    {0},
};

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

static bool get_pointers(const json_t *object, u64 bytes, size_t buffer_count, pointer_list *pointers,
                         struct error *error) {
  JSON_EACH (item, json_object_get(object, "pointers")) {
    if (!check_members(item, pointer_members, error)) return fail_within(error, "pointer %zu", item_index);
    i64 at = number_at(item, "at"), buffer = number_at(item, "buffer"), offset = number_at(item, "offset");
    if (bytes < sizeof(u64) || (u64)at > bytes - sizeof(u64))
      return fail(error, "pointer %zu lies outside the %s", item_index, counted(bytes, "byte").text);
    if ((u64)buffer >= buffer_count) return fail(error, "pointer %zu names a buffer that is not there", item_index);
    VEC_PUSH(pointers, (struct pointer){(u64)at, (u32)buffer, offset});
  }
  return true;
}

static bool get_fill(const json_t *object, const struct shape *shape, struct fill *fill, struct error *error) {
  const json_t *word = json_object_get(object, "fill"), *data = json_object_get(object, "data");
  if (word && data) return fail(error, "it has both \"fill\" and \"data\"");
  if (json_is_string(word)) return fill_parse_word(json_string_value(word), shape->type, fill, error);
  if (json_is_integer(word))
    return fill_parse_word(short_format("%lld", json_integer_value(word)).text, shape->type, fill, error);
  if (json_is_real(word))
    return fill_parse_word(short_format("%.17g", json_real_value(word)).text, shape->type, fill, error);
  if (!data) return !word || fail(error, "\"fill\" must be a number or a word");
  fill->kind = FILL_BYTES;
  if (!bytes_from_text(json_string_value(data), shape_bytes(shape), &fill->blob, error)) return false;
  return fill->blob.size == shape_bytes(shape) ||
         fail(error, "the data has %zu bytes, not %" PRIu64, fill->blob.size, shape_bytes(shape));
}

static bool get_buffer(struct launch *launch, const json_t *object, size_t buffer_count, struct error *error) {
  if (!check_members(object, buffer_members, error)) return false;
  struct buffer named = {.name = copy_text(text_at(object, "name")), .is_variable = flag_at(object, "variable")};
  u32 index = launch_add_buffer(launch, named);
  struct buffer *buffer = &launch->buffers.items[index];
  return shape_parse(text_at(object, "type"), &buffer->shape, error) &&
         get_fill(object, &buffer->shape, &buffer->fill, error) &&
         get_pointers(object, shape_bytes(&buffer->shape), buffer_count, &buffer->pointers, error);
}

static bool get_expectation(struct launch *launch, const json_t *object, struct error *error) {
  if (!check_members(object, expectation_members, error)) return false;
  i64 buffer = number_at(object, "buffer"), offset = number_at(object, "offset");
  struct expectation expectation = {.rtol = json_number_value(json_object_get(object, "rtol")),
                                    .atol = json_number_value(json_object_get(object, "atol"))};
  if (expectation.rtol < 0 || expectation.atol < 0) return fail(error, "\"rtol\" and \"atol\" must be 0 or more");
  if ((u64)buffer >= launch->buffers.count || (u64)offset > shape_bytes(&launch->buffers.items[buffer].shape))
    return fail(error, "it lies outside the buffers");
  expectation.view = (struct buffer_view){(u32)buffer, (u64)offset};
  struct shape shape = view_shape(launch, expectation.view);
  bool ok = get_fill(object, &shape, &expectation.fill, error);
  VEC_PUSH(&launch->expectations, expectation);
  return ok && (fill_has_values(&expectation.fill) || fail(error, "it gives no values"));
}

static bool get_arguments(struct launch *launch, const json_t *object, struct error *error) {
  if (!check_members(object, argument_members, error)) return false;
  if (!blob_from_hex(text_at(object, "bytes"), &launch->arguments, error)) return false;
  u64 needed = explicit_argument_bytes(launch->kernel);
  if (launch->arguments.size < needed || launch->arguments.size > launch->kernel->kernarg_size)
    return fail(error, "there are %zu bytes, and the kernel takes %" PRIu64, launch->arguments.size, needed);
  u32 rank = launch->rank_argument;
  if (rank && (rank > launch->kernel->explicit_count || launch->kernel->arguments[rank - 1].size != sizeof rank))
    return fail(error, "\"rank_argument\" must count, from 1, to an argument of 4 bytes");
  return get_pointers(object, launch->arguments.size, launch->buffers.count, &launch->pointers, error);
}

static bool get_code(struct launch *launch, const json_t *document, struct error *error) {
  struct blob code;
  if (!bytes_from_text(json_string_value(json_object_get(document, "code")), MAX_FILE_BYTES, &code, error))
    return false;
  bool ok = launch_set_code(launch, code.bytes, code.size, text_at(document, "kernel"), error);
  blob_free(&code);
  if (!ok || !json_object_get(document, "target")) return ok;
  char *target = canonical_target(text_at(document, "target"));
  ok = !strcmp(target, launch->object->target) || fail(error, "it is for %s, not %s", launch->object->target, target);
  free(target);
  return ok;
}

static bool get_numbers(struct launch *launch, const json_t *document, struct error *error) {
  for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
    const json_t *value = json_object_get(document, field->key);
    if (value && !get_field(launch, field, value, error)) return false;
  }
  return (launch->grid[0] && launch->block[0]) || fail(error, "it needs a \"grid\" and a \"block\"");
}

static bool get_launch(struct launch *launch, const json_t *document, struct error *error) {
  if (!check_document(document, FORMAT, VERSION, error) || !check_members(document, launch_members, error) ||
      !get_numbers(launch, document, error))
    return false;
  if (!get_code(launch, document, error)) return fail_within(error, "\"code\"");
  const json_t *buffers = json_object_get(document, "buffers"), *expectations = json_object_get(document, "expect");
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
