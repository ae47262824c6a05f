// A kernel waits for one that is launched after it, in another stream. That ends only if it leaves the other room.
// targets: gfx1100 gfx1201
// good: clean
// bug: hang hang/occupancy
// says: leaves no room for one of its workgroups
#include "host.h"

__global__ void wait_for(int *flag) {
  if (!threadIdx.x)
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {}
  __syncthreads();
}
__global__ void set(int *flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT); }

int main() {
  int *flag = filled(1, 0), each = 0, units = 0;
  hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0);
  hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, wait_for, 1024, 0);
  wait_for<<<BUG ? units * each : units * each - 1, 1024, 0, side_stream()>>>(flag);
  set<<<1, 1, 0, side_stream()>>>(flag);
  hipDeviceSynchronize();
  return verdict(fetch(flag), 1);
}
