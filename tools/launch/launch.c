// One launch with all that it needs.
#include "tools/launch/launch.h"

#include <ctype.h>
#include <string.h>

bool launch_set_code(struct launch *launch, const void *bytes, size_t size, const char *symbol, struct error *error) {
  struct code_object *object = code_object_open(bytes, size, error);
  if (!object) return false;
  for (u32 i = 0; i < object->kernel_count; i++) {
    if (strcmp(object->kernels[i].name, symbol) != 0) continue;
    if (launch->object) code_object_close(launch->object);
    launch->object = object;
    launch->kernel = &object->kernels[i];
    return true;
  }
  code_object_close(object);
  return fail(error, "the code object has no kernel '%s'", symbol);
}

u32 launch_add_buffer(struct launch *launch, struct buffer buffer) {
  VEC_PUSH(&launch->buffers, buffer);
  return (u32)launch->buffers.count - 1;
}

void launch_free(struct launch *launch) {
  VEC_EACH (buffer, &launch->buffers) {
    free(buffer->name);
    blob_free(&buffer->fill.blob);
    VEC_FREE(&buffer->pointers);
  }
  VEC_EACH (expectation, &launch->expectations) blob_free(&expectation->fill.blob);
  VEC_FREE(&launch->buffers);
  VEC_FREE(&launch->expectations);
  VEC_FREE(&launch->pointers);
  blob_free(&launch->arguments);
  if (launch->object) code_object_close(launch->object);
  *launch = (struct launch){0};
}

struct extent {
  u64 address, bytes;
  u32 buffer;
};

static int by_address(const void *a, const void *b) {
  u64 first = ((const struct extent *)a)->address, second = ((const struct extent *)b)->address;
  return (first > second) - (first < second);
}

static void find_pointers_in(struct blob *blob, const struct extent *extents, size_t count, pointer_list *pointers) {
  for (u64 at = 0, word; at + sizeof word <= blob->size; at += sizeof word) {
    memcpy(&word, blob->bytes + at, sizeof word);
    if (word < extents[0].address) continue;
    size_t low = 0, high = count;
    while (high - low > 1) {
      size_t middle = (low + high) / 2;
      if (extents[middle].address <= word) low = middle;
      else high = middle;
    }
    u64 offset = word - extents[low].address;
    if (offset > extents[low].bytes) continue;
    VEC_PUSH(pointers, (struct pointer){at, extents[low].buffer, (i64)offset});
    memset(blob->bytes + at, 0, sizeof word);
  }
}

void launch_find_pointers(struct launch *launch, const u64 *addresses) {
  size_t count = launch->buffers.count;
  if (!count) return;
  struct extent *extents = allocate(count * sizeof *extents);
  for (u32 i = 0; i < count; i++)
    extents[i] = (struct extent){addresses[i], shape_bytes(&launch->buffers.items[i].shape), i};
  qsort(extents, count, sizeof *extents, by_address);
  find_pointers_in(&launch->arguments, extents, count, &launch->pointers);
  VEC_EACH (buffer, &launch->buffers) find_pointers_in(&buffer->fill.blob, extents, count, &buffer->pointers);
  free(extents);
}

void pointers_store(const pointer_list *pointers, const u64 *addresses, u8 *bytes) {
  VEC_EACH (pointer, pointers) {
    u64 address = addresses[pointer->buffer] + (u64)pointer->offset;
    memcpy(bytes + pointer->at, &address, sizeof address);
  }
}

static bool select_argument(const struct launch *launch, u64 index, struct buffer_view *view, struct error *error) {
  const struct kernel *kernel = launch->kernel;
  if (index >= kernel->explicit_count)
    return fail(error, "the kernel has %s, counted from 0", counted(kernel->explicit_count, "argument").text);
  VEC_EACH (pointer, &launch->pointers) {
    if (pointer->at != kernel->arguments[index].offset) continue;
    *view = (struct buffer_view){pointer->buffer, (u64)pointer->offset};
    if (view->offset > shape_bytes(&launch->buffers.items[view->buffer].shape)) view->offset = 0;
    return true;
  }
  return fail(error, "argument %u is not a buffer", (u32)index);
}

bool launch_select(const struct launch *launch, const char *selector, struct buffer_view *view, struct error *error) {
  u64 index;
  if (isdigit((u8)*selector))
    return parse_count(selector, 0, UINT32_MAX, &index, error) && select_argument(launch, index, view, error);
  for (u32 i = 0; *selector && i < launch->kernel->explicit_count; i++)
    if (!strcmp(launch->kernel->arguments[i].name, selector)) return select_argument(launch, i, view, error);
  for (u32 i = 0; i < launch->buffers.count; i++) {
    *view = (struct buffer_view){.buffer = i};
    if (!strcmp(launch->buffers.items[i].name, selector)) return true;
  }
  return fail(error, "'%s' is neither an argument's number nor the name of an argument or a buffer", selector);
}

struct shape view_shape(const struct launch *launch, struct buffer_view view) {
  struct shape shape = launch->buffers.items[view.buffer].shape;
  if (!view.offset) return shape;
  u64 bytes = shape_bytes(&shape) - view.offset;
  return bytes % shape.type->size ? shape_of_bytes(bytes) : (struct shape){shape.type, 1, {bytes / shape.type->size}};
}

u64 explicit_argument_bytes(const struct kernel *kernel) {
  u64 bytes = kernel->has_unlisted_arguments ? kernel->kernarg_size : 0;
  for (u32 i = 0; i < kernel->explicit_count; i++)
    bytes = MAX(bytes, (u64)kernel->arguments[i].offset + kernel->arguments[i].size);
  return bytes;
}
