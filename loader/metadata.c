// The MessagePack notes that describe each kernel and its arguments (AMDGPUUsage, "Code Object V3 Metadata" and
// later). msgpack-c refuses nesting deeper than 32.
#include "loader/reading.h"

#include <msgpack.h>
#include <string.h>

enum { NT_AMDGPU_METADATA = 32, MOST_PADDING = 256 };

static bool text_is(const msgpack_object *value, const char *text) {
  return value->type == MSGPACK_OBJECT_STR && value->via.str.size == strlen(text) &&
         memcmp(value->via.str.ptr, text, value->via.str.size) == 0;
}

static const msgpack_object *member(const msgpack_object *map, const char *key) {
  for (u32 i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++)
    if (text_is(&map->via.map.ptr[i].key, key)) return &map->via.map.ptr[i].val;
  return NULL;
}

static msgpack_object_array list_member(const msgpack_object *map, const char *key) {
  const msgpack_object *value = member(map, key);
  return value && value->type == MSGPACK_OBJECT_ARRAY ? value->via.array : (msgpack_object_array){0};
}

static const char *as_text(struct reading *reading, const msgpack_object *value) {
  if (!value || value->type != MSGPACK_OBJECT_STR) return "";
  return arena_text(&reading->object->arena, value->via.str.ptr, value->via.str.size);
}

static bool as_number(struct reading *reading, const msgpack_object *value, const char *key, u32 *number) {
  if (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER || value->via.u64 > UINT32_MAX)
    return fail(reading->error, "%s is not a 32-bit number", key);
  *number = (u32)value->via.u64;
  return true;
}

// An absent member leaves `number` as it was.
static bool read_number(struct reading *reading, const msgpack_object *map, const char *key, u32 *number) {
  const msgpack_object *value = member(map, key);
  return !value || as_number(reading, value, key, number);
}

static bool read_triple(struct reading *reading, const msgpack_object *map, const char *key, u32 triple[3]) {
  msgpack_object_array list = list_member(map, key);
  if (list.size && list.size != 3) return fail(reading->error, "%s does not hold three numbers", key);
  for (u32 i = 0; i < list.size; i++)
    if (!as_number(reading, &list.ptr[i], key, &triple[i])) return false;
  return true;
}

static bool read_argument(struct reading *reading, const msgpack_object *map, struct kernel *kernel,

                          struct kernel_argument *argument) {
  argument->name = as_text(reading, member(map, ".name"));
  argument->type_name = as_text(reading, member(map, ".type_name"));
  argument->kind = as_text(reading, member(map, ".value_kind"));
  argument->hidden = starts_with(argument->kind, "hidden_");
  if (!*argument->kind || !member(map, ".offset") || !member(map, ".size"))
    return fail(reading->error, "it lacks .value_kind, .offset or .size");
  if (!read_number(reading, map, ".offset", &argument->offset) ||
      !read_number(reading, map, ".size", &argument->size) ||
      !read_number(reading, map, ".pointee_align", &argument->pointee_align))
    return false;
  // Hand-written metadata may list padding past the size that it states, and AMD's runtime takes that.
  if (!range_fits(argument->offset, argument->size, (u64)kernel->kernarg_size + MOST_PADDING))
    return fail(reading->error, "it lies outside the %u bytes of .kernarg_segment_size", kernel->kernarg_size);
  kernel->kernarg_size = (u32)MIN(MAX(kernel->kernarg_size, (u64)argument->offset + argument->size), UINT32_MAX);
  return true;
}

static bool read_arguments(struct reading *reading, msgpack_object_array list, struct kernel *kernel) {
  struct kernel_argument *listed = allocate(sizeof *listed * list.size + 1);
  bool good = true;
  for (u32 i = 0; good && i < list.size; i++)
    good = read_argument(reading, &list.ptr[i], kernel, &listed[i]) || fail_within(reading->error, "argument %u", i);
  kernel->arguments = ARENA_ARRAY(&reading->object->arena, struct kernel_argument, list.size);
  for (u32 i = 0; i < list.size; i++)
    if (!listed[i].hidden) kernel->arguments[kernel->argument_count++] = listed[i];
  kernel->explicit_count = kernel->argument_count;
  for (u32 i = 0; i < list.size; i++)
    if (listed[i].hidden) kernel->arguments[kernel->argument_count++] = listed[i];
  free(listed);
  return good;
}

