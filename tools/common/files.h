// Reading the files that users name, and writing files whole or not at all. Errors name the path.
#pragma once

#include "support/error.h"

#include <stdio.h>

// Bytes that are owned: from the heap, or a read-only mapping of a file. A zeroed one is empty.
struct blob {
  u8 *bytes;
  size_t size;
  size_t skipped; // what is owned starts this far before `bytes`
  size_t mapped;  // the size of the mapping, or 0 for the heap
};
bool blob_allocate(struct blob *blob, u64 size, struct error *error); // zeroed
bool blob_copy(struct blob *blob, const void *bytes, u64 size, struct error *error);
bool blob_from_hex(const char *hex, struct blob *blob, struct error *error);
void blob_narrow(struct blob *blob, size_t first, size_t size); // to a part of itself, without a copy
void blob_free(struct blob *blob);

bool read_file(const char *path, struct blob *blob, struct error *error); // pipes too; "-" is standard input

// UTF-8, or UTF-16 with its byte-order mark, as UTF-8 with none. A NUL follows the text.
bool decode_text(const struct blob *bytes, struct blob *text, struct error *error);
char *read_text(const char *path, struct error *error);

// "-" is standard output. Devices and pipes are written in place, and anything else through a rename.
struct output {
  FILE *stream;
  const char *path;
  char *destination, *temporary;
};
bool output_open(struct output *output, const char *path, struct error *error);
bool output_close(struct output *output, struct error *error);
bool write_file(const char *path, const void *bytes, size_t size, struct error *error);
bool flush_standard_output(struct error *error);
void discard_unfinished_output(void); // for a process that must exit in the middle of a write

bool make_folders(const char *path, struct error *error); // it and its parents, where they are missing

// To be asked before a long run, whose result would otherwise be lost.
bool check_writable(const char *path, struct error *error);

char *folder_of(const char *path); // for the caller to free
bool is_standard_output(const char *path);
bool is_regular_file(const char *path);
bool is_same_file(const char *path, const char *other);
bool is_same_folder(const char *path, const char *other);
