// Keeps the reads that no two others stand for.
#include "checkers/race/read_log.h"

#include "support/pages.h"

enum { READER_NUMBERS = 255, LEAST_ROOM = 16 << 20, ROOM_PER_BYTE = 8 };

// Reads of one size that start at one word touch the same bytes.
static u32 word_shift_of(u32 bytes) { return (u32)__builtin_ctz(bytes | 4U); }

bool would_split_lines(const struct access *access, const struct allocation *allocation) {
  if (!is_scattered(access) && !is_shifted_row(access)) return false;
  u32 mask = (1U << word_shift_of(access->bytes)) - 1;
  u32x8 bits = splat(0);
  for (u32 lane = 0; lane < MAX_LANES && access->lanes >> lane; lane += CHUNK_LANES)
    bits |= (*(const u32x8 *)&access->offset[lane] + (u32)(access->base - allocation->address)) &
            chunk_from_bits(access->lanes >> lane);
  return !bits_from_chunk((u32x8)((bits & mask) != 0));
}

static u64 word_at(const struct read_log *log, u64 address) { return (address - log->address) >> log->word_shift; }
static u64 has_two_readers(const struct read_log *log, u64 word) { return log->has_two[word / 64] >> word % 64 & 1; }

static size_t read_bytes(u64 lanes) {
  return sizeof(struct logged_read) + (size_t)__builtin_popcountll(lanes) * sizeof(u32);
}

struct logged_read *logged_read_create(const struct read_log *log, const struct event *event,
                                       const struct access *access, struct arena *arena) {
  u64 lanes = access->lanes & ~access->repeats, sequence = event->group->sequence++;
  if (read_log_takes(log, event->group->work, access->bytes) && log->readers)
    EACH_BIT (lane, lanes) lanes ^= has_two_readers(log, word_at(log, access->base + access->offset[lane])) << lane;
  if (!lanes) return NULL;
  struct logged_read *read = arena_raw(arena, read_bytes(lanes));
  fill_record(&read->record, event, access);
  read->sequence = sequence;
  read->base = access->base;
  read->lanes = lanes;
  u32 *offset = read->offsets;
  EACH_BIT (lane, lanes) *offset++ = access->offset[lane];
  return read;
}

static size_t word_count(const struct read_log *log) { return (log->bytes >> log->word_shift) + 1; }

static size_t bitmap_bytes(const struct read_log *log) { return divide_up(word_count(log), 64) * sizeof(u64); }

struct read_log *read_log_create(const struct work *work, const struct allocation *allocation) {
  struct read_log *log = NEW(struct read_log);
  *log = (struct read_log){work->first_group, allocation->address, .bytes = allocation->bytes};
  return log;
}

void read_log_destroy(struct read_log *log) {
  if (!log) return;
  pages_free(log->readers, word_count(log));
  VEC_FREE(&log->reads);
  VEC_FREE(&log->rows);
  pages_free(log->has_two, bitmap_bytes(log));
  arena_free(&log->arena);
  free(log);
}

bool read_log_add(struct read_log *log, const struct logged_read *read) {
  if (!log->readers) {
    log->read_bytes = read->record.bytes;
    log->word_shift = word_shift_of(log->read_bytes);
    log->readers = pages_allocate(word_count(log));
    log->has_two = pages_allocate(bitmap_bytes(log));
    if (!log->readers || !log->has_two) out_of_memory();
  }
  u8 own = (u8)(1 + read->record.group % READER_NUMBERS);
  u32 offsets[MAX_LANES], count = 0;
  u64 lanes = 0;
  const u32 *offset = read->offsets;
  for (int i = 0; i < __builtin_popcountll(read->lanes); i++)
    __builtin_prefetch(&log->readers[word_at(log, read->base + offset[i])], 1);
  EACH_BIT (lane, read->lanes) {
    u64 word = word_at(log, read->base + *offset), is_new = !has_two_readers(log, word);
    log->has_two[word / 64] |= (u64)(log->readers[word] && log->readers[word] != own) << word % 64;
    log->readers[word] = own;
    offsets[count] = *offset++;
    count += is_new;
    lanes |= is_new << lane;
  }
  if (!lanes) return true;
  struct logged_read *kept = arena_raw(&log->arena, read_bytes(lanes));
  *kept = *read;
  kept->lanes = lanes;
  memcpy(kept->offsets, offsets, count * sizeof *offsets);
  VEC_PUSH(&log->reads, kept);
  log->size += read_bytes(lanes);
  return log->size < LEAST_ROOM + ROOM_PER_BYTE * log->bytes;
}

void read_log_add_rows(struct read_log *log, const struct read_rows *read) {
  VEC_PUSH(&log->rows, arena_copy(&log->arena, read, read_rows_bytes(read->waves)));
  log->row_reads += (size_t)__builtin_popcount(read->waves);
}
