// Opens an ELF file in memory, or says what else the bytes are.
#include "loader/elf_file.h"

#include <string.h>

bool has_magic(const void *bytes, size_t size, const char *magic) {
  return size >= strlen(magic) && strncmp(bytes, magic, strlen(magic)) == 0;
}

bool is_elf(const void *bytes, size_t size) { return has_magic(bytes, size, ELFMAG); }

static bool head_holds(const void *bytes, size_t size, const char *text) {
  return memmem(bytes, MIN(size, 4096), text, strlen(text)) != NULL;
}

bool fail_as_not_elf(const void *bytes, size_t size, struct error *error) {
  if (!size) return fail(error, "not an ELF file: it is empty");
  if (has_magic(bytes, size, "BC\xc0\xde") || has_magic(bytes, size, "\xde\xc0\x17\x0b") ||
      head_holds(bytes, size, "target triple = "))
    return fail(error, "this is LLVM IR, not machine code; compile and link it with "
                       "`clang --target=amdgcn-amd-amdhsa -mcpu=GFX -nogpulib -x ir FILE -o kernel.hsaco`");
  if (head_holds(bytes, size, ".amdgcn_target"))
    return fail(error, "not an ELF file: this is assembly; assemble and link it with "
                       "`clang --target=amdgcn-amd-amdhsa -mcpu=GFX -x assembler FILE -o kernel.hsaco`");
  if (has_magic(bytes, size, "!<arch>\n"))
    return fail(error, "not an ELF file: this is an archive; take an object out of it with `ar x`, or link it");
  if (has_magic(bytes, size, "CONSANTR"))
    return fail(error, "not an ELF file: this is a trace, for `consan-emu replay`");
  if (head_holds(bytes, size, "#include") || head_holds(bytes, size, "__global"))
    return fail(error, "not an ELF file: this is source; compile it first, as with "
                       "`hipcc --genco --offload-arch=GFX FILE -o kernel.hsaco`");
  return fail(error, "not an ELF file");
}

static bool fail_as_truncated(const struct elf_file *file, const char *what, struct error *error) {
  return fail(error, "the file is truncated: its %zu bytes end inside or before %s", file->size, what);
}

static bool check_layout(struct elf_file *file, struct error *error) {
  GElf_Ehdr *header = &file->header;
  if (!file->elf || !gelf_getehdr(file->elf, header)) return fail(error, "bad ELF header: %s", elf_errmsg(-1));
  if (!range_fits(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), file->size))
    return fail_as_truncated(file, "the program headers", error);
  if (!range_fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), file->size))
    return fail_as_truncated(file, "the section headers", error);
  for (struct elf_section section = {0}; elf_next_section(file, &section);)
    if (section.header.sh_type != SHT_NOBITS &&
        !range_fits(section.header.sh_offset, section.header.sh_size, file->size))
      return fail_as_truncated(file, "one of its sections", error);
  return true;
}

bool elf_file_open(struct elf_file *file, const void *bytes, size_t size, struct error *error) {
  *file = (struct elf_file){.bytes = bytes, .size = size};
  if (!is_elf(bytes, size)) return fail_as_not_elf(bytes, size, error);
  if (size < sizeof(Elf64_Ehdr)) return fail_as_truncated(file, "the ELF header", error);
  if (file->bytes[EI_CLASS] != ELFCLASS64 || file->bytes[EI_DATA] != ELFDATA2LSB)
    return fail(error, "not an AMDGPU code object: it is not a 64-bit little-endian ELF file");
  elf_version(EV_CURRENT);
  file->elf = elf_memory((char *)bytes, size);
  if (check_layout(file, error)) return true;
  elf_file_close(file);
  return false;
}

void elf_file_close(struct elf_file *file) {
  elf_end(file->elf);
  file->elf = NULL;
}

bool elf_next_section(const struct elf_file *file, struct elf_section *section) {
  section->handle = elf_nextscn(file->elf, section->handle);
  if (!section->handle || !gelf_getshdr(section->handle, &section->header)) return false;
  size_t names;
  section->name = elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, section->header.sh_name);
  if (!section->name) section->name = "";
  return true;
}

const char *elf_amdgpu_processor(const struct elf_file *file, struct arena *arena) {
  // AMDGPUUsage, "AMDGPU EF_AMDGPU_MACH Values".
  static const char *const processors[256] = {
      // clang-format off
      [0x20] = "gfx600", [0x21] = "gfx601", [0x22] = "gfx700", [0x23] = "gfx701", [0x24] = "gfx702",
      [0x25] = "gfx703", [0x26] = "gfx704", [0x28] = "gfx801", [0x29] = "gfx802", [0x2a] = "gfx803",
      [0x2b] = "gfx810", [0x2c] = "gfx900", [0x2d] = "gfx902", [0x2e] = "gfx904", [0x2f] = "gfx906",
      [0x30] = "gfx908", [0x31] = "gfx909", [0x32] = "gfx90c", [0x33] = "gfx1010", [0x34] = "gfx1011",
      [0x35] = "gfx1012", [0x36] = "gfx1030", [0x37] = "gfx1031", [0x38] = "gfx1032", [0x39] = "gfx1033",
      [0x3a] = "gfx602", [0x3b] = "gfx705", [0x3c] = "gfx805", [0x3d] = "gfx1035", [0x3e] = "gfx1034",
      [0x3f] = "gfx90a", [0x41] = "gfx1100", [0x42] = "gfx1013", [0x43] = "gfx1150", [0x44] = "gfx1103",
      [0x45] = "gfx1036", [0x46] = "gfx1101", [0x47] = "gfx1102", [0x48] = "gfx1200", [0x49] = "gfx1250",
      [0x4a] = "gfx1151", [0x4c] = "gfx942", [0x4e] = "gfx1201", [0x4f] = "gfx950", [0x51] = "gfx9-generic",
      [0x52] = "gfx10-1-generic", [0x53] = "gfx10-3-generic", [0x54] = "gfx11-generic", [0x55] = "gfx1152",
      [0x58] = "gfx1153", [0x59] = "gfx12-generic", [0x5a] = "gfx1251", [0x5f] = "gfx9-4-generic",
      // clang-format on
  };
  u32 machine = file->header.e_flags & 0xff;
  return processors[machine] ? processors[machine] : arena_format(arena, "unknown-0x%02x", machine);
}
