// The machine's HIP runtime, opened at run time so that the build does not need one.
#pragma once

#include "support/error.h"

// The values of hip_runtime_api.h. tests/e2e/stand_in_hip.c holds these and the signatures against that header.
enum {
  HIP_OK = 0,
  HIP_ERROR_DEINITIALIZED = 4,
  HIP_ERROR_NO_DEVICE = 100,
  HIP_ERROR_INVALID_DEVICE = 101,
  HIP_ERROR_ECC = 214,
  HIP_ERROR_ILLEGAL_ADDRESS = 700,
  HIP_ERROR_LAUNCH_TIMEOUT = 702,
  HIP_ERROR_CONTEXT_DESTROYED = 709,
  HIP_ERROR_ASSERT = 710,
  HIP_ERROR_LAUNCH_FAILURE = 719,
  HIP_HOST_TO_DEVICE = 1,
  HIP_DEVICE_TO_HOST = 2,
  HIP_LIMIT_STACK_SIZE = 0,
  HIP_EXTRA_POINTER = 1,
  HIP_EXTRA_SIZE = 2,
  HIP_EXTRA_END = 3,
};

// Each row is a function's name and its parameters; all return hipError_t.
#define HIP_NEEDED_CALLS(CALL)                                                                                         \
  CALL(hipGetDeviceCount, int *count)                                                                                  \
  CALL(hipSetDevice, int device)                                                                                       \
  CALL(hipMalloc, void **address, size_t bytes)                                                                        \
  CALL(hipMemcpy, void *to, const void *from, size_t bytes, unsigned direction)                                        \
  CALL(hipModuleLoadData, struct ihipModule_t **module, const void *image)                                             \
  CALL(hipModuleGetFunction, struct ihipModuleSymbol_t **function, struct ihipModule_t *module, const char *name)      \
  CALL(hipModuleLaunchKernel, struct ihipModuleSymbol_t *function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,    \
       u32 block_y, u32 block_z, u32 lds, struct ihipStream_t *stream, void **parameters, void **extra)                \
  CALL(hipDeviceSynchronize, void)

// These may be missing, and are then NULL.
#define HIP_OPTIONAL_CALLS(CALL)                                                                                       \
  CALL(hipInit, unsigned flags)                                                                                        \
  CALL(hipDeviceGetName, char *name, int room, int device)                                                             \
  CALL(hipRuntimeGetVersion, int *version)                                                                             \
  CALL(hipModuleGetGlobal, void **address, size_t *bytes, struct ihipModule_t *module, const char *name)               \
  CALL(hipFree, void *address)                                                                                         \
  CALL(hipModuleUnload, struct ihipModule_t *module)

// And these are not in the C header of HIP 5.2.
#define HIP_LATER_CALLS(CALL)                                                                                          \
  CALL(hipDeviceSetLimit, unsigned limit, size_t value)                                                                \
  CALL(hipDrvLaunchKernelEx, const struct hip_launch_config *config, struct ihipModuleSymbol_t *function,              \
       void **parameters, void **extra)                                                                                \
  CALL(hipExtModuleLaunchKernel, struct ihipModuleSymbol_t *function, u32 items_x, u32 items_y, u32 items_z,           \
       u32 block_x, u32 block_y, u32 block_z, size_t lds, struct ihipStream_t *stream, void **parameters,              \
       void **extra, void *start, void *stop, u32 flags)

struct ihipModule_t;
struct ihipModuleSymbol_t;
struct ihipStream_t;

// hipLaunchAttribute and HIP_LAUNCH_CONFIG, as in HIP 7.1. Its header does not name the cluster's attribute yet;
// the number is the one that Triton's driver passes.
enum { HIP_ATTRIBUTE_CLUSTER = 4 };
struct hip_launch_attribute {
  u32 id;
  _Alignas(8) u32 value[16];
};
struct hip_launch_config {
  u32 grid[3], block[3], lds;
  struct ihipStream_t *stream;
  struct hip_launch_attribute *attributes;
  u32 attribute_count;
};

struct hip_runtime {
#define MEMBER(name, ...) unsigned (*name)(__VA_ARGS__);
  HIP_NEEDED_CALLS(MEMBER)
  HIP_OPTIONAL_CALLS(MEMBER)
  HIP_LATER_CALLS(MEMBER)
#undef MEMBER
  const char *(*hipGetErrorName)(unsigned status);
  const char *path;
};

// `path` may be NULL, for the runtime that a HIP program would get. It is never closed.
bool hip_runtime_open(struct hip_runtime *hip, const char *path, struct error *error);
