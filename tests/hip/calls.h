// Correct uses of the runtime, and the errors that HIP's documentation gives for wrong ones. All of these run clean.
#pragma once

#include "kernels.h"

#include <dlfcn.h>

static int attribute(hipDeviceAttribute_t which) {
  int value;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

__global__ void read_wave_size(int *out) { *out = __builtin_amdgcn_wavefrontsize(); }

SCENARIO(clean_properties_agree_with_attributes_and_kernels) {
  hipDeviceProp_t properties;
  int count, *out = zeros();
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&properties, 0));
  read_wave_size<<<1, 1>>>(out);
  CHECK(count == 1 && properties.warpSize == to_host(out, 1)[0]);
  CHECK(properties.warpSize == attribute(hipDeviceAttributeWarpSize));
  CHECK(properties.multiProcessorCount == attribute(hipDeviceAttributeMultiprocessorCount));
  CHECK(properties.sharedMemPerBlock == (size_t)attribute(hipDeviceAttributeMaxSharedMemoryPerBlock));
  CHECK(properties.maxGridSize[2] == attribute(hipDeviceAttributeMaxGridDimZ));
  CHECK(properties.maxThreadsPerBlock == 1024 && properties.maxThreadsDim[2] == 1024);
  CHECK(properties.cooperativeLaunch && properties.managedMemory && properties.arch.hasDoubles);
  CHECK(!properties.arch.hasDynamicParallelism && properties.totalGlobalMem >> 30);
  printf("%s %d.%d\n", properties.gcnArchName, properties.major, properties.minor);
}

SCENARIO(clean_wrong_calls_give_their_errors) {
  int *data = zeros(), host[4];
  void *pointer;
  hipDeviceProp_t properties;
  CHECK(hipSetDevice(1) == hipErrorInvalidDevice && hipGetDeviceProperties(&properties, 1) == hipErrorInvalidDevice);
  OK(hipSetDevice(0));
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  CHECK(hipMalloc((void **)nullptr, 4) == hipErrorInvalidValue && hipMalloc(&pointer, ~0UL) == hipErrorOutOfMemory);
  CHECK(hipMalloc(&pointer, 0) == hipSuccess && !pointer && hipFree(nullptr) == hipSuccess);

  CHECK(hipMemcpy(data, nullptr, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  CHECK(hipMemcpy(data, host, 4, (hipMemcpyKind)7) == hipErrorInvalidMemcpyDirection);
  CHECK(hipMemcpy2D(data, 4, host, 8, 8, 2, hipMemcpyHostToDevice) == hipErrorInvalidPitchValue);
  CHECK(hipMemcpyToSymbol(host, host, 4) == hipErrorInvalidSymbol);
  CHECK(hipHostUnregister(host) == hipErrorHostMemoryNotRegistered &&
        hipStreamDestroy(nullptr) == hipErrorInvalidHandle);
  fill<<<1, 2048>>>(data, 1);
  CHECK(hipGetLastError() == hipErrorInvalidConfiguration);
  CHECK(hipLaunchKernel(host, 1, 1, nullptr, 0, nullptr) == hipErrorInvalidDeviceFunction);
  CHECK(!strcmp(hipGetErrorName(hipErrorNotReady), "hipErrorNotReady"));
  fill<<<1, N>>>(data, 1);
  OK(hipFree(data));
}

SCENARIO(clean_copies_and_fills_move_the_right_bytes) {
  ints from = iota(), back(N);
  int *a = to_device(from), *b = zeros(), *rows;
  size_t pitch;
  OK(hipMemcpy(b, a, N * 4, hipMemcpyDefault));
  add<<<1, N>>>(b, a);
  CHECK(to_host(b, N)[100] == 200);
  OK(hipMemset(b, 1, N * 4));
  CHECK(all_are(b, 0x01010101));
  OK(hipMemsetD16((hipDeviceptr_t)b, 0x1234, N * 2));
  CHECK(all_are(b, 0x12341234));
  OK(hipMemsetD32Async((hipDeviceptr_t)b, -7, N, nullptr));
  CHECK(all_are(b, -7));
  OK(hipMallocPitch((void **)&rows, &pitch, 64, 16));
  OK(hipMemcpy2D(rows, pitch, from.data(), 64, 64, 16, hipMemcpyHostToDevice));
  OK(hipMemset2D(rows, pitch, 0, 8, 3));
  OK(hipMemcpy2DAsync(back.data(), 64, rows, pitch, 64, 16, hipMemcpyDeviceToHost, nullptr));
  for (int i = 0; i < N; i++) CHECK(back[i] == (i < 48 && i % 16 < 2 ? 0 : i));
  hipMemcpy3DParms volume = {};
  volume.srcPtr = make_hipPitchedPtr(a, 16, 16, 8);
  volume.srcPos = make_hipPos(4, 1, 2);
  volume.dstPtr = make_hipPitchedPtr(back.data(), 8, 8, 2);
  volume.extent = make_hipExtent(8, 2, 2);
  volume.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&volume));
  CHECK(ints(back.begin(), back.begin() + 8) == (ints{69, 70, 73, 74, 101, 102, 105, 106}));
}

