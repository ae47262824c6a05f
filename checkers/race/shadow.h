// Shadow memory: the history of each byte of a buffer, or of LDS.
//
// A line of 64 bytes has one cell while all its bytes have one history. Otherwise it is split into cells of 32, 16, ...
// 1 bytes: its own cell then has TAG_SPLIT, points at the parts, and holds log2 of their size as its origin.
#pragma once

#include "checkers/race/history.h"

struct shadow {
  cell *lines;
  u64 first_line, line_count;
  u8 *touched_pages; // for global memory: whether the lines of each SHARD_BYTES may hold anything
};

static inline u32 part_shift(cell split) { return (u32)(split >> ORIGIN_SHIFT); }

// The first line of a page, or the end.
static inline cell *shadow_page(const struct shadow *shadow, u64 page) {
  enum { PAGE_LINES = SHARD_BYTES / LINE_BYTES };
  return shadow->lines + (page ? MIN(page * PAGE_LINES - shadow->first_line % PAGE_LINES, shadow->line_count) : 0);
}

struct shadow_writer {
  _Alignas(64) struct history_writer history;
  u64 touched_bytes;
  struct arena parts; // of split lines
  cell *free_parts[LINE_SHIFT];
  // Neighbouring cells mostly go through the same change.
  struct {
    struct access_key key;
    cell from, to;
  } memo;
};

void shadow_writer_init(struct shadow_writer *writer, struct heap *heap, struct findings *findings,
                        struct stream_order *order);
void shadow_writer_free(struct shadow_writer *writer);

// Judges the access against each byte's history, and adds it. shadow_report reports the races that it was in.
void shadow_access(struct shadow *shadow, struct shadow_writer *writer, const struct current_access *current,
                   const struct touched_bytes *bytes);
static inline void shadow_report(struct shadow_writer *writer, const struct current_access *current,
                                 const struct allocation *allocation) {
  if (UNLIKELY(writer->history.tally_count)) history_report_tallies(&writer->history, current, allocation);
}
// Adds an access that is known to race with nothing there, and which need not be the newest.
void shadow_remember(struct shadow *shadow, struct shadow_writer *writer, const struct current_access *current,
                     const struct touched_bytes *bytes);
// Gives back the parts that the line had.
void shadow_set_line(struct shadow_writer *writer, cell *line, cell value);
// Fetches the histories of scattered lanes side by side, since each lies behind three misses of the host's cache.
void shadow_prefetch(const struct shadow *shadow, const u64 *addresses, u32 count);
// The last write to a byte, or NULL. Moves `address` past the bytes that are known to have the same one.
struct history_entry *shadow_newest_write(const struct shadow *shadow, u64 *address);
