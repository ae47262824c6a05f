// The masks of unwritten bits, for buffers, LDS and scratch.
#include "checkers/unwritten.h"

// The index of the first buffer that starts after `address`.
static size_t index_after(const struct unwritten_buffers *buffers, u64 address) {
  size_t low = 0, high = buffers->by_address.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (buffers->by_address.items[middle].allocation->address <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

void unwritten_add(struct unwritten_buffers *buffers, const struct allocation *allocation) {
  size_t at = index_after(buffers, allocation->address), later = buffers->by_address.count - at;
  VEC_PUSH(&buffers->by_address, (struct unwritten_buffer){0});
  struct unwritten_buffer *buffer = &buffers->by_address.items[at];
  memmove(buffer + 1, buffer, later * sizeof *buffer);
  *buffer = (struct unwritten_buffer){allocation, allocate(allocation->bytes)};
}

void unwritten_remove(struct unwritten_buffers *buffers, const struct allocation *allocation) {
  size_t after = index_after(buffers, allocation->address);
  if (!after || buffers->by_address.items[after - 1].allocation != allocation) return;
  struct unwritten_buffer *buffer = &buffers->by_address.items[after - 1];
  free(buffer->written);
  memmove(buffer, buffer + 1, (buffers->by_address.count-- - after) * sizeof *buffer);
}

const struct unwritten_buffer *unwritten_find(const struct unwritten_buffers *buffers, u64 address) {
  size_t after = index_after(buffers, address);
  const struct unwritten_buffer *buffer = after ? &buffers->by_address.items[after - 1] : NULL;
  return buffer && allocation_holds(buffer->allocation, address, 1) ? buffer : NULL;
}

static u8 *scratch_marks(const struct unwritten_view *view, u32 lane, u64 offset) {
  struct unwritten_scratch *scratch = view->scratch;
  size_t row = (size_t)view->lanes * 4;
  if (offset / 4 >= scratch->dwords) {
    u32 dwords = 2 * (u32)(offset / 4 + 1);
    scratch->written = reallocate(scratch->written, dwords * row);
    memset(scratch->written + scratch->dwords * row, 0, (dwords - scratch->dwords) * row);
    scratch->dwords = dwords;
  }
  return scratch->written + offset / 4 * row + lane * 4 + offset % 4;
}

// The marks from `address` on, or NULL; and how many of `*bytes` that answer holds for.
static u8 *marks_at(const struct unwritten_view *view, enum space space, u32 lane, u64 address, u32 *bytes) {
  if (space == SPACE_GLOBAL) {
    const struct unwritten_buffer *buffer = unwritten_find(view->buffers, address);
    if (!buffer) return NULL;
    u64 offset = address - buffer->allocation->address;
    *bytes = (u32)MIN(*bytes, buffer->allocation->bytes - offset);
    return buffer->written + offset;
  }
  if (address >= (space == SPACE_LDS ? view->lds_bytes : view->scratch_bytes)) return NULL;
  *bytes = (u32)MIN(*bytes, space == SPACE_LDS ? view->lds_bytes - address : 4 - address % 4);
  return space == SPACE_LDS ? view->lds + address : scratch_marks(view, lane, address);
}

void unwritten_get(const struct unwritten_view *view, enum space space, u32 lane, u64 address, u32 bytes, void *mask) {
  for (u32 done = 0, step; done < bytes; done += step) {
    step = bytes - done;
    const u8 *written = marks_at(view, space, lane, address + done, &step);
    for (u32 i = 0; i < step; i++) ((u8 *)mask)[done + i] = written ? (u8)~written[i] : 0;
  }
}

void unwritten_set(const struct unwritten_view *view, enum space space, u32 lane, u64 address, u32 bytes,
                   const void *mask) {
  for (u32 done = 0, step; done < bytes; done += step) {
    step = bytes - done;
    u8 *written = marks_at(view, space, lane, address + done, &step);
    for (u32 i = 0; written && i < step; i++) written[i] = (u8) ~((const u8 *)mask)[done + i];
  }
}
