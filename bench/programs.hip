// The benchmark's HIP programs. Each takes its size, and exits with 1 if its result is wrong.
#include <rocprim/config.hpp>
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX9__)
#undef ROCPRIM_NAVI
#define ROCPRIM_NAVI 1 // rocPRIM 5.3 knows no wave32 target after gfx10
#endif
#include "check.h"

#include <iostream> // rocPRIM 5.3 uses it and does not include it
#include <rocprim/device/device_radix_sort.hpp>

// By default a million keys or fewer are merged instead, and the sizes could not be compared.
using rocprim::kernel_config;
using always_radix = rocprim::radix_sort_config<7, 6, kernel_config<256, 2>, kernel_config<256, 15>,
                                                kernel_config<256, 1>, kernel_config<256, 1>, 1>;

// The keys are a shuffle of evenly spaced numbers, so that the host need not sort them to know the answer.
SCENARIO(sort) {
  const unsigned long long prime = 2654435761, count = atoi(operands[0]), spacing = (1ULL << 32) / count;
  std::vector<unsigned> keys(count);
  for (size_t i = 0; i < count; i++) keys[i] = i * prime % count * spacing;
  unsigned *from = to_device(keys), *to;
  size_t bytes;
  void *space;
  OK(hipMalloc(&to, count * sizeof *to));
  OK(rocprim::radix_sort_keys<always_radix>(nullptr, bytes, from, to, count));
  OK(hipMalloc(&space, bytes));
  OK(rocprim::radix_sort_keys<always_radix>(space, bytes, from, to, count));
  OK(hipMemcpy(keys.data(), to, count * sizeof *to, hipMemcpyDeviceToHost));
  for (size_t i = 0; i < count; i++) CHECK(keys[i] == i * spacing);
}

__global__ void count_up(int *counter) { ++*counter; }

SCENARIO(launches) {
  int *counter = to_device(std::vector<int>(1)), count = atoi(operands[0]);
  for (int i = 0; i < count; i++) count_up<<<1, 1>>>(counter);
  CHECK(to_host(counter, 1)[0] == count);
}

// The same launches, a thousand to a graph.
SCENARIO(graph) {
  int *counter = to_device(std::vector<int>(1)), count = atoi(operands[0]);
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t runnable;
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 1000; i++) count_up<<<1, 1, 0, stream>>>(counter);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < count / 1000; i++) OK(hipGraphLaunch(runnable, stream));
  CHECK(to_host(counter, 1)[0] == count);
}

// Each module is new to the runtime, as the kernels of a JIT are.
SCENARIO(kernels) {
  std::vector<char> own_memory(256 << 20, 1);
  int *counter = to_device(std::vector<int>(1)), count = atoi(operands[0]);
  void *arguments[] = {&counter};
  for (int i = 0; i < count; i++) {
    hipModule_t module;
    hipFunction_t function;
    OK(hipModuleLoad(&module, operands[1]));
    OK(hipModuleGetFunction(&function, module, "count_up"));
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  }
  CHECK(to_host(counter, 1)[0] == count * own_memory[count]);
}

__global__ void mark(int *pool, size_t stride) { pool[blockIdx.x * stride + threadIdx.x] = 1; }

SCENARIO(sparse_pool) {
  size_t bytes = (size_t)atoi(operands[0]) << 30, pieces = 1024, stride = bytes / sizeof(int) / pieces;
  int *pool;
  OK(hipMalloc(&pool, bytes));
  mark<<<pieces, 1024>>>(pool, stride);
  CHECK(to_host(pool + 7 * stride, 1024)[1023] == 1);
}
