// Keeps the first contents of pages.
#include "memmodel/journal.h"

#include "memmodel/piece.h"

// The slot after the last page counts the pages that are kept.
static u64 page_count(const struct allocation *allocation) { return allocation->bytes / SHARD_BYTES + 2; }
static _Atomic u64 *kept_pages(const struct allocation *allocation) {
  return (_Atomic u64 *)&allocation->first_pages[page_count(allocation)];
}

// The part of the allocation that lies in one of its pages, as offsets.
static u64 page_start(const struct allocation *allocation, u64 page) {
  return page ? MIN(page * SHARD_BYTES - allocation->address % SHARD_BYTES, allocation->bytes) : 0;
}

static void drop_pages(struct allocation *allocation) {
  for (u64 page = 0, left = allocation->first_pages ? *kept_pages(allocation) : 0; left; page++) {
    left -= allocation->first_pages[page] != NULL;
    free(allocation->first_pages[page]);
  }
  free((void *)allocation->first_pages);
  allocation->first_pages = NULL;
  allocation->uses = 0;
}

void journal_end(struct memory *memory) {
  VEC_EACH (allocation, &memory->journal.used) drop_pages(*allocation);
  memory->journal.used.count = 0;
  memory->journal.is_kept = false;
}

void journal_begin(struct memory *memory, bool keeps_all) {
  journal_end(memory);
  memory->journal.keeps_all = keeps_all;
  memory->journal.is_kept = true;
}

void journal_forget(struct memory *memory, struct allocation *allocation) {
  if (allocation->uses) journal_end(memory);
}

u64 journal_bytes(const struct memory *memory) {
  u64 pages = 0;
  VEC_EACH (allocation, &memory->journal.used) pages += (*allocation)->first_pages ? *kept_pages(*allocation) : 0;
  return pages * SHARD_BYTES;
}

void journal_note_use(struct memory *memory, struct allocation *allocation, u8 uses) {
  pthread_mutex_lock(&memory->journal.lock);
  if (!allocation->uses) VEC_PUSH(&memory->journal.used, allocation);
  allocation->uses |= uses;
  if (allocation->uses & MEMORY_WRITTEN && (allocation->uses & MEMORY_READ || memory->journal.keeps_all) &&
      !allocation->first_pages)
    allocation->first_pages = (u8 **)allocate((page_count(allocation) + 1) * sizeof(u8 *));
  pthread_mutex_unlock(&memory->journal.lock);
}

// The host may be writing other bytes of the page, which a kernel that reads them would race with.
__attribute__((no_sanitize("thread"))) void journal_keep_page(const struct allocation *allocation, u64 address) {
  u64 page = address / SHARD_BYTES - allocation->address / SHARD_BYTES;
  if (LIKELY(allocation->first_pages[page])) return;
  u64 start = page_start(allocation, page), size = page_start(allocation, page + 1) - start;
  u8 *kept = allocation->first_pages[page] = allocate_raw(SHARD_BYTES);
  u64 at = 0;
  for (; at + sizeof(u32x8) <= size; at += sizeof(u32x8))
    *(volatile u32x8_unaligned *)(kept + at) = *(u32x8_unaligned *)(allocation->host + start + at);
  for (; at < size; at++) ((volatile u8 *)kept)[at] = allocation->host[start + at];
  ++*kept_pages(allocation);
}

void journal_rewind(const struct allocation *allocation, u64 offset, u64 size, u8 *copy, bool as_it_is) {
  fill_range(allocation, allocation->address + offset, size);
  for (u64 end = offset + size, next; offset < end; offset = next) {
    u64 page = (allocation->address % SHARD_BYTES + offset) / SHARD_BYTES;
    const u8 *kept = allocation->first_pages && !as_it_is ? allocation->first_pages[page] : NULL;
    next = MIN(page_start(allocation, page + 1), end);
    memcpy(copy + offset, kept ? kept + (offset - page_start(allocation, page)) : allocation->host + offset,
           next - offset);
  }
}
