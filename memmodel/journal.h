// What lets a launch be run again from its start: which allocations it has used, and the first contents of the pages
// that it has written in those that it also reads. A page that it only writes will be written again, unless the
// schedule is another: then all are kept.
#pragma once

#include "memmodel/fresh.h"

enum memory_use_bit {
  MEMORY_LOADED = 1,
  MEMORY_STORED = 2,
  MEMORY_UPDATED = 4, // by an atomic
  MEMORY_AWAITED = 8, // read by what could be a poll
  MEMORY_MARKED = 16, // by a store that is atomic
  MEMORY_READ = MEMORY_LOADED | MEMORY_UPDATED,
  MEMORY_WRITTEN = MEMORY_STORED | MEMORY_UPDATED,
};

// These run alone.
void journal_begin(struct memory *memory, bool keeps_all);
void journal_end(struct memory *memory);
void journal_forget(struct memory *memory, struct allocation *allocation);
u64 journal_bytes(const struct memory *memory);

// Fills a part of a copy of the allocation, as it was when the journal began, or as it is.
void journal_rewind(const struct allocation *allocation, u64 offset, u64 size, u8 *copy, bool as_it_is);

void journal_note_use(struct memory *memory, struct allocation *allocation, u8 uses);

static inline void memory_note_use(struct memory *memory, struct allocation *allocation, u8 uses) {
  if (UNLIKELY(uses & ~atomic_load_explicit(&allocation->uses, memory_order_relaxed)) && memory->journal.is_kept)
    journal_note_use(memory, allocation, uses);
}

static inline u8 uses_of(const struct insn *insn, enum access_kind kind) {
  return (u8)(MEMORY_LOADED << kind | (kind == ACCESS_STORE && insn->memory.scope ? MEMORY_MARKED : 0));
}

// Before every access of a wave, from any thread.
static inline void memory_prepare(struct memory *memory, struct allocation *allocation, const struct access *access) {
  if (UNLIKELY(allocation->unfilled)) fill_lanes(allocation, access);
  memory_note_use(memory, allocation, uses_of(access->insn, access->kind));
}

// Before a write, by the thread that has its shard.
void journal_keep_page(const struct allocation *allocation, u64 address);
