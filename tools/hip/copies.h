// Copies and fills, as a graph keeps them.
#pragma once

#include "tools/hip/runtime.h"

// hipMemcpy3DParms
struct volume_copy {
  struct volume_side {
    const void *array;
    struct extent3 at;
    struct pitched_pointer memory;
  } from, to;
  struct extent3 size;
  u32 kind;
};

// hipMemsetParams
struct row_fill {
  void *to;
  u32 value_bytes;
  size_t height, pitch;
  u32 value;
  size_t width; // in values
};

static inline struct volume_copy linear_copy(void *to, const void *from, size_t bytes, u32 kind) {
  return (struct volume_copy){.from.memory = {(void *)from, bytes, bytes, 1},
                              .to.memory = {to, bytes, bytes, 1},
                              .size = {bytes, 1, 1},
                              .kind = kind};
}

// Puts the variable's address in the place of whichever side is the symbol.
hip_status resolve_symbol_copy(struct volume_copy *copy, bool to_symbol, u64 offset);
hip_status check_copy(const struct volume_copy *copy);
hip_status check_fill(const struct row_fill *fill);

// The host never waits for these, and pageable memory is touched only when they run.
hip_status queue_graph_copy(const struct volume_copy *copy, const void *stream);
hip_status queue_graph_fill(const struct row_fill *fill, const void *stream);
