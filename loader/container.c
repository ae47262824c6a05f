// Offload bundles as Clang's "Clang Offload Bundler" page lays them out. A bundle is a magic text, a count, and for
// each entry its offset, size and name. A compressed bundle is a header and one zlib or zstd stream of the above.
#include "loader/container.h"

#include "loader/elf_file.h"
#include "support/arena.h"
#include "support/vec.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_MAGIC "CCOB"
#define MAX_UNPACKED_BYTES (8ULL << 30)
enum { MAX_TABLE_BYTES = 16384 }; // room for over 200 targets

enum packing { ZLIB, ZSTD, PLAIN }; // the first two as the header numbers them

struct bundle {
  enum packing packing;
  const u8 *bytes;
  u64 size, unpacked_size;
};

struct location {
  struct bundle bundle;
  u64 offset;
};

struct container {
  VEC(struct container_entry) entries;
  VEC(struct location) locations; // one for each entry
  u32 bundle_count;
  u8 *unpacked;
  struct arena arena;
};

struct cursor {
  const u8 *bytes;
  u64 size, at;
  bool overran;
};

static const u8 *take(struct cursor *cursor, u64 size) {
  cursor->overran |= !range_fits(cursor->at, size, cursor->size);
  if (cursor->overran) return NULL;
  cursor->at += size;
  return cursor->bytes + cursor->at - size;
}

static u64 take_number(struct cursor *cursor, u32 size) {
  u64 number = 0;
  const u8 *bytes = take(cursor, size);
  if (bytes) memcpy(&number, bytes, size);
  return number;
}

// Both stop when `size` bytes are out, and return how many were.
static u64 unpack_zstd(const struct bundle *bundle, u8 *into, u64 size) {
  ZSTD_DCtx *context = ZSTD_createDCtx();
  if (!context) out_of_memory();
  ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, 31);
  ZSTD_inBuffer in = {bundle->bytes, bundle->size, 0};
  ZSTD_outBuffer out = {into, size, 0};
  for (u64 before = UINT64_MAX; out.pos < size && in.pos + out.pos != before;) {
    before = in.pos + out.pos;
    if (ZSTD_isError(ZSTD_decompressStream(context, &out, &in))) break;
  }
  ZSTD_freeDCtx(context);
  return out.pos;
}

static u64 unpack_zlib(const struct bundle *bundle, u8 *into, u64 size) {
  uLongf unpacked = size;
  int status = uncompress(into, &unpacked, bundle->bytes, bundle->size);
  return status == Z_OK || status == Z_BUF_ERROR ? unpacked : 0;
}

// The first `size` bytes of a bundle.
static const u8 *unpack(struct container *container, const struct bundle *bundle, u64 size, struct error *error) {
  if (bundle->packing == PLAIN) return bundle->bytes;
  free(container->unpacked);
  container->unpacked = malloc(size + 1);
  if (!container->unpacked) return fail(error, "no memory to unpack %" PRIu64 " bytes", size), NULL;
  if ((bundle->packing == ZSTD ? unpack_zstd : unpack_zlib)(bundle, container->unpacked, size) != size)
    return fail(error, "the compressed bundle is damaged"), NULL;
  return container->unpacked;
}

static void add_entry(struct container *container, const char *target, u64 size, struct location location) {
  const char *features = strchrnul(target, ':');
  target = arena_text(&container->arena, target, (size_t)(features - target));
  for (size_t i = container->entries.count; i-- && container->entries.items[i].bundle == container->bundle_count;)
    if (!strcmp(container->entries.items[i].target, target) && !strcmp(container->entries.items[i].features, features))
      return;
  VEC_PUSH(&container->entries, (struct container_entry){target, features, container->bundle_count, size});
  VEC_PUSH(&container->locations, location);
}

// A name is like "hipv4-amdgcn-amd-amdhsa--gfx942:xnack+". The host's entry and SPIR-V have no target.
static const char *target_in_name(struct container *container, const u8 *name, u64 length) {
  const char *text = arena_text(&container->arena, (const char *)name, length);
  const char *triple = strstr(text, "-amdgcn-"), *target = triple ? strstr(triple, "-gfx") : NULL;
  if (!target) return NULL;
  target++;
  return arena_text(&container->arena, target, strspn(target, "abcdefghijklmnopqrstuvwxyz0123456789-:+"));
}

// Raises `end` to as far as the table and the entries reach.
static bool list_entries(struct container *container, const struct bundle *bundle, u64 *end, struct error *error) {
  struct cursor table = {.size = MIN(bundle->unpacked_size, MAX_TABLE_BYTES)};
  table.bytes = unpack(container, bundle, table.size, error);
  if (!table.bytes) return false;
  if (!has_magic(table.bytes, table.size, BUNDLE_MAGIC)) return fail(error, "the compressed data is not a bundle");
  take(&table, strlen(BUNDLE_MAGIC));
  for (u64 left = take_number(&table, 8); left && !table.overran; left--) {
    u64 offset = take_number(&table, 8), size = take_number(&table, 8), length = take_number(&table, 8);
    const u8 *name = take(&table, length);
    if (!name) break;
    if (!range_fits(offset, size, bundle->unpacked_size))
      return fail(error, "the bundle is truncated: an entry lies past its end");
    *end = MAX(*end, offset + size);
    const char *target = size ? target_in_name(container, name, length) : NULL;
    if (target) add_entry(container, target, size, (struct location){*bundle, offset});
  }
  if (table.overran) return fail(error, "the bundle's table is truncated, or longer than %d bytes", MAX_TABLE_BYTES);
  *end = MAX(*end, table.at);
  container->bundle_count++;
  return true;
}

