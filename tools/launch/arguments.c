// --arg SPEC: one explicit argument of a launch, as a user types it.
#include "tools/launch/arguments.h"

#include "tools/launch/npy.h"
#include "tools/launch/signature.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct argument_slot {
  struct launch *launch;
  const struct kernel_argument *argument;
  u32 index;
  u8 *bytes;
};

static bool fail_mismatch(const struct argument_slot *slot, const char *given, struct error *error) {
  static const char *const wanted[] = {
      [ARGUMENT_BUFFER] = "a pointer: give a buffer such as 1024xf32, or null",
      [ARGUMENT_LDS] = "a pointer to LDS: give lds=BYTES",
      [ARGUMENT_OTHER] = "an image, sampler, pipe or queue, which we do not model",
  };
  enum argument_class class = argument_class_of(slot->argument);
  if (class != ARGUMENT_VALUE) return fail(error, "that is %s, but the argument is %s", given, wanted[class]);
  return fail(error, "that is %s, but the argument is a value of %s", given,
              counted(slot->argument->size, "byte").text);
}

// A struct that wraps one pointer, and a pointer in hand-written metadata, are values of 8 bytes.
static bool takes_pointer(const struct argument_slot *slot) {
  return slot->argument->size == 8 && argument_class_of(slot->argument) <= ARGUMENT_BUFFER;
}

static bool set_scalar(const struct argument_slot *slot, const struct element_type *type, const char *text,
                       struct error *error) {
  u64 bits;
  if (!element_parse(type, text, &bits, error)) return false;
  enum argument_class class = argument_class_of(slot->argument);
  bool is_address = class == ARGUMENT_BUFFER && !element_is_float(type);
  if (type->size != slot->argument->size || (class != ARGUMENT_VALUE && !is_address))
    return fail_mismatch(slot, short_format("a scalar of %s", counted(type->size, "byte").text).text, error);
  element_store(type, slot->bytes, 0, bits);
  return true;
}

static bool set_struct(const struct argument_slot *slot, const char *hex, struct error *error) {
  struct blob blob;
  if (!blob_from_hex(hex, &blob, error)) return false;
  bool ok = blob.size == slot->argument->size || fail_mismatch(slot, counted(blob.size, "byte").text, error);
  if (ok) memcpy(slot->bytes, blob.bytes, blob.size);
  blob_free(&blob);
  return ok;
}

// The runtime lays local pointers out after the kernel's own LDS, and passes their offsets.
static bool set_lds(const struct argument_slot *slot, const char *text, struct error *error) {
  u64 bytes;
  if (argument_class_of(slot->argument) != ARGUMENT_LDS) return fail_mismatch(slot, "a pointer to LDS", error);
  if (!parse_count(text, 0, MAX_LDS_BYTES, &bytes, error)) return false;
  u64 fixed = slot->launch->kernel->descriptor.group_segment_fixed_size;
  u64 offset = round_up(fixed + slot->launch->dynamic_lds, MAX(slot->argument->pointee_align, 1));
  if (offset + bytes > MAX_LDS_BYTES) return fail(error, "the LDS of all arguments is more than any target has");
  memcpy(slot->bytes, &(u32){(u32)offset}, sizeof(u32));
  slot->launch->dynamic_lds = (u32)(offset + bytes - fixed);
  return true;
}

static bool set_buffer(const struct argument_slot *slot, const char *head, const char *fill, struct error *error) {
  if (!takes_pointer(slot)) return fail_mismatch(slot, "a buffer", error);
  struct buffer buffer = {0};
  if (*head == '@') {
    buffer.fill.kind = FILL_BYTES;
    if (!read_file(head + 1, &buffer.fill.blob, error)) return false;
    bool has_no_type = !is_npy(&buffer.fill.blob) && !is_npy_path(head);
    if (!npy_decode(&buffer.fill.blob, &buffer.shape, error)) {
      blob_free(&buffer.fill.blob);
      return has_no_type && fail(error, "it is not a .npy file; give raw bytes a type, as in 1024xf32=%s", head);
    }
  } else if (!shape_parse(head, &buffer.shape, error) ||
             (fill && !fill_parse(fill, &buffer.shape, &buffer.fill, error))) {
    return false;
  }
  const char *name = slot->argument->name;
  buffer.name = *name ? copy_text(name) : format_text("argument %u", slot->index);
  u32 number = launch_add_buffer(slot->launch, buffer);
  VEC_PUSH(&slot->launch->pointers, (struct pointer){.at = slot->argument->offset, .buffer = number});
  return true;
}

