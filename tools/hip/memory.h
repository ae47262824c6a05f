// The program's allocations.
#pragma once

#include "tools/hip/runtime.h"

enum pointer_place { PLACE_PAGEABLE, PLACE_DEVICE, PLACE_MAPPED };

// Whatever is not the host's is taken for the device's, which reports a range that is freed, too long or wild.
enum pointer_place place_of(const void *pointer, u64 bytes);
void free_all_blocks(void);
bool is_shared_block(u64 address); // pinned or managed; see host_memory_allocate
// With the buffer, live or freed, that the address lies in or near.
struct consan_finding finding_at(const char *kind, u64 address);
