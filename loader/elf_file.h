// An ELF file in memory, through libelf, with every section known to lie inside the file.
#pragma once

#include "support/arena.h"
#include "support/error.h"

#include <gelf.h>

struct elf_file {
  Elf *elf;
  const u8 *bytes;
  size_t size;
  GElf_Ehdr header;
};

struct elf_section {
  Elf_Scn *handle;
  GElf_Shdr header;
  const char *name;
};

// Reads no further than the first byte that differs.
bool has_magic(const void *bytes, size_t size, const char *magic);
bool is_elf(const void *bytes, size_t size);
// For bytes that are not ELF: says what they are, and what to do with them.
bool fail_as_not_elf(const void *bytes, size_t size, struct error *error);

// `bytes` is borrowed, and only read.
bool elf_file_open(struct elf_file *file, const void *bytes, size_t size, struct error *error);
void elf_file_close(struct elf_file *file);

// Steps a zeroed `section` through the file.
bool elf_next_section(const struct elf_file *file, struct elf_section *section);

// "gfx942", "gfx11-generic", ... or "unknown-0x5e" for a processor newer than we are.
const char *elf_amdgpu_processor(const struct elf_file *file, struct arena *arena);

static inline bool range_fits(u64 offset, u64 size, u64 limit) { return offset <= limit && size <= limit - offset; }