static bool set_from_parts(const struct argument_slot *slot, const char *head, const char *value, struct error *error) {
  const struct element_type *type = element_type_named(head);
  if (*head == '@' || (isdigit((u8)*head) && strpbrk(head, "xX"))) return set_buffer(slot, head, value, error);
  if (!value && !strcasecmp(head, "null")) return takes_pointer(slot) || fail_mismatch(slot, "a pointer", error);
  if (!value && !strcasecmp(head, "rank")) {
    slot->launch->rank_argument = slot->index + 1;
    return set_scalar(slot, element_type_named("i32"), "0", error);
  }
  if (value && type) return set_scalar(slot, type, value, error);
  if (value && !strcasecmp(head, "bytes")) return set_struct(slot, value, error);
  if (value && !strcasecmp(head, "lds")) return set_lds(slot, value, error);
  return fail(error, "an argument is written like i32=7, 1024xf32, 64x64xf16=iota, @a.npy, null, rank, bytes=0a0b or "
                     "lds=256\nthe types are " ELEMENT_TYPE_NAMES);
}

bool launch_set_argument(struct launch *launch, u32 index, const char *spec, struct error *error) {
  const struct kernel_argument *argument = &launch->kernel->arguments[index];
  struct argument_slot slot = {launch, argument, index, launch->arguments.bytes + argument->offset};
  char *head = copy_text(spec), *equals = *spec == '@' ? NULL : strchr(head, '=');
  if (equals) *equals = 0;
  bool ok = set_from_parts(&slot, head, equals ? equals + 1 : NULL, error);
  free(head);
  return ok;
}

static u32 size_of_spec(const char *spec) {
  char *head = format_text("%.*s", (int)strcspn(spec, "="), spec);
  const struct element_type *type = element_type_named(strcasecmp(head, "rank") ? head : "i32");
  u32 size = type ? type->size : !strcasecmp(head, "bytes") ? (u32)(strlen(spec) - strlen(head)) / 2 : sizeof(u64);
  free(head);
  return size;
}

bool launch_list_arguments(struct launch *launch, const char *const *specs, u32 count, struct error *error) {
  struct kernel *kernel = &launch->object->kernels[launch->kernel - launch->object->kernels];
  kernel->arguments = ARENA_ARRAY(&launch->object->arena, struct kernel_argument, count);
  u64 end = 0;
  for (u32 i = 0; i < count; i++) {
    u32 size = size_of_spec(specs[i]), offset = (u32)round_up(end, size ? MIN(size & -size, 8) : 1);
    if ((end = (u64)offset + size) > kernel->kernarg_size)
      return fail(error, "argument %u (--arg %s) ends at byte %" PRIu64 ", and the kernel declares %u", i, specs[i],
                  end, kernel->kernarg_size);
    kernel->arguments[i] = (struct kernel_argument){"", "", "by_value", offset, size, 0, false};
  }
  kernel->argument_count = kernel->explicit_count = count;
  return true;
}

// An integer is usually a length or a stride. This one covers the work-items of a small launch, and its square still
// fits in a guessed buffer.
enum { LARGEST_GUESSED_INTEGER = 1024, LEAST_GUESSED_ELEMENTS = 1 << 21, MOST_GUESSED_ELEMENTS = 1 << 28 };

char *guess_argument(const struct launch *launch, u32 index) {
  const struct kernel_argument *argument = &launch->kernel->arguments[index];
  const struct element_type *type = argument_element_type(launch->kernel, index);
  u64 block = 1, items = 1;
  for (int i = 0; i < 3; i++) {
    block = MIN(block * MAX(launch->block[i], 1), LARGEST_GUESSED_INTEGER);
    items = MIN(items * MAX(launch->grid[i], 1), MOST_GUESSED_ELEMENTS);
  }
  items *= block;
  switch (argument_class_of(argument)) {
  case ARGUMENT_BUFFER:
    items = MAX(MIN(items * 64, MOST_GUESSED_ELEMENTS), LEAST_GUESSED_ELEMENTS);
    return format_text("%" PRIu64 "x%s", items, type ? type->name : "i32");
  case ARGUMENT_LDS: return format_text("lds=%" PRIu64, block * 16);
  case ARGUMENT_VALUE:
    if (!type || type->size != argument->size) type = element_type_named(short_format("i%u", argument->size * 8).text);
    if (!type) break;
    bool is_length = !element_is_float(type) && type->size > 1;
    return format_text("%s=%" PRIu64, type->name, is_length ? MIN(items, LARGEST_GUESSED_INTEGER) : 1);
  case ARGUMENT_OTHER: break;
  }
  return format_text("bytes=%0*d", (int)argument->size * 2, 0);
}
