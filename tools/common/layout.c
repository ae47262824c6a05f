// Copies, writes and reads structs by their layouts.
#include "tools/common/layout.h"

#include <inttypes.h>

typedef VEC(char) any_list;

#define EACH_FIELD(field, layout) for (const struct layout_field *field = (layout)->fields; field->name; field++)
#define AT(type, owner) (*(type *)((char *)(owner) + field->offset))

struct short_text triple_text(struct triple triple) {
  return short_format("%u,%u,%u", triple.at[0], triple.at[1], triple.at[2]);
}

void *list_with_room(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size) {
  if (count < *capacity) return items;
  *capacity = MAX(2 * count, 1);
  void *larger = arena_zeroed(arena, *capacity * item_size);
  return count ? memcpy(larger, items, count * item_size) : larger;
}

static const char *written_text(struct arena *arena, const char *text, text_writer *writer) {
  if (!text || !*text) return "";
  char *safe = rewritten(writer, text), *kept = arena_text(arena, safe, strlen(safe));
  free(safe);
  return kept;
}

const char *keep_text(struct arena *arena, const char *text) { return written_text(arena, text, write_utf8); }

void add_text(struct arena *arena, text_list *list, const char *text) {
  LIST_PUSH(arena, list, keep_text(arena, text));
}

bool has_text(const text_list *list, const char *text) {
  VEC_EACH (known, list)
    if (!strcmp(*known, text)) return true;
  return false;
}

static size_t item_size(const struct layout_field *field) {
  return field->type == FIELD_TEXTS ? sizeof(char *) : field->layout->size;
}

static any_list list_of(struct arena *arena, const struct layout_field *field, size_t count) {
  return (any_list){arena_zeroed(arena, count * item_size(field)), count, count};
}

static void copy_list(any_list *list, struct arena *arena, const struct layout_field *field, text_writer *writer) {
  any_list old = *list;
  *list = list_of(arena, field, old.count);
  for (size_t i = 0, size = item_size(field); i < old.count; i++) {
    if (field->type == FIELD_LIST)
      layout_copy_to(list->items + i * size, arena, field->layout, old.items + i * size, writer);
    else ((const char **)list->items)[i] = written_text(arena, ((const char **)old.items)[i], writer);
  }
}

void layout_copy_to(void *to, struct arena *arena, const struct layout *layout, const void *from, text_writer *writer) {
  memmove(to, from, layout->size);
  EACH_FIELD(field, layout) {
    if (field->type == FIELD_TEXT) AT(const char *, to) = written_text(arena, AT(const char *, to), writer);
    if (field->type == FIELD_PART) layout_copy_to(&AT(char, to), arena, field->layout, &AT(char, to), writer);
    if (field->type == FIELD_OBJECT) AT(void *, to) = layout_copy(arena, field->layout, AT(void *, to), writer);
    if ((field->type == FIELD_LIST || field->type == FIELD_TEXTS) && AT(any_list, to).items)
      copy_list(&AT(any_list, to), arena, field, writer);
  }
}

void *layout_copy(struct arena *arena, const struct layout *layout, const void *from, text_writer *writer) {
  if (!from) return NULL;
  void *copy = arena_raw(arena, layout->size);
  layout_copy_to(copy, arena, layout, from, writer);
  return copy;
}

// Writing

static json_t *object_of(const struct layout *layout, const void *from, const void *parent, bool with_internal);

static json_t *array_of(const struct layout *owner, const struct layout_field *field, const void *from,
                        bool with_internal) {
  any_list list = AT(any_list, from);
  json_t *array = json_array();
  for (size_t i = 0; i < list.count; i++)
    json_array_append_new(array, field->type == FIELD_TEXTS
                                     ? json_text(((const char **)list.items)[i])
                                     : object_of(field->layout, list.items + i * item_size(field),
                                                 field->layout == owner ? from : NULL, with_internal));
  return array;
}

