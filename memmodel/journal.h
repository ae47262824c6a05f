// What lets a launch be run again from its start: which allocations it has used, and the first contents of the pages
// that it has written in those that it also reads. A page that it only writes will be written again.
#pragma once

#include "memmodel/fresh.h"

enum memory_use_bit { MEMORY_READ = 1, MEMORY_WRITTEN = 2 };

// These run alone.
void journal_begin(struct memory *memory);
void journal_end(struct memory *memory);
void journal_forget(struct memory *memory, struct allocation *allocation);
u64 journal_bytes(const struct memory *memory);
// Fills `bytes` with all of the allocation, as it was when the journal began.
void journal_rewind(const struct allocation *allocation, u8 *bytes);

void journal_note_use(struct memory *memory, struct allocation *allocation, u8 uses);

// Before every access of a wave, from any thread.
static inline void memory_prepare(struct memory *memory, struct allocation *allocation, const struct access *access) {
  u8 uses = access->kind == ACCESS_LOAD    ? MEMORY_READ
            : access->kind == ACCESS_STORE ? MEMORY_WRITTEN
                                           : MEMORY_READ | MEMORY_WRITTEN;
  if (UNLIKELY(allocation->unfilled)) fill_lanes(allocation, access);
  if (UNLIKELY(uses & ~atomic_load_explicit(&allocation->uses, memory_order_relaxed)) && memory->journal.is_kept)
    journal_note_use(memory, allocation, uses);
}

// Before a write, by the thread that has its shard.
void journal_keep_page(const struct allocation *allocation, u64 address);