SCENARIO(clean_kernels_reach_every_kind_of_memory) {
  int *host = pinned(N), *managed, *pooled, *mapped;
  ints own = iota();
  hipStream_t stream = new_stream();
  OK(hipMallocManaged(&managed, N * 4));
  OK(hipHostRegister(own.data(), N * 4, 0));
  CHECK(hipHostRegister(own.data(), 4, 0) == hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostGetDevicePointer((void **)&mapped, own.data(), 0));
  OK(hipMallocAsync((void **)&pooled, N * 4, stream));
  for (int i = 0; i < N; i++) managed[i] = 1000;
  fill<<<1, N, 0, stream>>>(pooled, 5);
  add<<<1, N, 0, stream>>>(managed, pooled);
  add<<<1, N, 0, stream>>>(managed, mapped);
  OK(hipFreeAsync(pooled, stream));
  OK(hipMemcpyAsync(host, managed, N * 4, hipMemcpyDefault, stream));
  OK(hipStreamSynchronize(stream));
  CHECK(host[9] == 1014 && managed[9] == 1014);
  hipPointerAttribute_t of_host, of_device, of_managed;
  OK(hipPointerGetAttributes(&of_host, host + 1));
  OK(hipPointerGetAttributes(&of_device, zeros()));
  OK(hipPointerGetAttributes(&of_managed, managed));
#if HIP_VERSION_MAJOR < 6
#define type memoryType
#endif
  CHECK(of_host.type == hipMemoryTypeHost && of_device.type == hipMemoryTypeDevice);
#undef type
  CHECK(of_host.hostPointer == host + 1 && of_managed.isManaged && !of_device.isManaged);
  OK(hipHostUnregister(own.data()));
  OK(hipHostFree(host));
  OK(hipDeviceReset());
  size_t bytes;
  CHECK(hipMemPtrGetInfo(managed, &bytes) == hipErrorInvalidValue);
}

__device__ int total = 3;
__constant__ int weights[4];
__managed__ int shared_total = 40;
__global__ void weigh() { total += weights[2], shared_total += 2; }

SCENARIO(clean_symbols_are_shared_with_the_host) {
  int weight = 7, result;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), &weight, 4, 8));
  weigh<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&result, HIP_SYMBOL(total), 4));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(weights)));
  CHECK(result == 10 && shared_total == 42 && size == 16);
}

SCENARIO(clean_events_time_and_order_work) {
  int *data = zeros(), *flag = pinned();
  hipStream_t stream = new_stream(hipStreamNonBlocking);
  hipEvent_t start = recorded(stream), never;
  await_flag<<<1, 1, 0, stream>>>(flag);
  fill<<<1, N, 0, stream>>>(data, 2);
  hipEvent_t stop = recorded(stream);
  float milliseconds;
  CHECK(hipEventQuery(stop) == hipErrorNotReady && hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(hipEventElapsedTime(&milliseconds, start, stop) == hipErrorNotReady);
  OK(hipGetLastError());
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  while (hipEventQuery(stop) == hipErrorNotReady) {
  }
  CHECK(all_are(data, 2));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  OK(hipEventCreate(&never));
  CHECK(milliseconds > 0 && hipEventElapsedTime(&milliseconds, start, never) == hipErrorInvalidHandle);
  OK(hipEventSynchronize(never));
}

SCENARIO(clean_a_callback_runs_between_its_neighbours) {
  int *value = pinned();
  hipStream_t stream = new_stream();
  for (int i = 0; i < 3; i++) {
    count_up<<<1, 1, 0, stream>>>(value);
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *data) { *(int *)data *= 10; }, value, 0));
  }
  OK(hipStreamSynchronize(stream));
  CHECK(*value == 1110);
}

SCENARIO(clean_the_null_stream_orders_blocking_streams) {
  int *data = zeros();
  count_up<<<1, 1, 0, new_stream()>>>(data);
  count_up<<<1, 1>>>(data);
  count_up<<<1, 1, 0, hipStreamPerThread>>>(data);
  CHECK(to_host(data, 1)[0] == 3);
}

