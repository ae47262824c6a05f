// An isolated launch's reads of a buffer that nothing writes meanwhile. They race with nothing so far, so they stay out
// of the shadow until a write or another launch comes to the buffer, which for most is never.
//
// Rows of a tile are simply listed. Scattered reads would take more room, but two readers from different workgroups
// stand for all, so a word that has had those costs nine bits and one look.
#pragma once

#include "checkers/race/history.h"

struct logged_read {
  struct access_record record;
  u64 sequence, base, lanes;
  u32 offsets[]; // of those lanes
};

// Of each wave of a gang.
struct read_rows {
  struct access_class class;
  const struct address_pattern *pattern; // NULL: one wave, with `rows`
  u64 group, sequence;
  u64 address; // the pattern's lowest, or lane 0's
  struct lane_rows rows;
  u32 waves;     // a bit for each
  u32 numbers[]; // in their queues
};

static inline size_t read_rows_bytes(u32 waves) {
  return offsetof(struct read_rows, numbers) + (size_t)__builtin_popcount(waves) * sizeof(u32);
}

struct read_log {
  u64 work; // its first workgroup
  u64 address, bytes;
  VEC(const struct read_rows *) rows;
  size_t row_reads;           // of single waves
  u32 read_bytes, word_shift; // of the scattered reads; 0 before the first
  u8 *readers;                // for each word: 0, or a number that tells most workgroups apart
  u64 *has_two; // a bit for each word: it has had two readers. This is small enough to stay in the host's cache
  VEC(struct logged_read *) reads;
  struct arena arena;
  size_t size;
};

// As a stencil reads its neighbours.
static inline bool is_shifted_row(const struct access *access) {
  return (access->base + access->lowest) % LINE_BYTES && __builtin_popcountll(access->continues) >= MAX_LANES / 4;
}
bool would_split_lines(const struct access *access, const struct allocation *allocation);
// Without the lanes that `log`, which may be NULL, has no need of. NULL if none is left.
struct logged_read *logged_read_create(const struct read_log *log, const struct event *event,
                                       const struct access *access, struct arena *arena);

struct read_log *read_log_create(const struct work *work, const struct allocation *allocation);
void read_log_destroy(struct read_log *log);
static inline bool read_log_takes(const struct read_log *log, const struct work *work, u32 bytes) {
  return log && log->work == work->first_group && (!log->read_bytes || log->read_bytes == bytes);
}
// Returns false once the log takes more room than the shadow would.
bool read_log_add(struct read_log *log, const struct logged_read *read);

void read_log_add_rows(struct read_log *log, const struct read_rows *read);
// How many reads of rows, by single waves, take less room than the shadow would.
static inline size_t read_log_room(const struct read_log *log) { return (1 << 17) + log->bytes / 24; }
