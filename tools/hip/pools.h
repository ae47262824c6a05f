// Memory that is allocated and freed in streams or by graphs.
#pragma once

#include "tools/hip/streams.h"

// hipMemLocation
struct location {
  u32 type;
  int device;
};

// hipMemAccessDesc
struct access_description {
  struct location location;
  u32 flags;
};

enum { TYPE_PINNED = 1, LOCATION_DEVICE = 1, MAY_READ = 1, READ_WRITE = 3 };

static inline hip_status check_location(const struct location *location) {
  return location && location->type == LOCATION_DEVICE && is_gpu(location->device) ? hipSuccess : hipErrorInvalidValue;
}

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
  const struct access_description *accesses;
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
