// Opens a code object: checks its header, reads its symbols, and joins each kernel's descriptor to its metadata.
#include "loader/demangle.h"
#include "loader/reading.h"
#include "support/hash.h"

#include <string.h>

enum {
  ELFOSABI_AMDGPU_HSA = 64,
  FIRST_VERSION = 4,
  LAST_VERSION = 6,
  MAX_KERNARG_BYTES = 1 << 20,
  MAX_BLOCK = 1024,
  USES_DISPATCH_PACKET = 1 << 1, // in kernel_code_properties, like the next
  USES_DYNAMIC_STACK = 1 << 11,
  // Names may share their tails, but a file whose names add up to many times its size is made to waste time.
  MAX_NAME_BYTES_PER_FILE_BYTE = 16,
};
#define DESCRIPTOR_SUFFIX ".kd"

_Static_assert(sizeof(struct kernel_descriptor) == 64, "the hardware's layout");

static bool read_header(struct reading *reading) {
  const GElf_Ehdr *header = &reading->file.header;
  struct code_object *object = reading->object;
  struct error *error = reading->error;
  if (header->e_machine != EM_AMDGPU)
    return fail(error, "not an AMDGPU code object: it is an ELF file for another machine (%u)", header->e_machine);
  if (header->e_ident[EI_OSABI] != ELFOSABI_AMDGPU_HSA)
    return fail(error, "not an HSA code object; compile it with --target=amdgcn-amd-amdhsa");
  if (header->e_type == ET_REL)
    return fail(error, "this object is not linked; link it with `ld.lld -shared FILE -o kernel.hsaco`");
  if (header->e_type != ET_DYN) return fail(error, "not a shared object; link it with `ld.lld -shared`");
  object->version = header->e_ident[EI_ABIVERSION] + 2;
  if (object->version < FIRST_VERSION || object->version > LAST_VERSION)
    return fail(error, "code object version %u is not supported; compile with -mcode-object-version=%d to %d",
                object->version, FIRST_VERSION, LAST_VERSION);
  if (!header->e_shoff) return fail(error, "its section headers have been stripped");
  object->needs_xnack = bit_field(header->e_flags, 8, 2) == 3; // EF_AMDGPU_FEATURE_XNACK_ON_V4
  object->target = elf_amdgpu_processor(&reading->file, &object->arena);
  return true;
}

static int by_address(const void *left, const void *right) {
  const struct symbol *a = left, *b = right;
  if (a->address != b->address) return a->address < b->address ? -1 : 1;
  if (a->size != b->size) return a->size < b->size ? -1 : 1;
  return strcmp(a->name, b->name);
}

// Where a name is, or would go: names whose hashes collide take the next free keys.
static u64 key_of_name(const struct code_object *object, const char *name) {
  u64 key = fnv1a(name, strlen(name));
  for (const struct symbol *taken; (taken = map_get(&object->symbols_by_name, key)) && strcmp(taken->name, name) != 0;)
    key++;
  return key;
}

const struct symbol *code_object_symbol_named(const struct code_object *object, const char *name) {
  return map_get(&object->symbols_by_name, key_of_name(object, name));
}

