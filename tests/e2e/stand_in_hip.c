// A stand-in for a HIP runtime and its GPU, for the tests of `consan-emu hardware`. Every kernel is taken for
// add(int *out, const int *in, int n). The environment says how it goes:
//
//   STAND_IN          absent, refuse, hang, fault, abort, trap, crash, lose, hang-and-lose, vary; otherwise it finishes
//   STAND_IN_STATE    a file that outlives the process: it has a byte for each launch so far
//   STAND_IN_OUTPUT   a file whose bytes the kernel writes to `out` instead
//   STAND_IN_LOG      text to print at exit, as ConSan does
#define __HIP_PLATFORM_AMD__
#include "tools/hardware/hip_runtime.h"

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAME_SIGNATURE(name, ...)                                                                                      \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned(__VA_ARGS__)), #name);
HIP_NEEDED_CALLS(SAME_SIGNATURE)
HIP_OPTIONAL_CALLS(SAME_SIGNATURE)

#define SAME_VALUE(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #theirs)
SAME_VALUE(HIP_OK, hipSuccess);
SAME_VALUE(HIP_ERROR_DEINITIALIZED, hipErrorDeinitialized);
SAME_VALUE(HIP_ERROR_NO_DEVICE, hipErrorNoDevice);
SAME_VALUE(HIP_ERROR_INVALID_DEVICE, hipErrorInvalidDevice);
SAME_VALUE(HIP_ERROR_ECC, hipErrorECCNotCorrectable);
SAME_VALUE(HIP_ERROR_ILLEGAL_ADDRESS, hipErrorIllegalAddress);
SAME_VALUE(HIP_ERROR_LAUNCH_TIMEOUT, hipErrorLaunchTimeOut);
SAME_VALUE(HIP_ERROR_CONTEXT_DESTROYED, hipErrorContextIsDestroyed);
SAME_VALUE(HIP_ERROR_ASSERT, hipErrorAssert);
SAME_VALUE(HIP_ERROR_LAUNCH_FAILURE, hipErrorLaunchFailure);
SAME_VALUE(HIP_HOST_TO_DEVICE, hipMemcpyHostToDevice);
SAME_VALUE(HIP_DEVICE_TO_HOST, hipMemcpyDeviceToHost);

// So that a device address is no good on the host, nor a host address on the device.
#define DEVICE_BIT ((uintptr_t)1 << 62)
static void *on_host(const void *address) { return (void *)((uintptr_t)address ^ DEVICE_BIT); }

static bool has_launched;
static void *allocations[16]; // where a leak checker can see them
static size_t allocation_count;

static bool is(const char *mode) { return getenv("STAND_IN") && !strcmp(getenv("STAND_IN"), mode); }

static int launches(void) {
  struct stat status;
  return stat(getenv("STAND_IN_STATE"), &status) ? 0 : (int)status.st_size;
}

hipError_t hipGetDeviceCount(int *count) {
  *count = !is("absent") && !((is("lose") || is("hang-and-lose")) && launches());
  return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipSetDevice(int device) { return device ? hipErrorInvalidDevice : hipSuccess; }

hipError_t hipDeviceGetName(char *name, int room, UNUSED hipDevice_t device) {
  snprintf(name, (size_t)room, "Stand-in 9000");
  return hipSuccess;
}

hipError_t hipMalloc(void **address, size_t bytes) {
  if (allocation_count == COUNT_OF(allocations)) return hipErrorOutOfMemory;
  allocations[allocation_count] = memset(malloc(bytes), 0xcd, bytes);
  *address = on_host(allocations[allocation_count++]);
  return hipSuccess;
}

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind direction) {
  if (direction == hipMemcpyHostToDevice) memcpy(on_host(to), from, bytes);
  else memcpy(to, on_host(from), bytes);
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  *module = (hipModule_t)image;
  return is("refuse") || memcmp(image, "\177ELF", 4) != 0 ? hipErrorNoBinaryForGpu : hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, UNUSED const char *name) {
  *function = (hipFunction_t)module;
  return hipSuccess;
}

static void run_kernel(const void *bytes, size_t size, u32 items) {
  struct {
    int *out, *in, n;
  } arguments = {0};
  memcpy(&arguments, bytes, MIN(size, sizeof arguments));
  int *out = on_host(arguments.out), *in = on_host(arguments.in);
  FILE *output = getenv("STAND_IN_OUTPUT") ? fopen(getenv("STAND_IN_OUTPUT"), "r") : NULL;
  if (output && (fread(out, sizeof *out, items, output) != items || fclose(output))) abort();
  for (u32 i = 0; !output && i < items; i++) out[i] = in[i] + arguments.n;
  if (is("vary") && launches() == 2) out[5]++;
}

hipError_t hipModuleLaunchKernel(UNUSED hipFunction_t function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                                 u32 block_y, u32 block_z, UNUSED u32 lds, UNUSED hipStream_t stream, void **parameters,
                                 void **extra) {
  if (parameters || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != HIP_LAUNCH_PARAM_END || block_x * block_y * block_z > 1024)
    return hipErrorInvalidValue;
  FILE *state = fopen(getenv("STAND_IN_STATE"), "a");
  if (!state || fputc('.', state) == EOF || fclose(state)) abort();
  has_launched = true;
  run_kernel(extra[1], *(size_t *)extra[3], grid_x * grid_y * grid_z * block_x * block_y * block_z);
  return hipSuccess;
}

hipError_t hipDeviceSynchronize(void) {
  if (!has_launched) return hipSuccess;
  while (is("hang") || is("hang-and-lose")) pause();
  if (is("abort")) fputs("Memory access fault by GPU node-1 on address 0x1000.\n", stderr);
  if (is("abort") || is("crash")) abort();
  return is("fault") ? hipErrorIllegalAddress : is("trap") ? hipErrorAssert : is("lose") ? hipErrorUnknown : hipSuccess;
}

__attribute__((destructor)) static void print_log(void) {
  if (has_launched && getenv("STAND_IN_LOG")) fputs(getenv("STAND_IN_LOG"), stderr);
}
