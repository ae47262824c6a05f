// Holds a JSON object against the table of its members, and names the one at fault.
#include "tools/common/members.h"

#include <string.h>

static bool is_texts(const json_t *value) {
  bool ok = json_is_string(value) || json_is_array(value);
  JSON_EACH (item, value) ok &= json_is_string(item);
  return ok;
}

static bool check_type(const struct member *member, const json_t *value, struct error *error) {
  const struct {
    bool fits;
    const char *wanted;
  } types[] = {
      [MEMBER_ANY] = {true, ""},
      [MEMBER_TEXT] = {json_is_string(value), "a text"},
      [MEMBER_TEXTS] = {is_texts(value), "a text or a list of texts"},
      [MEMBER_WHOLE] = {json_is_integer(value), "a whole number, with no quotes or point"},
      [MEMBER_COUNT] = {json_integer_value(value) > 0, "a whole number above 0, with no quotes or point"},
      [MEMBER_NUMBER] = {json_is_number(value), "a number, with no quotes"},
      [MEMBER_FLAG] = {json_is_boolean(value), "true or false"},
      [MEMBER_LIST] = {json_is_array(value), "a list"},
  };
  u32 type = member->type & ~(u32)MEMBER_NEEDED;
  return types[type].fits || fail(error, "\"%s\" must be %s", member->name, types[type].wanted);
}

static bool fail_unknown(const char *name, const struct member *members, struct error *error) {
  struct text_stream list;
  text_begin(&list);
  for (; members->name; members++) fprintf(list.out, " %s", members->name);
  fail(error, "unknown member \"%.80s\"; there are:%s", name, text_end(&list));
  free(list.text);
  return false;
}

bool check_members(const json_t *object, const struct member *members, struct error *error) {
  if (!json_is_object(object)) return fail(error, "it must be an object, in braces");
  const char *name;
  json_t *value;
  json_object_foreach ((json_t *)object, name, value) {
    const struct member *member = members;
    while (member->name && strcmp(member->name, name) != 0) member++;
    if (!member->name) return fail_unknown(name, members, error);
    if (!check_type(member, value, error)) return false;
  }
  for (; members->name; members++)
    if (members->type & MEMBER_NEEDED && !json_object_get(object, members->name))
      return fail(error, "it needs \"%s\"", members->name);
  return true;
}
