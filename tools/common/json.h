// What our JSON formats share, on top of Jansson.
#pragma once

#include "tools/common/files.h"
#include "tools/common/text.h"

#include <jansson.h>

// Members that may be missing or of another type, as in a report that somebody has edited: then "", 0 or false.
const char *text_at(const json_t *object, const char *key);
i64 number_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);
size_t length_at(const json_t *object, const char *key); // of an array
bool text_is(const json_t *object, const char *key, const char *text);
bool same_at(const json_t *a, const json_t *b, const char *key); // equal, or missing in both
json_t *json_text(const char *text);                             // any bytes; NULL gives NULL
json_t *json_triple(const u32 values[3]);
void set_text(json_t *object, const char *key, const char *text); // leaves out NULL and ""
void set_number(json_t *object, const char *key, i64 number);
void set_flag(json_t *object, const char *key, bool flag);

// Visits each element of an array, which may be missing.
#define JSON_EACH(item, array)                                                                                         \
  for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)                                 \
    for (json_t *item = json_array_get(array, item##_index); item; item = NULL)

// A copy in which each string has passed through `writer`, so that a renderer cannot forget to escape one.
json_t *json_rewritten(const json_t *value, text_writer *writer);

// Bytes are stored as a string: base64 of one zstd frame.
char *bytes_to_text(const void *bytes, size_t size, struct error *error);                 // for the caller to free
bool bytes_from_text(const char *text, u64 most, struct blob *blob, struct error *error); // NULL is an error
bool set_bytes(json_t *object, const char *key, const void *bytes, size_t size, struct error *error);

bool looks_like_json(const struct blob *blob);
json_t *parse_json(const struct blob *blob, struct error *error);
json_t *read_json(const char *path, struct error *error);
bool write_json(const char *path, const json_t *value, struct error *error);
void print_json(FILE *out, const json_t *value);

// Every stored format opens with its name and version.
json_t *json_document(const char *format, int version);
bool check_document(const json_t *document, const char *format, int newest_version, struct error *error);