// The last workgroup to arrive opens the gate, which all must be resident to see.
__global__ void meet(unsigned *arrived) {
  atomicAdd(arrived, 1);
  while (__hip_atomic_load(arrived, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < gridDim.x) {
  }
}

SCENARIO(clean_a_cooperative_grid_is_resident_or_refused) {
  int *arrived = zeros(), blocks, grid, block;
  void *arguments[] = {&arrived};
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, meet, 1, 0));
  int most = blocks * attribute(hipDeviceAttributeMultiprocessorCount);
  CHECK(hipLaunchCooperativeKernel((void *)meet, most + 1, 1, arguments, 0, nullptr) ==
        hipErrorCooperativeLaunchTooLarge);
  OK(hipLaunchCooperativeKernel((void *)meet, 200, 1, arguments, 0, nullptr));
  CHECK(to_host(arrived, 1)[0] == 200);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, meet, 0, 0));
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (void *)reverse<true>));
  CHECK(block == 1024 && grid > 0 && attributes.sharedSizeBytes == N * 4 && attributes.numRegs > 0);
}

__global__ void mirror_twice(int *data, int *spare) {
  int own = blockIdx.x * N + threadIdx.x, opposite = gridDim.x * N - 1 - own;
  spare[own] = data[opposite] + 1;
  __ockl_grid_sync(); // grid.sync(), whose header Triton's copy of HIP 7.1 lacks
#if HIP_VERSION_MAJOR >= 7
  __threadfence(); // its device library acquires only before the barrier
#endif
  data[own] = spare[opposite] * 2;
}

SCENARIO(clean_a_grid_barrier_orders_workgroups) {
  int *data = to_device(iota(40 * N)), *spare = zeros(40 * N);
  void *arguments[] = {&data, &spare};
  OK(hipLaunchCooperativeKernel((void *)mirror_twice, 40, N, arguments, 0, nullptr));
  ints result = to_host(data, 40 * N);
  for (int i = 0; i < 40 * N; i++) CHECK(result[i] == 2 * i + 2);
}

SCENARIO(clean_the_other_forms_of_launch_run) {
  int *data = zeros();
  hipEvent_t start = recorded(nullptr), stop = recorded(nullptr);
  float milliseconds;
  void *arguments[] = {&data};
  OK(hipExtLaunchKernel((void *)count_up, 1, 1, arguments, 0, nullptr, start, stop, 0));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  OK(hipConfigureCall(1, 1));
  OK(hipSetupArgument(&data, sizeof data, 0));
  OK(hipLaunchByPtr((void *)count_up));
  hipLaunchParams on_one = {(void *)count_up, 1, 1, arguments, 0, new_stream()};
  OK(hipLaunchCooperativeKernelMultiDevice(&on_one, 1, 0));
  CHECK(milliseconds > 0 && to_host(data, 1)[0] == 3);
#if HIP_VERSION_MAJOR >= 7
  hipLaunchConfig_t config = {1, 1};
  hipFunction_t function;
  OK(hipLaunchKernelEx(&config, count_up, data));
  OK(hipGetFuncBySymbol(&function, (void *)count_up));
  OK(hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments));
  OK(hipLaunchHostFunc(nullptr, [](void *out) { *(float *)out = 0; }, &milliseconds));
  CHECK(to_host(data, 1)[0] == 5 && milliseconds == 0);
#endif
}

SCENARIO(clean_calls_are_found_by_name) {
  auto find = (hipError_t (*)(const char *, void **, int, uint64_t, int *))dlsym(RTLD_DEFAULT, "hipGetProcAddress");
  void *found;
  int status;
  CHECK(!find("hipGetDeviceProperties", &found, 600, 0, &status) && !status);
  CHECK(found == dlvsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600", "hip_6.0"));
  CHECK(find("hipNoSuchCall", &found, 600, 0, &status) == hipErrorInvalidValue && status == 1);
  fill<<<1, N>>>(zeros(), 1);
}

// The module is the file that follows: it has `int bias` and `scale(int *out, char factor, int offset)`.
SCENARIO(module) {
  hipModule_t module;
  hipFunction_t scale;
  hipDeviceptr_t bias;
  size_t size;
  CHECK(hipModuleLoad(&module, "/no/such/file") == hipErrorFileNotFound);
  CHECK(hipModuleLoadData(&module, "not code") == hipErrorInvalidImage);
  OK(hipModuleLoad(&module, operands[0]));
  CHECK(hipModuleGetFunction(&scale, module, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&scale, module, "scale"));
  OK(hipModuleGetGlobal(&bias, &size, module, "bias"));
  OK(hipMemsetD32(bias, 100, size / 4));
  struct {
    int *out;
    char factor;
    int offset;
  } packed = {to_device(ints(N, 1)), 3, 4};
  size = sizeof packed;
  void *arguments[] = {&packed.out, &packed.factor, &packed.offset};
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(scale, 1, 1, 1, N, 1, 1, 0, nullptr, arguments, nullptr));
  OK(hipModuleLaunchKernel(scale, 1, 1, 1, N, 1, 1, 0, nullptr, nullptr, extra));
  CHECK(all_are(packed.out, 107 * 3 + 104));
  OK(hipModuleUnload(module));
  CHECK(hipModuleLaunchKernel(scale, 1, 1, 1, N, 1, 1, 0, nullptr, arguments, nullptr) == hipErrorInvalidHandle);
}
