// The kernels and helpers of program.hip's scenarios.
#pragma once

#include "check.h"

enum { N = 256 };
using ints = std::vector<int>;

__global__ void fill(int *out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void add(int *out, const int *in) { out[threadIdx.x] += in[threadIdx.x]; }
__global__ void count_up(int *counter) { ++*counter; }
__global__ void raise_flag(int *flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }
__global__ void await_flag(int *flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {
  }
}

template <bool has_barrier> __global__ void reverse(int *data) {
  __shared__ int tile[N];
  tile[threadIdx.x] = data[threadIdx.x];
  if (has_barrier) __syncthreads();
  data[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

inline ints iota(int count = N) {
  ints values(count);
  for (int i = 0; i < count; i++) values[i] = i;
  return values;
}

inline int *zeros(int count = N) { return to_device(ints(count)); }
inline bool all_are(const int *device, int value) { return to_host(device, N) == ints(N, value); }

inline hipStream_t new_stream(unsigned flags = hipStreamDefault) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline hipEvent_t recorded(hipStream_t stream) {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, stream));
  return event;
}

inline int *pinned(int count = 1) {
  int *memory;
  OK(hipHostMalloc(&memory, count * sizeof(int)));
  memset(memory, 0, count * sizeof(int));
  return memory;
}