static json_t *optional_to_json(struct optional number, u32 traits) {
  if (traits & TRUTH) return json_boolean(number.value);
  return traits & HEXADECIMAL ? json_sprintf("0x%" PRIx64, (u64)number.value) : json_integer(number.value);
}

// NULL where it is left out.
static json_t *value_of(const struct layout *owner, const struct layout_field *field, const void *from,
                        bool with_internal) {
  bool always = field->traits & (NEEDED | EVEN_EMPTY);
  switch ((enum field_type)field->type) {
  case FIELD_TEXT: {
    const char *text = AT(const char *, from) ?: "";
    return always || *text ? json_text(text) : NULL;
  }
  case FIELD_NUMBER: return always || AT(i64, from) ? json_integer(AT(i64, from)) : NULL;
  case FIELD_FLAG: return always || AT(bool, from) ? json_boolean(AT(bool, from)) : NULL;
  case FIELD_OPTIONAL:
    return AT(struct optional, from).is_set ? optional_to_json(AT(struct optional, from), field->traits) : NULL;
  case FIELD_TRIPLE: return AT(struct triple, from).is_set ? json_triple(AT(struct triple, from).at) : NULL;
  case FIELD_CHOICE: return always || AT(u32, from) ? json_string(field->choices[AT(u32, from)]) : NULL;
  case FIELD_PART: return object_of(field->layout, &AT(char, from), NULL, with_internal);
  case FIELD_OBJECT: return AT(void *, from) ? object_of(field->layout, AT(void *, from), NULL, with_internal) : NULL;
  case FIELD_TEXTS:
  case FIELD_LIST: return always || AT(any_list, from).items ? array_of(owner, field, from, with_internal) : NULL;
  }
  return NULL;
}

static json_t *object_of(const struct layout *layout, const void *from, const void *parent, bool with_internal) {
  json_t *object = json_object();
  EACH_FIELD(field, layout) {
    if (field->traits & UNSTORED || (field->traits & INTERNAL && !with_internal)) continue;
    json_t *value = value_of(layout, field, from, with_internal);
    json_t *inherited = parent && field->traits & INHERITED ? value_of(layout, field, parent, with_internal) : NULL;
    if (field->type == FIELD_PART) json_object_update(object, value);
    else if (value && !json_equal(value, inherited)) json_object_set(object, field->name, value);
    json_decref(inherited);
    json_decref(value);
  }
  return object;
}

json_t *layout_to_json(const struct layout *layout, const void *from, bool with_internal) {
  return object_of(layout, from, NULL, with_internal);
}

bool layout_equal(const struct layout *layout, const void *a, const void *b) {
  if (!a || !b) return a == b;
  json_t *first = layout_to_json(layout, a, true), *second = layout_to_json(layout, b, true);
  bool is_equal = json_equal(first, second);
  json_decref(first);
  json_decref(second);
  return is_equal;
}

// Reading

static bool read_object(void *to, struct arena *arena, const struct layout *layout, const json_t *object,
                        const void *parent, struct error *error);

static bool read_string(const char **text, struct arena *arena, const json_t *value, struct error *error) {
  *text = arena_text(arena, json_string_value(value), json_string_length(value));
  return json_is_string(value) || fail(error, "it must be a text");
}

static bool read_optional(struct optional *number, const json_t *value, u32 traits, struct error *error) {
  u64 address = 0;
  if (traits & TRUTH)
    return *number = given(json_is_true(value)), json_is_boolean(value) || fail(error, "it must be true or false");
  if (!(traits & HEXADECIMAL))
    return *number = given(json_integer_value(value)),
           json_is_integer(value) || fail(error, "it must be a whole number");
  bool ok = json_is_string(value) ? parse_count(json_string_value(value), 0, UINT64_MAX, &address, error)
                                  : fail(error, "it must be a text such as \"0x1c\"");
  *number = given((i64)address);
  return ok;
}

