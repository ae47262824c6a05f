// Memory that is allocated and freed in streams or by graphs.
#pragma once

#include "tools/hip/streams.h"

// hipMemLocation
struct location {
  u32 type;
  int device;
};

// hipMemPoolProps
struct pool_properties {
  u32 type, handle_types;
  struct location location;
  void *security;
  size_t most_bytes;
  u8 reserved[56];
};

// hipMemAllocNodeParams
struct allocation_parameters {
  struct pool_properties properties;
  const void *accesses;
  size_t access_count, bytes;
  void *pointer;
};

hip_status free_in_stream(void *pointer, struct hip_stream *stream);

// A graph's block keeps its address for as long as a node names it, and begins anew at each launch.
hip_status add_graph_block(struct allocation_parameters *parameters);
void hold_graph_block(void *pointer, int more_nodes);
hip_status begin_graph_block(void *pointer, struct hip_stream *stream);
bool is_graph_block(const void *pointer);
bool is_live_block(const void *pointer);
