// The memory image of a code object: its segments, its code and its dynamic relocations.
#include "loader/reading.h"

#include <inttypes.h>
#include <string.h>

#define MAX_IMAGE_BYTES (16ULL << 30)
enum { MAX_SEGMENTS = 64 };

struct segment {
  u64 address, file_offset, file_size;
};

// Writes the low `bytes` bytes of (value [+ base]) >> shift.
struct relocation {
  u64 address, value;
  u8 bytes, shift;
  bool adds_base;
};

struct image {
  struct segment segments[MAX_SEGMENTS];
  struct relocation *relocations;
  size_t segment_count, relocation_count;
};

const u8 *image_bytes(const struct code_object *object, u64 address, u64 size) {
  for (size_t i = 0; i < object->image->segment_count; i++) {
    const struct segment *segment = &object->image->segments[i];
    if (address >= segment->address && range_fits(address - segment->address, size, segment->file_size))
      return object->bytes + segment->file_offset + (address - segment->address);
  }
  return NULL;
}

static bool read_segments(struct reading *reading) {
  struct code_object *object = reading->object;
  struct image *image = object->image;
  object->writable_address = UINT64_MAX;
  for (int i = 0; i < reading->file.header.e_phnum; i++) {
    GElf_Phdr header;
    if (!gelf_getphdr(reading->file.elf, i, &header)) return fail(reading->error, "bad program header %d", i);
    if (header.p_type != PT_LOAD) continue;
    if (image->segment_count == MAX_SEGMENTS) return fail(reading->error, "more than %d segments", MAX_SEGMENTS);
    if (!range_fits(header.p_offset, header.p_filesz, object->size))
      return fail(reading->error, "the file is truncated: segment %d lies past its end", i);
    if (header.p_filesz > header.p_memsz || header.p_vaddr < object->image_size)
      return fail(reading->error, "segment %d overlaps another", i);
    if (!range_fits(header.p_vaddr, header.p_memsz, MAX_IMAGE_BYTES))
      return fail(reading->error, "segment %d ends past the limit of %llu GiB", i, MAX_IMAGE_BYTES >> 30);
    image->segments[image->segment_count++] = (struct segment){header.p_vaddr, header.p_offset, header.p_filesz};
    object->image_size = header.p_vaddr + header.p_memsz;
    if (header.p_flags & PF_W) object->writable_address = MIN(object->writable_address, header.p_vaddr);
  }
  object->writable_address = MIN(object->writable_address, object->image_size);
  return object->image_size ? true : fail(reading->error, "the code object has nothing to load");
}

// A kernel may name a section of its own, which the linker puts beside .text, so this spans all code.
static bool find_text(struct reading *reading) {
  struct code_object *object = reading->object;
  u64 start = UINT64_MAX, end = 0;
  for (struct elf_section section = {0}; elf_next_section(&reading->file, &section);) {
    if (!(section.header.sh_flags & SHF_EXECINSTR) || !section.header.sh_size) continue;
    if (!range_fits(section.header.sh_addr, section.header.sh_size, object->image_size))
      return fail(reading->error, "a code section lies outside the segments");
    start = MIN(start, section.header.sh_addr);
    end = MAX(end, section.header.sh_addr + section.header.sh_size);
  }
  object->text = object->bytes;
  if (!end) return true; // only variables
  object->text_address = start;
  object->text_size = end - start;
  object->text = image_bytes(object, start, end - start);
  return object->text && start % 4 == 0 ? true : fail(reading->error, "the code is not in one aligned segment");
}

static bool resolve_symbol(struct reading *reading, size_t table, size_t index, struct relocation *relocation) {
  Elf_Scn *section = elf_getscn(reading->file.elf, table);
  GElf_Shdr header;
  GElf_Sym symbol;
  if (index > INT32_MAX || !gelf_getshdr(section, &header) ||
      !gelf_getsym(elf_getdata(section, NULL), (int)index, &symbol))
    return fail(reading->error, "a relocation names symbol %zu, which does not exist", index);
  if (index && symbol.st_shndx == SHN_UNDEF && GELF_ST_BIND(symbol.st_info) != STB_WEAK) {
    const char *name = elf_strptr(reading->file.elf, header.sh_link, symbol.st_name);
    return fail(reading->error, "symbol '%s' is undefined; link in the object that defines it", name ? name : "");
  }
  relocation->value += symbol.st_value;
  relocation->adds_base = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
  return true;
}

static bool read_relocation(struct reading *reading, size_t symbols, const GElf_Rela *entry, struct relocation *into) {
  // AMDGPUUsage, "Relocation Records". The linker has resolved the other kinds.
  enum { NONE = 0, ABS32_LO = 1, ABS32_HI = 2, ABS64 = 3, ABS32 = 6, RELATIVE64 = 13 };
  u64 type = GELF_R_TYPE(entry->r_info);
  *into = (struct relocation){.address = entry->r_offset, .value = (u64)entry->r_addend, .adds_base = true};
  switch (type) {
  case NONE: *into = (struct relocation){0}; return true;
  case ABS32:
  case ABS32_LO: into->bytes = 4; break;
  case ABS32_HI: into->bytes = 4, into->shift = 32; break;
  case ABS64:
  case RELATIVE64: into->bytes = 8; break;
  default: return fail(reading->error, "dynamic relocations of type %" PRIu64 " are not supported", type);
  }
  const struct code_object *object = reading->object;
  if (!range_fits(into->address, into->bytes, object->image_size))
    return fail(reading->error, "a relocation at 0x%" PRIx64 " lies outside the segments", into->address);
  // Instructions are decoded from the file, so one that is patched at load time would run with the wrong value.
  if (into->address + into->bytes > object->text_address && into->address < object->text_address + object->text_size)
    return fail(reading->error, "the code holds an absolute address at 0x%" PRIx64 "; use a PC-relative one",
                into->address);
  return type == RELATIVE64 || resolve_symbol(reading, symbols, GELF_R_SYM(entry->r_info), into);
}

static bool read_relocations(struct reading *reading) {
  struct image *image = reading->object->image;
  for (struct elf_section section = {0}; elf_next_section(&reading->file, &section);) {
    if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC)) continue;
    if (image->relocations) return fail(reading->error, "more than one table of dynamic relocations");
    Elf_Data *data = elf_getdata(section.handle, NULL);
    size_t count = section.header.sh_size / sizeof(GElf_Rela);
    image->relocations = ARENA_ARRAY(&reading->object->arena, struct relocation, count);
    for (; image->relocation_count < count; image->relocation_count++) {
      GElf_Rela entry;
      if (!gelf_getrela(data, (int)image->relocation_count, &entry)) return fail(reading->error, "bad relocations");
      if (!read_relocation(reading, section.header.sh_link, &entry, &image->relocations[image->relocation_count]))
        return false;
    }
  }
  return true;
}

bool read_image(struct reading *reading) {
  reading->object->image = ARENA_NEW(&reading->object->arena, struct image);
  return read_segments(reading) && find_text(reading) && read_relocations(reading);
}

void code_object_load(const struct code_object *object, u8 *image, u64 base) {
  for (size_t i = 0; i < object->image->segment_count; i++) {
    const struct segment *segment = &object->image->segments[i];
    memcpy(image + segment->address, object->bytes + segment->file_offset, segment->file_size);
  }
  for (size_t i = 0; i < object->image->relocation_count; i++) {
    const struct relocation *relocation = &object->image->relocations[i];
    u64 value = (relocation->value + (relocation->adds_base ? base : 0)) >> relocation->shift;
    memcpy(image + relocation->address, &value, relocation->bytes);
  }
}
