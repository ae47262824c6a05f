// Fills memory on demand.
#include "memmodel/fresh.h"

#include "isa/pattern.h"
#include "memmodel/journal.h"

enum { CHUNK_BYTES = 16 << 10 };

struct unfilled {
  pthread_mutex_t lock;
  _Atomic u64 chunks_left;
  const struct allocation *original; // of a copy
  bool as_it_is;

  atomic_bool is_filled[];
};

void fill_as_fresh(void *bytes, size_t size) {
  for (size_t at = 0; at + sizeof(u32x8) <= size; at += sizeof(u32x8))
    *(u32x8_unaligned *)((u8 *)bytes + at) = splat(FRESH_DWORD);
  for (size_t at = size - size % sizeof(u32x8); at < size; at++) ((u8 *)bytes)[at] = (u8)(FRESH_DWORD >> at % 4 * 8);
}

static void put_off_filling(struct allocation *allocation) {
  u64 chunks = divide_up(allocation->bytes, CHUNK_BYTES);
  allocation->unfilled = allocate(sizeof(struct unfilled) + chunks);
  allocation->unfilled->chunks_left = chunks;
  pthread_mutex_init(&allocation->unfilled->lock, NULL);
}

void unfilled_create(struct allocation *allocation) {
  if (allocation->bytes > CHUNK_BYTES && !allocation->host_visible && !allocation->is_reachable)
    put_off_filling(allocation);
  else fill_as_fresh(allocation->host, allocation->bytes);
}

void unfilled_create_copy(struct allocation *copy, const struct allocation *original, bool as_it_is) {
  if (copy->bytes <= CHUNK_BYTES || original->is_image) { // instructions are fetched with no access
    journal_rewind(original, 0, copy->bytes, copy->host, as_it_is);
    return;
  }
  put_off_filling(copy);
  copy->unfilled->original = original;
  copy->unfilled->as_it_is = as_it_is;
}

void unfilled_free(struct allocation *allocation) {
  if (allocation->unfilled) pthread_mutex_destroy(&allocation->unfilled->lock);
  free(allocation->unfilled);
  allocation->unfilled = NULL;
}

static NOINLINE void fill_chunk(const struct allocation *allocation, u64 chunk) {
  struct unfilled *unfilled = allocation->unfilled;
  pthread_mutex_lock(&unfilled->lock);
  if (!unfilled->is_filled[chunk]) {
    u64 start = chunk * CHUNK_BYTES, size = MIN(CHUNK_BYTES, allocation->bytes - start);
    if (unfilled->original) journal_rewind(unfilled->original, start, size, allocation->host, unfilled->as_it_is);
    else fill_as_fresh(allocation->host + start, size);

    unfilled->is_filled[chunk] = true;
    unfilled->chunks_left--;
  }
  pthread_mutex_unlock(&unfilled->lock);
}

void fill_range(const struct allocation *allocation, u64 address, u64 bytes) {
  u64 offset = address - allocation->address, end = MIN(offset + bytes, allocation->bytes);
  for (u64 chunk = offset / CHUNK_BYTES; allocation->unfilled && chunk * CHUNK_BYTES < end; chunk++)
    if (!allocation->unfilled->is_filled[chunk]) fill_chunk(allocation, chunk);
}

void fill_gang(const struct allocation *allocation, const struct gang_access *access) {
  if (!allocation->unfilled->chunks_left) return;
  if (access->pattern->span < CHUNK_BYTES) fill_range(allocation, access->address, pattern_extent(access->pattern));
  else EACH_SPAN(span, access->pattern)
  fill_range(allocation, access->address + span->offset, (u64)span->count * access->pattern->bytes);
}

void fill_lanes(const struct allocation *allocation, const struct access *access) {
  u32 span = access->highest - access->lowest;
  if (!allocation->unfilled->chunks_left) return;
  if (span < CHUNK_BYTES) fill_range(allocation, access->base + access->lowest, span + access->bytes);
  else
    EACH_RUN (run, access, access->repeats)
      fill_range(allocation, access->base + access->offset[run.lane], (u64)run.count * access->bytes);
}
