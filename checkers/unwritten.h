// Which bits of memory hold nothing that the program has put there. A mask has a bit set for each such bit.
#pragma once

#include "checkers/checker.h"

// The marks are kept inverted, so that untouched pages of the host's stand for memory that was never written.
struct unwritten_buffer {
  const struct allocation *allocation;
  u8 *written;
};

struct unwritten_buffers {
  VEC(struct unwritten_buffer) by_address;
};

void unwritten_add(struct unwritten_buffers *buffers, const struct allocation *allocation);
void unwritten_remove(struct unwritten_buffers *buffers, const struct allocation *allocation);

// The marks of one space, as one wave sees it.
struct unwritten_view {
  const struct unwritten_buffers *buffers;
  u8 *lds;
  u32 lds_bytes, scratch_bytes, lanes;
  struct unwritten_scratch {
    u8 *written; // each dword of every lane together
    u32 dwords;
  } *scratch;
};

const struct unwritten_buffer *unwritten_find(const struct unwritten_buffers *buffers, u64 address);
// Bytes that are out of bounds, or in a buffer that began with defined contents, count as written.
void unwritten_get(const struct unwritten_view *view, enum space space, u32 lane, u64 address, u32 bytes, void *mask);
void unwritten_set(const struct unwritten_view *view, enum space space, u32 lane, u64 address, u32 bytes,
                   const void *mask);
