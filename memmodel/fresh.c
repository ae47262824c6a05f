// Fills fresh memory on demand.
#include "memmodel/fresh.h"

enum { CHUNK_BYTES = 16 << 10 };

struct unfilled {
  pthread_mutex_t lock;
  _Atomic u64 chunks_left;
  atomic_bool is_filled[];
};

void fill_as_fresh(void *bytes, size_t size) {
  for (size_t at = 0; at + sizeof(u32x8) <= size; at += sizeof(u32x8))
    *(u32x8_unaligned *)((u8 *)bytes + at) = splat(FRESH_DWORD);
  for (size_t at = size - size % sizeof(u32x8); at < size; at++) ((u8 *)bytes)[at] = (u8)(FRESH_DWORD >> at % 4 * 8);
}

void unfilled_create(struct allocation *allocation) {
  u64 chunks = divide_up(allocation->bytes, CHUNK_BYTES);
  if (chunks <= 1 || allocation->host_visible || allocation->is_reachable) {
    fill_as_fresh(allocation->host, allocation->bytes);
    return;
  }
  allocation->unfilled = allocate(sizeof(struct unfilled) + chunks);
  allocation->unfilled->chunks_left = chunks;
  pthread_mutex_init(&allocation->unfilled->lock, NULL);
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
    fill_as_fresh(allocation->host + chunk * CHUNK_BYTES, MIN(CHUNK_BYTES, allocation->bytes - chunk * CHUNK_BYTES));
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

void fill_lanes(const struct allocation *allocation, const struct access *access) {
  u32 span = access->highest - access->lowest;
  if (!allocation->unfilled->chunks_left) return;
  if (span < CHUNK_BYTES) fill_range(allocation, access->base + access->lowest, span + access->bytes);
  else
    EACH_RUN (run, access, access->repeats)
      fill_range(allocation, access->base + access->offset[run.lane], (u64)run.count * access->bytes);
}
