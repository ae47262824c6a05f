// Host memory for kernels to see. A kernel can read its address, so that too is the same in every run.
#pragma once

#include "support/base.h"

// Zeroed pages, or NULL. `*used` starts at 0 and counts the addresses spent: they are not used again, and a gap
// follows each block, so that a stale or overrunning pointer hits nothing.
// Shared memory keeps its bytes when its pages are unmapped.
void *host_memory_allocate(u64 *used, u64 bytes, bool is_shared);
void host_memory_free(void *memory, u64 bytes);
