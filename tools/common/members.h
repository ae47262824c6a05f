// What an object in a file that people type may hold.
#pragma once

#include "tools/common/json.h"

// TEXTS is a text or a list of texts, and COUNT a whole number from 1. The caller checks an ANY itself.
enum member_type {
  MEMBER_ANY,
  MEMBER_TEXT,
  MEMBER_TEXTS,
  MEMBER_WHOLE,
  MEMBER_COUNT,
  MEMBER_NUMBER,
  MEMBER_FLAG,
  MEMBER_LIST,
  MEMBER_NEEDED = 1 << 4, // added to a type
};

struct member {
  const char *name;
  u32 type;
};

// `members` ends with a row that has no name. An unknown member is refused, since a misspelt one would be ignored.
bool check_members(const json_t *object, const struct member *members, struct error *error);
