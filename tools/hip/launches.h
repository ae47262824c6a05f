// A launch as any of HIP's calls asks for it.
#pragma once

#include "tools/hip/runtime.h"

// As <<<...>>> gives it, and the start of hipLaunchConfig_t.
struct configuration {
  struct dim3 grid, block;
  size_t lds;
  void *stream;
};

struct request {
  const void *function;
  struct configuration configuration;
  void **arguments, **extra;
  struct dim3 cluster, last_block;
  const void *start, *stop; // events
  u32 gpu;                  // of a request that is kept; otherwise its stream decides
  bool is_cooperative;

  bool is_kept;      // see request_keep; it has its arguments in both forms
  bool is_any_order; // it need not wait for the work before it in its stream
  const struct consan_range *views;
  u32 view_count;
};

hip_status launch(struct request request);
hip_status check_request(const struct request *request);
// A checked request with arguments of its own, in one block that the caller frees.
struct request request_keep(const struct request *request);
