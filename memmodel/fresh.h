// What fresh device memory holds: bytes that are a NaN in every float format. They are put there a chunk at a time,
// when it is first touched, so that memory costs nothing until then.
#pragma once

#include "memmodel/memory.h"

enum { FRESH_DWORD = 0x7fff7fff };

void fill_as_fresh(void *bytes, size_t size);

void unfilled_create(struct allocation *allocation);
// A copy is filled in the same way, by journal_rewind.
void unfilled_create_copy(struct allocation *copy, const struct allocation *original, bool as_it_is);
void unfilled_free(struct allocation *allocation);

// Before any of these bytes is read or written. Safe from any thread.
void fill_range(const struct allocation *allocation, u64 address, u64 bytes);
void fill_lanes(const struct allocation *allocation, const struct access *access);
void fill_gang(const struct allocation *allocation, const struct gang_access *access);
