// Launches a kernel on a buffer that it has freed. -DMENDED frees it afterwards.
#include <hip/hip_runtime.h>

__global__ void fill(int *data) { data[threadIdx.x] = 1; }

int main() {
  int *data;
  if (hipMalloc(&data, 64 * sizeof(int))) return 1;
#ifdef MENDED
  fill<<<1, 64>>>(data);
  return hipFree(data);
#else
  if (hipFree(data)) return 1;
  fill<<<1, 64>>>(data);
  return hipDeviceSynchronize();
#endif
}
