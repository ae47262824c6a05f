// Reads that would split the shadow's lines, of a buffer that nothing writes meanwhile. They race with nothing so far,
// so they stay out of the shadow until a write or another launch comes to the buffer, which for most is never. The
// launch is isolated, so two readers from different workgroups stand for all, and a word that has had those costs one
// byte and one look.
#pragma once

#include "checkers/race/history.h"

struct logged_read {
  struct access_record record;
  u64 sequence, base, lanes;
  u32 offsets[]; // of those lanes
};

struct read_log {
  u64 work; // its first workgroup
  u64 address, bytes;
  u32 read_bytes, word_shift;
  u8 *readers; // for each word: 0, a number that tells most workgroups apart, or MANY_READERS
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

struct read_log *read_log_create(const struct work *work, const struct allocation *allocation, u32 bytes);
void read_log_destroy(struct read_log *log);
static inline bool read_log_takes(const struct read_log *log, const struct work *work, u32 bytes) {
  return log && log->work == work->first_group && log->read_bytes == bytes;
}
// Returns false once the log takes more room than the shadow would.
bool read_log_add(struct read_log *log, const struct logged_read *read);
