// Structs inside, JSON at the edge: a layout lists a struct's fields once, and copying, reading and writing follow it.
//
// A struct that has been copied or read lives in an arena. None of its texts is NULL. A list that was never opened is
// left out of the JSON, and so are "", 0 and false.
#pragma once

#include "support/arena.h"
#include "support/vec.h"
#include "tools/common/json.h"

struct optional {
  bool is_set;
  i64 value;
};

struct triple {
  bool is_set;
  u32 at[3];
};

typedef VEC(const char *) text_list;

static inline struct optional given_if(bool is_set, i64 value) { return (struct optional){is_set, is_set ? value : 0}; }
static inline struct optional given(i64 value) { return given_if(true, value); }
static inline struct triple triple_of(const u32 at[3]) { return (struct triple){true, {at[0], at[1], at[2]}}; }
static inline bool same_optional(struct optional a, struct optional b) {
  return a.is_set == b.is_set && a.value == b.value;
}
static inline bool same_triple(struct triple a, struct triple b) {
  return a.is_set == b.is_set && !memcmp(a.at, b.at, sizeof a.at);
}
struct short_text triple_text(struct triple triple); // 4,1,1

// Lists are VECs whose items lie in an arena.
void *list_with_room(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size);
#define LIST_OPEN(arena, list)                                                                                         \
  ((list)->items = list_with_room(arena, (void *)(list)->items, (list)->count, &(list)->capacity,                      \
                                  sizeof(__typeof__(*(list)->items))))
#define LIST_PUSH(arena, list, ...) (LIST_OPEN(arena, list), (list)->items[(list)->count++] = __VA_ARGS__)

const char *keep_text(struct arena *arena, const char *text); // as valid UTF-8; NULL gives ""
void add_text(struct arena *arena, text_list *list, const char *text);
bool has_text(const text_list *list, const char *text);

enum field_type {
  FIELD_TEXT,
  FIELD_NUMBER,
  FIELD_FLAG,
  FIELD_OPTIONAL,
  FIELD_TRIPLE,
  FIELD_TEXTS,
  FIELD_CHOICE, // an enum, by its names
  FIELD_PART,   // a struct whose fields stand among its owner's
  FIELD_OBJECT, // a pointer to a struct, or NULL
  FIELD_LIST,   // of structs
};

enum field_trait {
  NEEDED = 1 << 0,      // written even if it is empty, and needed in what is read
  INHERITED = 1 << 1,   // left out where it equals that of the enclosing struct of the same layout
  INTERNAL = 1 << 2,    // written only for our own processes
  UNSTORED = 1 << 3,    // only copied
  HEXADECIMAL = 1 << 4, // of an optional: "0x1c"
  TRUTH = 1 << 5,       // of an optional: true or false
  EVEN_EMPTY = 1 << 6,  // written even if it is empty
};

struct layout_field {
  const char *name;
  u16 offset;
  u8 type, traits;
  const struct layout *layout;
  const char *const *choices; // ends with NULL
};

struct layout {
  size_t size;
  const struct layout_field *fields; // ends with a row that has no name
};

// The member's name is the JSON's, and its type picks the field's.
#define FIELD(owner, member, ...)                                                                                      \
  {#member, offsetof(struct owner, member),                                                                            \
   _Generic(((struct owner *)0)->member,                                                                               \
       const char *: FIELD_TEXT,                                                                                       \
       i64: FIELD_NUMBER,                                                                                              \
       bool: FIELD_FLAG,                                                                                               \
       struct optional: FIELD_OPTIONAL,                                                                                \
       struct triple: FIELD_TRIPLE,                                                                                    \
       text_list: FIELD_TEXTS),                                                                                        \
   .traits = (0 __VA_OPT__(|) __VA_ARGS__)}
#define CHOICE(owner, member, names, ...)                                                                              \
  {#member, offsetof(struct owner, member), FIELD_CHOICE, (0 __VA_OPT__(|) __VA_ARGS__), .choices = (names)}
#define NESTED(owner, member, type, of, ...)                                                                           \
  {#member, offsetof(struct owner, member), type, (0 __VA_OPT__(|) __VA_ARGS__), .layout = &(of)}
#define LAYOUT(owner, ...)                                                                                             \
  {                                                                                                                    \
    sizeof(struct owner), (const struct layout_field[]) { __VA_ARGS__, {0} }                                           \
  }

// A deep copy whose texts have passed through `writer`, so that a renderer cannot forget to escape one.
void *layout_copy(struct arena *arena, const struct layout *layout, const void *from, text_writer *writer);
void layout_copy_to(void *to, struct arena *arena, const struct layout *layout, const void *from, text_writer *writer);

json_t *layout_to_json(const struct layout *layout, const void *from, bool with_internal);
// A member of the wrong type is refused by name. An unknown one is passed over.
bool layout_from_json(void *to, struct arena *arena, const struct layout *layout, const json_t *object,
                      struct error *error);
bool layout_equal(const struct layout *layout, const void *a, const void *b); // either may be NULL
