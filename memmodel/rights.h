// Which GPUs may read and write which parts of an allocation: their page tables, for peers and for virtual memory.
#pragma once

#include "memmodel/memory.h"

// Each mask has a bit for each GPU. The range lies in the allocation.
void rights_set(struct allocation *allocation, u64 address, u64 bytes, u64 readers, u64 writers);
void rights_free(struct allocation *allocation);

// The lanes that this GPU's page tables refuse.
u64 rights_refused_lanes(const struct allocation *allocation, const struct access *access, u32 gpu);
// The GPUs that may read this byte.
u64 rights_readers(const struct allocation *allocation, u64 address);
