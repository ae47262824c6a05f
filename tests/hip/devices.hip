// The scenarios of tests/e2e/test_hip_devices.py: several devices, virtual memory and the host's memory.
#include "kernels.h"

#include <hip/hip_fp16.h>

static bool wants(const char *word) { return operands[0] && !strcmp(operands[0], word); }

static int *zeros_on(int device, unsigned flags = 0) {
  int *data;
  OK(hipSetDevice(device));
  OK(hipExtMallocWithFlags((void **)&data, N * sizeof *data, flags));
  OK(hipMemcpy(data, ints(N).data(), N * sizeof *data, hipMemcpyHostToDevice));
  return data;
}

SCENARIO(peer_access) {
  int *data = zeros_on(1);
  OK(hipSetDevice(0));
  if (wants("enabled")) OK(hipDeviceEnablePeerAccess(1, 0));
  fill<<<1, N>>>(data, 7);
  CHECK(all_are(data, 7));
}

// The null streams of two devices do not wait for each other.
SCENARIO(two_null_streams) {
  int *data = zeros_on(0), *copy = zeros_on(1);
  OK(hipSetDevice(0));
  fill<<<1, N>>>(data, 7);
  hipEvent_t filled = recorded(nullptr);
  OK(hipSetDevice(1));
  if (wants("event")) OK(hipStreamWaitEvent(nullptr, filled, 0));
  OK(hipMemcpyPeerAsync(copy, 1, data, 0, N * sizeof *data, nullptr));
  OK(hipDeviceSynchronize());
}

__device__ int own_number;
__global__ void read_own_number(int *out) { out[threadIdx.x] = own_number; }

SCENARIO(variables) {
  int *out[] = {zeros_on(0), zeros_on(1)};
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    OK(hipMemcpyToSymbol(HIP_SYMBOL(own_number), &device, sizeof device));
  }
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    read_own_number<<<1, N>>>(out[device]);
    CHECK(all_are(out[device], device));
  }
}

SCENARIO(flag) {
  int *flag = zeros_on(0, wants("coarse") ? 0 : hipDeviceMallocFinegrained);
  await_flag<<<1, 1>>>(flag);
  OK(hipSetDevice(1));
  OK(hipDeviceEnablePeerAccess(0, 0));
  if (wants("none")) await_flag<<<1, 1>>>(flag);
  else raise_flag<<<1, 1>>>(flag);
  for (int device : {0, 1}) OK(hipSetDevice(device) ?: hipDeviceSynchronize());
}

__global__ void keep_largest(int *largest) {
  __hip_atomic_fetch_max(largest, threadIdx.x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

SCENARIO(host_atomic) {
  int *largest;
  OK(hipHostMalloc(&largest, sizeof *largest, wants("coarse") ? hipHostMallocNonCoherent : 0));
  *largest = 0;
  keep_largest<<<1, N>>>(largest);
  OK(hipDeviceSynchronize());
}

// Two pieces side by side, of which the second then moves and keeps its bytes.
SCENARIO(virtual_memory) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location.type = hipMemLocationTypeDevice;
  hipMemAccessDesc access = {properties.location, wants("read-only") ? hipMemAccessFlagsProtRead : hipMemAccessFlagsProtReadWrite};
  size_t granule;
  char *range;
  hipMemGenericAllocationHandle_t pieces[2];
  OK(hipMemGetAllocationGranularity(&granule, &properties, hipMemAllocationGranularityMinimum));
  OK(hipMemAddressReserve((void **)&range, 1 << 30, 1 << 21, nullptr, 0));
  CHECK((uintptr_t)range % (1 << 21) == 0);
  for (int i : {0, 1}) {
    OK(hipMemCreate(&pieces[i], granule, &properties, 0));
    OK(hipMemMap(range + i * granule, granule, 0, pieces[i], 0));
  }
  OK(hipMemSetAccess(range, 2 * granule, &access, 1));
  fill<<<2 * granule / sizeof(int) / N + wants("overrun"), N>>>((int *)range, 7);
  OK(hipMemUnmap(range + granule, granule));
  CHECK(hipMemset(range + granule, 0, 4) == hipErrorInvalidValue);
  OK(hipMemMap(range + 8 * granule, granule, 0, pieces[1], 0));
  OK(hipMemSetAccess(range + 8 * granule, granule, &access, 1));
  int *sum = zeros();
  add<<<1, N>>>(sum, (int *)(range + 8 * granule));
  CHECK(all_are(sum, 7));
}

SCENARIO(advice) {
  char *data;
  int value, devices[3];
  OK(hipMallocManaged(&data, 8192));
  OK(hipMemAdvise(data, 4096, hipMemAdviseSetPreferredLocation, 1));
  OK(hipMemAdvise(data, 8192, hipMemAdviseSetAccessedBy, 1));
  OK(hipMemRangeGetAttribute(&value, sizeof value, hipMemRangeAttributePreferredLocation, data, 4096));
  CHECK(value == 1);
  OK(hipMemRangeGetAttribute(&value, sizeof value, hipMemRangeAttributePreferredLocation, data, 8192));
  CHECK(value == hipInvalidDeviceId);
  OK(hipMemRangeGetAttribute(devices, sizeof devices, hipMemRangeAttributeAccessedBy, data, 8192));
  CHECK(devices[0] == 1 && devices[1] == hipInvalidDeviceId);
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 1));
  puts(properties.gcnArchName);
}

__global__ void halves(float *out) {
  __half2 pair = __hfma2(__floats2half2_rn(1.5f, -2), __float2half2_rn(2), __h2div(__floats2half2_rn(1, 3), __float2half2_rn(4)));
  pair.y = __hadd(pair.y, hsqrt(__float2half(16)));
  out[0] = __half2float(pair.x);
  out[1] = __high2float(pair);
  out[2] = __popcll(__ballot(threadIdx.x < 3)) + 10 * __any(threadIdx.x == 5) + 100 * __all(threadIdx.x < 5);
}

SCENARIO(half_precision) {
  float *out = to_device(std::vector<float>(3));
  halves<<<1, 8>>>(out);
  CHECK(to_host(out, 3) == std::vector<float>({3.25f, 0.75f, 13}));
}

extern "C" void **__hipRegisterFatBinary(const void *);
extern "C" void __hipRegisterFunction(void **, const void *, const char *);

SCENARIO(kpack) {
  static const struct {
    char magic[4] = {'H', 'I', 'P', 'K'};
    unsigned version = 1;
    const void *metadata = "";
  } wrapper;
  __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), &wrapper, "packed");
  OK(hipLaunchKernel(&wrapper, 1, 1, nullptr, 0, nullptr));
}