u32 code_object_symbols_up_to(const struct code_object *object, u64 address) {
  u32 low = 0, high = object->symbol_count;
  while (low < high) {
    u32 middle = low + (high - low) / 2;
    if (object->symbols[middle].address <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

const struct symbol *code_object_symbol_at(const struct code_object *object, u64 address) {
  u32 count = code_object_symbols_up_to(object, address);
  if (!count) return NULL;
  // Hand-written functions often have no .size; such a one runs up to the next symbol.
  const struct symbol *symbol = &object->symbols[count - 1];
  bool unsized_code = symbol->is_function && !symbol->size && address - object->text_address < object->text_size;
  return unsized_code || address - symbol->address < symbol->size ? symbol : NULL;
}

static void index_symbols(struct code_object *object) {
  qsort(object->symbols, object->symbol_count, sizeof *object->symbols, by_address);
  for (u32 i = 0; i < object->symbol_count; i++) {
    u64 key = key_of_name(object, object->symbols[i].name);
    const struct symbol *namesake = map_get(&object->symbols_by_name, key);
    if (!namesake || namesake->is_local) map_put(&object->symbols_by_name, key, &object->symbols[i]);
  }
}

static bool read_symbols(struct reading *reading) {
  struct code_object *object = reading->object;
  struct elf_section table = {0}; // the full one, unless it has been stripped
  for (struct elf_section section = {0}; elf_next_section(&reading->file, &section);)
    if (section.header.sh_type == SHT_SYMTAB || (section.header.sh_type == SHT_DYNSYM && !table.handle))
      table = section;
  Elf_Data *data = elf_getdata(table.handle, NULL);
  size_t count = table.header.sh_size / sizeof(GElf_Sym), name_bytes = 0;
  object->symbols = ARENA_ARRAY(&object->arena, struct symbol, count);
  for (size_t i = 0; i < count; i++) {
    GElf_Sym entry;
    if (!gelf_getsym(data, (int)i, &entry)) return fail(reading->error, "bad symbol table");
    int type = GELF_ST_TYPE(entry.st_info);
    if ((type != STT_FUNC && type != STT_OBJECT) || entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE)
      continue;
    const char *name = elf_strptr(reading->file.elf, table.header.sh_link, entry.st_name);
    if (!name) return fail(reading->error, "the name of symbol %zu lies outside its table", i);
    if (!range_fits(entry.st_value, entry.st_size, object->image_size))
      return fail(reading->error, "symbol '%.200s' lies outside the segments", name);
    size_t length = strlen(name);
    name_bytes += length;
    if (name_bytes / MAX_NAME_BYTES_PER_FILE_BYTE > object->size) return fail(reading->error, "its symbols overlap");
    object->symbols[object->symbol_count++] =
        (struct symbol){arena_text(&object->arena, name, length), entry.st_value, entry.st_size, type == STT_FUNC,
                        GELF_ST_BIND(entry.st_info) == STB_LOCAL};
  }
  index_symbols(object);
  return true;
}

static size_t length_without_suffix(const char *name) {
  size_t length = strlen(name), suffix = strlen(DESCRIPTOR_SUFFIX);
  return length > suffix && strcmp(name + length - suffix, DESCRIPTOR_SUFFIX) == 0 ? length - suffix : length;
}

static bool read_descriptor(struct reading *reading, struct kernel *kernel, const struct symbol *symbol) {
  struct code_object *object = reading->object;
  const u8 *bytes = symbol ? image_bytes(object, symbol->address, sizeof kernel->descriptor) : NULL;
  if (!bytes) return fail(reading->error, "the kernel descriptor '%.200s' is missing", kernel->name);
  memcpy(&kernel->descriptor, bytes, sizeof kernel->descriptor);
  kernel->object = object;
  kernel->name = arena_text(&object->arena, symbol->name, length_without_suffix(symbol->name));
  kernel->plain_name = demangle(&object->arena, kernel->name);
  kernel->descriptor_address = symbol->address;
  kernel->entry = symbol->address + (u64)kernel->descriptor.kernel_code_entry_byte_offset;
  kernel->dynamic_stack |= object->version >= 5 && kernel->descriptor.kernel_code_properties & USES_DYNAMIC_STACK;
  if (!kernel->argument_count) kernel->kernarg_size = MAX(kernel->kernarg_size, kernel->descriptor.kernarg_size);
  kernel->has_unlisted_arguments = !kernel->argument_count && kernel->kernarg_size;
  if (!kernel->max_block) kernel->max_block = MAX_BLOCK;
  if (kernel->entry % 4 || kernel->entry - object->text_address >= object->text_size)
    return fail(reading->error, "the entry of kernel '%.200s' is not an instruction's address", kernel->name);
  if (MAX(kernel->kernarg_size, kernel->descriptor.kernarg_size) > MAX_KERNARG_BYTES)
    return fail(reading->error, "the arguments of kernel '%.200s' pass the limit of %d bytes", kernel->name,
                MAX_KERNARG_BYTES);
  return true;
}

static const u8 *section_named(const struct elf_file *file, const char *name, size_t *size) {
  *size = 0;
  for (struct elf_section section = {0}; elf_next_section(file, &section);) {
    if (section.header.sh_type != SHT_PROGBITS || strcmp(section.name, name) != 0) continue;
    *size = section.header.sh_size;
    return file->bytes + section.header.sh_offset;
  }
  return file->bytes;
}

// Each compiler that had a part in the file signs .comment. ROCm's device libraries come with AMD's own clang, or were
// built by another clang than the kernel.
static bool is_from_one_plain_clang(const struct elf_file *file) {
  size_t size;
  const u8 *at = section_named(file, ".comment", &size), *end = at + size;
  if (memmem(at, size, "AMD", 3) || memmem(at, size, "roc-", 4)) return false;
  u32 compilers = 0;
  for (; (at = memmem(at, (size_t)(end - at), "clang version", 13)); at++) compilers++;
  return compilers == 1;
}

// Triton signs only its line tables.
static void find_producer(struct reading *reading) {
  static const char signature[] = "clang version ";
  struct code_object *object = reading->object;
  size_t size;
  const u8 *comment = section_named(&reading->file, ".comment", &size);
  const u8 *clang = memmem(comment, size, signature, strlen(signature));
  if (clang) {
    const u8 *digits = clang + strlen(signature);
    object->clang_version = (u32)strtoul(
        arena_text(&object->arena, (const char *)digits, MIN(4, (size_t)(comment + size - digits))), NULL, 10);
  }
  // Most files lack the word, and are spared the opening of their DWARF.
  const u8 *names = section_named(&reading->file, ".debug_str", &size);
  bool is_triton = memmem(names, size, "triton", sizeof "triton") && has_dwarf_producer(object, "triton");

  object->language = is_triton ? LANGUAGE_TRITON : clang ? LANGUAGE_C : LANGUAGE_ASSEMBLY;
}

// Nothing in a file names libclc. But from version 5 on, only its work-item functions need the dispatch packet.
static bool could_use_libclc(const struct kernel *kernel) {
  return kernel->object->version >= 5 && kernel->descriptor.kernel_code_properties & USES_DISPATCH_PACKET &&
         kernel->argument_count > kernel->explicit_count &&
         !strcmp(kernel->arguments[kernel->explicit_count].kind, "hidden_block_count_x");
}

// The kernels of the metadata, in its order, then any descriptors that it does not mention.
static bool read_kernels(struct reading *reading) {
  struct code_object *object = reading->object;
  bool *described = ARENA_ARRAY(&object->arena, bool, object->symbol_count);
  find_producer(reading);
  bool is_plain = is_from_one_plain_clang(&reading->file);
  VEC_EACH (kernel, &reading->kernels) {
    const struct symbol *symbol = code_object_symbol_named(object, kernel->name);
    if (!read_descriptor(reading, kernel, symbol)) return false;
    kernel->has_mesa_arguments &= is_plain && could_use_libclc(kernel);
    described[symbol - object->symbols] = true;
  }
  for (u32 i = 0; i < object->symbol_count; i++) {
    const struct symbol *symbol = &object->symbols[i];
    if (described[i] || symbol->is_function || !symbol->name[length_without_suffix(symbol->name)]) continue;
    struct kernel kernel = {.name = symbol->name};
    if (!read_descriptor(reading, &kernel, symbol)) return false;
    VEC_PUSH(&reading->kernels, kernel);
  }
  object->kernel_count = (u32)reading->kernels.count;
  object->kernels = arena_copy(&object->arena, reading->kernels.items, sizeof(struct kernel) * object->kernel_count);
  object->printf_count = (u32)reading->printf_formats.count;
  object->printf_formats =
      arena_copy(&object->arena, reading->printf_formats.items, sizeof(const char *) * object->printf_count);
  return true;
}

struct code_object *code_object_open(const void *bytes, size_t size, struct error *error) {
  u8 *copy = malloc(size + 1);
  if (!copy) return fail(error, "no memory for a code object of %zu bytes", size), NULL;
  struct code_object *object = NEW(struct code_object);
  object->bytes = size ? memcpy(copy, bytes, size) : copy;
  object->size = size;
  struct reading reading = {.object = object, .error = error};
  bool good = elf_file_open(&reading.file, copy, size, error) && read_header(&reading) && read_image(&reading) &&
              read_symbols(&reading) && read_metadata(&reading) && read_kernels(&reading);
  elf_file_close(&reading.file);
  VEC_FREE(&reading.kernels);
  VEC_FREE(&reading.printf_formats);
  if (!good) return code_object_close(object), NULL;
  object->hash = fnv1a(copy, size);
  return object;
}

void code_object_close(struct code_object *object) {
  if (!object) return;
  debug_info_close(object->debug_info);
  map_free(&object->symbols_by_name);
  arena_free(&object->arena);
  free((void *)object->bytes);
  free(object);
}
