// The program's allocations.
#pragma once

#include "tools/hip/runtime.h"

enum block_kind { BLOCK_DEVICE, BLOCK_PINNED, BLOCK_MANAGED, BLOCK_REGISTERED };

struct hip_block {
  enum block_kind kind;
  u64 address, bytes, number;
  u32 flags;
  u64 freed_at;
  // For pools.c.
  struct memory_pool *pool;
  bool is_live, is_of_graph;
  int nodes;       // that allocate it
  u32 last_stream; // in which it began or ended
};

hip_status add_block(void **pointer, u64 bytes, enum block_kind kind, u32 flags);
void destroy_block(const struct consan_mark *mark, void *data); // as an errand
hip_status refuse_free(u64 address);

enum pointer_place { PLACE_PAGEABLE, PLACE_DEVICE, PLACE_MAPPED };

// Whatever is not the host's is taken for the device's, which reports a range that is freed, too long or wild.
enum pointer_place place_of(const void *pointer, u64 bytes);
void free_all_blocks(void);
bool is_shared_block(u64 address); // pinned or managed; see host_memory_allocate
// With the buffer, live or freed, that the address lies in or near.
struct consan_finding finding_at(const char *kind, u64 address);
