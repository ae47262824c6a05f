// One stream fills a buffer and another sums it. Without the argument "wait", nothing makes the second follow the first.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void produce(int *data) { data[threadIdx.x] = threadIdx.x; }
__global__ void consume(const int *data, int *sum) { atomicAdd(sum, data[threadIdx.x]); }

int main(int count, char **) {
  int *data, *sum;
  hipStream_t first, second;
  hipEvent_t produced;
  if (hipMalloc(&data, 256 * sizeof(int)) || hipHostMalloc(&sum, sizeof(int)) || hipStreamCreate(&first) ||
      hipStreamCreate(&second) || hipEventCreate(&produced))
    return 1;
  *sum = 0;
  produce<<<1, 256, 0, first>>>(data);
  if (hipEventRecord(produced, first) || (count > 1 && hipStreamWaitEvent(second, produced, 0))) return 1;
  consume<<<1, 256, 0, second>>>(data, sum);
  if (hipDeviceSynchronize()) return 1;
  printf("sum: %d\n", *sum);
}
