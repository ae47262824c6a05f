// What the parts of the loader share while they read one code object. Private to loader/.
#pragma once

#include "loader/code_object.h"
#include "loader/elf_file.h"
#include "support/vec.h"

struct reading {
  struct code_object *object;
  struct elf_file file;
  VEC(struct kernel) kernels; // `name` is the descriptor's symbol until the descriptor is read
  VEC(const char *) printf_formats;
  struct error *error;
};

// image.c
bool read_image(struct reading *reading);
// The file's bytes behind a range of addresses, or NULL.
const u8 *image_bytes(const struct code_object *object, u64 address, u64 size);

// metadata.c
bool read_metadata(struct reading *reading);

// debug_info.c
bool has_dwarf_producer(struct code_object *object, const char *name);
void debug_info_close(struct debug_info *info);