static bool read_kernel(struct reading *reading, const msgpack_object *map) {
  struct kernel kernel = {.name = as_text(reading, member(map, ".symbol")), .has_metadata = true};
  if (!*kernel.name) return fail(reading->error, "a kernel has no .symbol");
  const msgpack_object *dynamic_stack = member(map, ".uses_dynamic_stack"), *kind = member(map, ".kind");
  kernel.dynamic_stack = dynamic_stack && dynamic_stack->type == MSGPACK_OBJECT_BOOLEAN && dynamic_stack->via.boolean;
  const msgpack_object *language = member(map, ".language");
  kernel.has_mesa_arguments = language && text_is(language, "OpenCL C"); // until more is known
  kernel.is_constructor = kind && text_is(kind, "init");
  kernel.is_destructor = kind && text_is(kind, "fini");
  if (!read_number(reading, map, ".kernarg_segment_size", &kernel.kernarg_size) ||
      !read_number(reading, map, ".max_flat_workgroup_size", &kernel.max_block) ||
      !read_number(reading, map, ".sgpr_count", &kernel.sgpr_count) ||
      !read_number(reading, map, ".vgpr_count", &kernel.vgpr_count) ||
      !read_number(reading, map, ".agpr_count", &kernel.agpr_count) ||
      !read_triple(reading, map, ".reqd_workgroup_size", kernel.required_block) ||
      !read_triple(reading, map, ".cluster_dims", kernel.required_cluster) ||
      !read_arguments(reading, list_member(map, ".args"), &kernel))
    return fail_within(reading->error, "'%.200s'", kernel.name);
  VEC_PUSH(&reading->kernels, kernel);
  return true;
}

static bool read_note(struct reading *reading, const char *bytes, size_t size) {
  msgpack_unpacked note;
  msgpack_unpacked_init(&note);
  size_t offset = 0;
  bool good = msgpack_unpack_next(&note, bytes, size, &offset) == MSGPACK_UNPACK_SUCCESS &&
              note.data.type == MSGPACK_OBJECT_MAP;
  if (!good) fail(reading->error, "it is not a MessagePack map, or is cut short or nested too deeply");
  msgpack_object_array kernels = list_member(&note.data, "amdhsa.kernels");
  for (u32 i = 0; good && i < kernels.size; i++) good = read_kernel(reading, &kernels.ptr[i]);
  msgpack_object_array formats = list_member(&note.data, "amdhsa.printf");
  for (u32 i = 0; good && i < formats.size; i++) VEC_PUSH(&reading->printf_formats, as_text(reading, &formats.ptr[i]));
  msgpack_unpacked_destroy(&note);
  return good;
}

// Each object that went into the link brings a note of its own.
bool read_metadata(struct reading *reading) {
  u64 note_bytes = 0;
  for (struct elf_section section = {0}; elf_next_section(&reading->file, &section);) {
    Elf_Data *data = section.header.sh_type == SHT_NOTE ? elf_getdata(section.handle, NULL) : NULL;
    if (!data) continue;
    note_bytes += data->d_size;
    if (note_bytes > reading->file.size) return fail(reading->error, "its note sections overlap");
    const char *bytes = data->d_buf;
    GElf_Nhdr header;
    for (size_t at = 0, name, body; at < data->d_size;) {
      at = gelf_getnote(data, at, &header, &name, &body);
      if (!at) return fail(reading->error, "bad metadata: a note runs past the end of its section");
      if (header.n_type == NT_AMDGPU_METADATA && header.n_namesz == sizeof "AMDGPU" &&
          memcmp(bytes + name, "AMDGPU", sizeof "AMDGPU") == 0 && !read_note(reading, bytes + body, header.n_descsz))
        return fail_within(reading->error, "bad metadata");
    }
  }
  return true;
}
