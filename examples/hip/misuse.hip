// The host's mistakes, of which the argument chooses one: block, free, read or atomic. -DMENDED mends them all.
#include <hip/hip_runtime.h>

#include <string>

#ifndef MENDED
#define MENDED 0
#endif

__global__ void fill(int *data) { data[threadIdx.x] = 1; }

__global__ void keep_largest(int *largest) { __hip_atomic_fetch_max(largest, threadIdx.x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }

int main(int, char **words) {
  std::string mistake = MENDED ? "" : words[1];
  int *data, first;
  if (hipMalloc(&data, 2048 * sizeof(int))) return 1;
  fill<<<1, 64>>>(data);
  fill<<<1, mistake == "block" ? 2048 : 1024>>>(data);
  if (mistake == "read") first = data[0];
  else if (hipMemcpy(&first, data, sizeof first, hipMemcpyDeviceToHost)) return 1;
    int *largest;
  if (hipHostMalloc(&largest, sizeof *largest, mistake == "atomic" ? 0 : hipHostMallocNonCoherent)) return 1;
  *largest = 0;
  keep_largest<<<1, 64>>>(largest);
  (void)hipFree(mistake == "free" ? data + 1 : data);
  return first != 1;
}
