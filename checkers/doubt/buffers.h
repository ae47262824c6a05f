// Which bytes of global memory have been written, in the buffers that began without contents. Like memory itself, the
// marks change only at the commit.
#pragma once

#include "checkers/doubt/origin.h"

struct buffer_marks {
  u64 *written; // a bit for each byte, from the start of the buffer's first page
  u16 *counts;  // of those bits, for each page
  u64 first_page, pages;
  _Atomic u64 unwritten; // bytes
};

// What a copy has read and not yet written.
struct copy_marks {
  u64 written[SHARD_BYTES / 64 + 2];
  u32 read, stored;
};

static inline struct buffer_marks *marks_of(const struct check_context *context, const struct allocation *allocation) {
  struct buffer_marks *marks = allocation->shadow[context->slot];
  return marks && atomic_load_explicit(&marks->unwritten, memory_order_relaxed) ? marks : NULL;
}

void buffer_marks_create(const struct check_context *context, struct allocation *allocation);
void buffer_marks_destroy(const struct check_context *context, struct allocation *allocation);
void buffer_marks_on_copy(const struct check_context *context, struct copy_marks *copy, const struct work *work,
                          u64 round, const struct piece *piece);

// Marks what a store or an atomic writes, at the commit. With `reports`, an atomic that updates unwritten bytes is a
// finding.
void buffer_marks_store(const struct check_context *context, struct access_event *event, bool reports);
void buffer_marks_store_gang(const struct check_context *context, struct gang_access_event *event);
bool buffer_marks_cover_gang(const struct buffer_marks *marks, const struct gang_access *access);
// Returns the lanes with unwritten bytes, and gives each a mask of them.
u64 buffer_marks_load(const struct buffer_marks *marks, const struct access_event *event, u64 doubtful[MAX_LANES]);
// Whether any of the 15 bytes before an address has been written.
bool follows_written_bytes(const struct buffer_marks *marks, u64 address);