static bool read_triple(struct triple *triple, const json_t *value, struct error *error) {
  triple->is_set = json_array_size(value) == 3;
  for (size_t i = 0; i < 3; i++) {
    triple->is_set &= json_is_integer(json_array_get(value, i));
    triple->at[i] = (u32)json_integer_value(json_array_get(value, i));
  }
  return triple->is_set || fail(error, "it must be a list of three whole numbers");
}

static bool read_choice(u32 *choice, const char *const *names, const json_t *value, struct error *error) {
  const char *text = json_string_value(value) ?: "";
  for (*choice = 0; names[*choice]; ++*choice)
    if (!strcmp(names[*choice], text)) return true;
  *choice = 0;
  return fail(error, "\"%.80s\" is unknown", text);
}

static bool read_list(void *to, struct arena *arena, const struct layout *owner, const struct layout_field *field,
                      const json_t *value, struct error *error) {
  any_list list = AT(any_list, to) = list_of(arena, field, json_array_size(value));
  JSON_EACH (item, value) {
    void *place = list.items + item_index * item_size(field);
    if (field->type == FIELD_TEXTS
            ? !read_string((const char **)place, arena, item, error)
            : !read_object(place, arena, field->layout, item, field->layout == owner ? to : NULL, error))
      return fail_within(error, "item %zu", item_index + 1);
  }
  return json_is_array(value) || fail(error, "it must be a list");
}

static bool read_value(void *to, struct arena *arena, const struct layout *owner, const struct layout_field *field,
                       const json_t *value, struct error *error) {
  struct optional number;
  switch ((enum field_type)field->type) {
  case FIELD_TEXT: return read_string(&AT(const char *, to), arena, value, error);
  case FIELD_NUMBER: return read_optional(&number, value, 0, error) && (AT(i64, to) = number.value, true);
  case FIELD_FLAG: return read_optional(&number, value, TRUTH, error) && (AT(bool, to) = number.value, true);
  case FIELD_OPTIONAL: return read_optional(&AT(struct optional, to), value, field->traits, error);
  case FIELD_TRIPLE: return read_triple(&AT(struct triple, to), value, error);
  case FIELD_CHOICE: return read_choice(&AT(u32, to), field->choices, value, error);
  case FIELD_PART: return read_object(&AT(char, to), arena, field->layout, value, NULL, error);
  case FIELD_OBJECT:
    return read_object(AT(void *, to) = arena_zeroed(arena, field->layout->size), arena, field->layout, value, NULL,
                       error);
  case FIELD_TEXTS:
  case FIELD_LIST: return read_list(to, arena, owner, field, value, error);
  }
  return false;
}

// Inherited fields are texts, choices and flags, and come before the list that inherits them.
static void inherit(void *to, const struct layout_field *field, const void *parent) {
  size_t size = field->type == FIELD_TEXT ? sizeof(char *) : field->type == FIELD_CHOICE ? sizeof(u32) : sizeof(bool);
  memcpy(&AT(char, to), &AT(char, parent), size);
}

static bool read_object(void *to, struct arena *arena, const struct layout *layout, const json_t *object,
                        const void *parent, struct error *error) {
  if (!json_is_object(object)) return fail(error, "it must be an object, in braces");
  EACH_FIELD(field, layout) {
    const json_t *value = field->type == FIELD_PART  ? object
                          : field->traits & UNSTORED ? NULL
                                                     : json_object_get(object, field->name);
    if (field->type == FIELD_TEXT) AT(const char *, to) = "";
    if (value && !json_is_null(value)) {
      if (!read_value(to, arena, layout, field, value, error))
        return field->type != FIELD_PART && fail_within(error, "\"%s\"", field->name);
    } else if (parent && field->traits & INHERITED) {
      inherit(to, field, parent);
    } else if (field->traits & NEEDED) {
      return fail(error, "it lacks \"%s\"", field->name);
    }
  }
  return true;
}

bool layout_from_json(void *to, struct arena *arena, const struct layout *layout, const json_t *object,
                      struct error *error) {
  return read_object(to, arena, layout, object, NULL, error);
}
