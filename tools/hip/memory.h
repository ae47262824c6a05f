// The program's allocations.
#pragma once

#include "tools/hip/runtime.h"

enum block_kind { BLOCK_DEVICE, BLOCK_PINNED, BLOCK_MANAGED, BLOCK_REGISTERED, BLOCK_RESERVED };

struct mapping {
  u64 address, bytes;
  struct physical_memory *memory;
  u64 readers, writers; // a bit for each GPU
};

struct hip_block {
  enum block_kind kind;
  u64 address, bytes, number;
  u32 flags, gpu;
  u64 freed_at;
  struct page_advice *advice;   // for managed.c
  VEC(struct mapping) mappings; // for virtual_memory.c
  // For pools.c.
  struct memory_pool *pool;
  u64 visitors; // the GPUs that its pool or its graph lets in
  bool is_live, is_of_pool, is_of_graph;
  int nodes;       // that allocate it
  u32 last_stream; // in which it began or ended
};

hip_status add_block(void **pointer, u64 bytes, enum block_kind kind, u32 flags, u32 gpu);
struct hip_block *block_holding(const void *pointer); // or NULL
static inline bool is_on_host(const struct hip_block *block) {
  return block->kind != BLOCK_DEVICE && block->kind != BLOCK_RESERVED;
}
void destroy_block(const struct consan_mark *mark, void *data); // as an errand
hip_status refuse_free(u64 address);

enum pointer_place { PLACE_PAGEABLE, PLACE_DEVICE, PLACE_MAPPED };

// Whatever is not the host's is taken for the device's, which reports a range that is freed, too long or wild.
enum pointer_place place_of(const void *pointer, u64 bytes);
bool is_fine_grained(const struct hip_block *block);
void free_blocks_of(u32 gpu);
bool is_shared_block(u64 address); // pinned or managed; see host_memory_allocate
// With the buffer, live or freed, that the address lies in or near.
struct consan_finding finding_at(const char *kind, u64 address);

// peers.c: tells the device which GPUs may touch a block, or all blocks, after a change.
void open_block(const struct hip_block *block);
void open_all_blocks(void);

// virtual_memory.c
bool has_unmapped_part(const void *pointer, u64 bytes);
const struct mapping *mapping_at(const struct hip_block *block, u64 address); // or NULL
u32 gpu_of_mapping(const struct mapping *mapping);