static bool read_compressed_header(struct cursor *file, struct bundle *bundle, struct error *error) {
  u64 start = file->at;
  take(file, strlen(COMPRESSED_MAGIC));
  u64 version = take_number(file, 2), method = take_number(file, 2);
  if (!file->overran && version != 2 && version != 3)
    return fail(error, "compressed bundles of version %" PRIu64 " are not supported, only 2 and 3", version);
  if (method > ZSTD) return fail(error, "the bundle is compressed by the unknown method %" PRIu64, method);
  u32 size_bytes = version == 2 ? 4 : 8;
  u64 total = take_number(file, size_bytes);
  bundle->packing = (enum packing)method;
  bundle->unpacked_size = take_number(file, size_bytes);
  take(file, 8); // a hash
  bundle->size = total - (file->at - start);
  bundle->bytes = take(file, bundle->size);
  if (!bundle->bytes) return fail(error, "the compressed bundle is truncated");
  if (bundle->unpacked_size > MAX_UNPACKED_BYTES)
    return fail(error, "the bundle unpacks to more than the limit of %llu GiB", MAX_UNPACKED_BYTES >> 30);
  return true;
}

static bool is_bundle(const void *bytes, size_t size) {
  return has_magic(bytes, size, BUNDLE_MAGIC) || has_magic(bytes, size, COMPRESSED_MAGIC);
}

static bool list_bundle(struct container *container, struct cursor *file, struct error *error) {
  u64 left = file->size - file->at, end = 0;
  struct bundle bundle = {PLAIN, file->bytes + file->at, left, left};
  if (has_magic(bundle.bytes, left, COMPRESSED_MAGIC) && !read_compressed_header(file, &bundle, error)) return false;
  if (!list_entries(container, &bundle, &end, error)) return false;
  if (bundle.packing == PLAIN) take(file, end);
  return true;
}

// The linker pads between bundles with zeros.
static bool list_bundles(struct container *container, const u8 *bytes, u64 size, struct error *error) {
  for (struct cursor file = {.bytes = bytes, .size = size}; file.at < size;) {
    if (!is_bundle(bytes + file.at, size - file.at)) file.at++;
    else if (!list_bundle(container, &file, error)) return false;
  }
  return true;
}

static bool list_host_file(struct container *container, const struct elf_file *file, struct error *error) {
  bool has_unlinked_code = false;
  for (struct elf_section section = {0}; elf_next_section(file, &section);) {
    if (strcmp(section.name, ".hip_fatbin") == 0 && section.header.sh_type != SHT_NOBITS)
      return list_bundles(container, file->bytes + section.header.sh_offset, section.header.sh_size, error);
    has_unlinked_code |=
        has_magic(section.name, SIZE_MAX, BUNDLE_MAGIC) || strcmp(section.name, ".llvm.offloading") == 0;
  }
  if (has_unlinked_code)
    return fail(error, "its device code is LLVM IR, as -fgpu-rdc leaves it; link it with "
                       "`clang++ --hip-link -fgpu-rdc --offload-arch=GFX FILE -o program`");
  return fail(error, "not an AMDGPU code object: it is an ELF file for another machine, with no HIP device code");
}

static bool list_elf(struct container *container, const u8 *bytes, u64 size, struct error *error) {
  struct elf_file file;
  if (!elf_file_open(&file, bytes, size, error)) return false;
  bool good = true;
  if (file.header.e_machine != EM_AMDGPU) good = list_host_file(container, &file, error);
  else
    add_entry(container, elf_amdgpu_processor(&file, &container->arena), size,
              (struct location){.bundle = {PLAIN, bytes, size, size}});
  elf_file_close(&file);
  return good;
}

static struct container *keep_if_listed(struct container *container, bool listed, struct error *error) {
  free(container->unpacked);
  container->unpacked = NULL;
  if (listed && container->entries.count) return container;
  if (listed) fail(error, "it holds no AMDGPU machine code; compile it with --offload-arch=GFX");
  container_close(container);
  return NULL;
}

struct container *container_open(const void *bytes, size_t size, struct error *error) {
  struct container *container = NEW(struct container);
  bool listed = (is_bundle(bytes, size) ? list_bundles : list_elf)(container, bytes, size, error);
  return keep_if_listed(container, listed, error);
}

static u64 size_of_elf(const u8 *bytes) {
  Elf64_Ehdr header;
  memcpy(&header, bytes, sizeof header);
  u64 size = MAX(sizeof header, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
  for (u32 i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section;
    memcpy(&section, bytes + header.e_shoff + i * sizeof section, sizeof section);
    if (section.sh_type != SHT_NOBITS) size = MAX(size, section.sh_offset + section.sh_size);
  }
  return size;
}

struct container *container_open_unsized(const void *bytes, struct error *error) {
  struct cursor file = {.bytes = bytes, .size = PTRDIFF_MAX};
  if (is_elf(bytes, file.size)) return container_open(bytes, size_of_elf(bytes), error);
  if (!is_bundle(bytes, file.size)) return fail_as_not_elf(bytes, strnlen(bytes, 4), error), NULL;
  struct container *container = NEW(struct container);
  return keep_if_listed(container, list_bundle(container, &file, error), error);
}

void container_close(struct container *container) {
  if (!container) return;
  VEC_FREE(&container->entries);
  VEC_FREE(&container->locations);
  arena_free(&container->arena);
  free(container->unpacked);
  free(container);
}

const struct container_entry *container_entries(const struct container *container, size_t *count) {
  *count = container->entries.count;
  return container->entries.items;
}

const void *container_extract(struct container *container, const struct container_entry *entry, struct error *error) {
  const struct location *location = &container->locations.items[entry - container->entries.items];
  const u8 *bytes = unpack(container, &location->bundle, location->offset + entry->size, error);
  return bytes ? bytes + location->offset : NULL;
}
