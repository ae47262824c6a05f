#include "memmodel/slab.h"

// A slab opens with the kind of its blocks, and has a bit for each block from this word on.
enum { IN_USE_AT = 4, PAGE_BYTES = 4096 };

static const struct {
  u32 block_bytes, first_block;
} kinds[] = {{16, 16288}, {24, 10904}, {32, 8192},  {48, 5504}, {64, 4160},   {96, 2816},  {128, 2176},  {192, 1472},
             {256, 1280}, {384, 896},  {512, 1024}, {768, 512}, {1024, 1024}, {1536, 512}, {2048, 2048}, {3072, 2048}};

u64 slab_stray_lanes(const struct allocation *slab, const struct access *access) {
  const u32 *words = (const u32 *)slab->host;
  if (words[0] >= COUNT_OF(kinds)) return 0;
  u64 size = kinds[words[0]].block_bytes, first = kinds[words[0]].first_block, lanes = 0;
  EACH_BIT (lane, access->lanes) {
    u64 at = access->base + access->offset[lane] - slab->address, block = (at - first) / size;
    if (at < first) continue;
    // A block that starts a page is marked as in use but never handed out, since `free` would take it for a large one.
    bool is_live = words[IN_USE_AT + block / 32] >> block % 32 & 1 && (first + block * size) % PAGE_BYTES;
    lanes |= (u64)(!is_live || at + access->bytes > first + (block + 1) * size) << lane;
  }
  return lanes;
}
