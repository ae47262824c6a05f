// A device, its properties in both layouts, its attributes and its limits.
#include "tools/hip/device.h"

#include "tools/common/input_limits.h"
#include "tools/hip/memory.h"
#include "tools/hip/modules.h"
#include "tools/hip/streams.h"
#include "tools/launch/code_file.h"

#include <dlfcn.h>
#include <string.h>

enum property_layout { LAYOUT_OLD, LAYOUT_R0600 };
static const struct {
  size_t size, architecture_name_at;
} layouts[] = {{792, 396}, {1472, 1160}};

enum { NAME_BYTES = 256, CLOCK_KHZ = 1000000, DEFAULT_HEAP_BYTES = 8 << 20 };
enum { LAST_CUDA_ATTRIBUTE = 94, FIRST_AMD_ATTRIBUTE = 10000, LAST_AMD_ATTRIBUTE = 10031, NO_ATTRIBUTE = -1 };

const struct target *runtime_target(void) {
  if (runtime.target) return runtime.target;
  runtime.target = runtime.options.target ? target_named(runtime.options.target) : registered_target();
  return runtime.target = runtime.target ?: target_named("gfx942");
}

static int library_major(void) {
  Dl_info library;
  const char *suffix = dladdr(layouts, &library) ? strrchr(library.dli_fname, '.') : NULL;
  return suffix && (suffix[1] == '5' || suffix[1] == '6') ? suffix[1] - '0' : 7;
}

bool is_hip_5(void) { return library_major() == 5; }

// The newest of each series whose headers we have read.
static int hip_version(void) { return library_major() * 10000000 + (library_major() == 7 ? 1 : 2) * 100000; }

struct property {
  int attribute;
  u16 at[2]; // in each layout, or 0
  u8 size;
  u64 value;
};

// Whatever has no row is 0: textures, surfaces, IPC and access to pageable memory, which we lack.
static struct property property_at(size_t index, int device) {
  const struct target *target = runtime_target();
  u64 unit_waves = (u64)target->simd_waves * target->unit_simds, major = target->major;
  // clang-format off
  const struct property properties[] = {
    {84,    {256, 288},  8, DEVICE_MEMORY_BYTES},            // totalGlobalMem
    {74,    {264, 296},  8, target->max_lds},                // sharedMemPerBlock
    {75,    {0,   696},  8, target->max_lds},                // sharedMemPerBlockOptin
    {76,    {0,   640},  8, target->unit_lds},               // sharedMemPerMultiprocessor
    {10002, {376, 1416}, 8, target->unit_lds},               // maxSharedMemoryPerMultiProcessor
    {83,    {320, 352},  8, INT32_MAX},                      // totalConstMem
    {58,    {712, 312},  8, INT32_MAX},                      // memPitch
    {81,    {720, 368},  8, PITCH_ALIGNMENT},                // textureAlignment
    {82,    {728, 376},  8, PITCH_ALIGNMENT},                // texturePitchAlignment
    {71,    {272, 304},  4, 65536},                          // regsPerBlock
    {72,    {0,   648},  4, (u64)target->simd_vgprs * target->wave_size * target->unit_simds}, // regsPerMultiprocessor
    {87,    {276, 308},  4, target->wave_size},              // warpSize
    {56,    {280, 320},  4, MAX_BLOCK},                      // maxThreadsPerBlock
    {26,    {284, 324},  4, MAX_BLOCK},                      // maxThreadsDim
    {27,    {288, 328},  4, MAX_BLOCK},
    {28,    {292, 332},  4, MAX_BLOCK},
    {29,    {296, 336},  4, INT32_MAX},                      // maxGridSize
    {30,    {300, 340},  4, 65536},
    {31,    {304, 344},  4, 65536},
    {63,    {336, 388},  4, target->units},                  // multiProcessorCount
    {10015, {0,   0},    4, target->units},                  // PhysicalMultiProcessorCount
    {57,    {344, 624},  4, unit_waves * target->wave_size}, // maxThreadsPerMultiProcessor
    {25,    {0,   712},  4, unit_waves},                     // maxBlocksPerMultiProcessor
    {23,    {328, 360},  4, major},
    {61,    {332, 364},  4, target->minor},
    {5,     {308, 348},  4, CLOCK_KHZ},                      // clockRate
    {10000, {352, 1424}, 4, CLOCK_KHZ},                      // clockInstructionRate
    {10017, {0,   0},    4, CLOCK_KHZ / 10},                 // WallClockRate
    {60,    {312, 608},  4, CLOCK_KHZ},                      // memoryClockRate
    {59,    {316, 612},  4, 256},                            // memoryBusWidth
    {19,    {340, 616},  4, 4 << 20},                        // l2CacheSize
    {0,     {740, 580},  4, target->has_ecc},                // ECCEnabled
    {10018, {0,   0},    4, 1},                              // NumberOfXccs
    {10019, {0,   0},    4, target->max_vgprs},              // MaxAvailableVgprsPerThread
    {8,     {360, 576},  4, true},                           // concurrentKernels
    {10,    {656, 688},  4, true},                           // cooperativeLaunch
    {3,     {388, 400},  4, true},                           // canMapHostMemory
    {24,    {772, 652},  4, true},                           // managedMemory
    {9,     {780, 676},  4, true},                           // concurrentManagedAccess
    {13,    {776, 708},  4, true},                           // directManagedMemAccessFromHost
    {85,    {0,   604},  4, true},                           // unifiedAddressing
    {12,    {0,   384},  4, true},                           // deviceOverlap
    {2,     {0,   600},  4, 2},                              // asyncEngineCount
    {15,    {0,   664},  4, true},                           // hostNativeAtomicSupported
    {4,     {0,   684},  4, true},                           // canUseHostPointerForRegisteredMem
    {90,    {0,   728},  4, true},                           // hostRegisterSupported
    {78,    {0,   628},  4, true},                           // streamPrioritiesSupported
    {88,    {0,   744},  4, true},                           // memoryPoolsSupported
        {89,    {0,   0},    4, true},                           // VirtualMemoryManagementSupported
    {67,    {368, 584},  4, (u64)device},                    // pciBusID
    {NO_ATTRIBUTE, {0,   772},  4, target->has_clusters},    // clusterLaunch
    {NO_ATTRIBUTE, {356, 1428}, 4, 0x97ff},                  // arch: a bit for each feature that AMD GPUs have
    {0},
  };
  // clang-format on
  return properties[index];
}

// As in gfx942:sramecc+:xnack-, with a data-centre GPU's usual settings unless --target gives others.
static struct short_text architecture_name(void) {
  const struct target *target = runtime_target();
  const char *given = runtime.options.features ?: "";
  if (!target->has_agprs) return short_format("%s", target->name);
  return short_format("%s:sramecc%c:xnack%c", target->name, strstr(given, "sramecc-") ? '-' : '+',
                      strstr(given, "xnack+") ? '+' : '-');
}

static hip_status get_name(char *name, int length, int device) {
  if (!name || length <= 0) return hipErrorInvalidValue;
  if (is_gpu(device)) snprintf(name, (size_t)length, "consan-emu %s", runtime_target()->name);
  return check_gpu(device);
}

static hip_status get_properties(char *properties, int device, enum property_layout layout) {
  if (!properties || !is_gpu(device)) return properties ? hipErrorInvalidDevice : hipErrorInvalidValue;
  memset(properties, 0, layouts[layout].size);
  snprintf(properties + layouts[layout].architecture_name_at, NAME_BYTES, "%s", architecture_name().text);
  struct property property;
  for (size_t i = 0; (property = property_at(i, device)).size; i++)
    if (property.at[layout]) memcpy(properties + property.at[layout], &property.value, property.size);
  return get_name(properties, NAME_BYTES, device);
}

static hip_status get_attribute(int *value, int attribute, int device) {
  if (!value || attribute < 0 || attribute > LAST_AMD_ATTRIBUTE ||
      (attribute > LAST_CUDA_ATTRIBUTE && attribute < FIRST_AMD_ATTRIBUTE))
    return hipErrorInvalidValue;
  if (!is_gpu(device)) return hipErrorInvalidDevice;
  struct property property;
  for (size_t i = 0; (property = property_at(i, device)).size && property.attribute != attribute;) i++;
  return ANSWER(value, (int)MIN(property.value, INT32_MAX));
}

// hipLimitStackSize, hipLimitPrintfFifoSize and hipLimitMallocHeapSize.
static hip_status get_limit(size_t *value, u32 limit) {
  const u64 limits[] = {runtime.stack_limit ?: DEFAULT_STACK_BYTES,
                        runtime.services.printf_bytes ?: SERVICES_PRINTF_BYTES,
                        runtime.heap_limit ?: DEFAULT_HEAP_BYTES};
  return limit < COUNT_OF(limits) ? ANSWER(value, limits[limit]) : hipErrorUnsupportedLimit;
}

static hip_status set_limit(u32 limit, size_t value) {
  u64 *const limits[] = {&runtime.stack_limit, &runtime.services.printf_bytes, &runtime.heap_limit};
  const u64 most[] = {MAX_STACK_BYTES, INT32_MAX, DEVICE_MEMORY_BYTES};
  if (limit >= COUNT_OF(limits)) return hipErrorUnsupportedLimit;
  return value > most[limit] ? hipErrorInvalidValue : ANSWER(limits[limit], value);
}

#define BUS_ID "0000:%02x:00.0"

static hip_status get_bus_id(char *text, int length, int device) {
  if (!is_gpu(device)) return hipErrorInvalidDevice;
  return text && length > 0 && snprintf(text, (size_t)length, BUS_ID, device) < length ? hipSuccess
                                                                                       : hipErrorInvalidValue;
}

static hip_status find_bus_id(int *device, const char *text) {
  for (int gpu = 0; text && is_gpu(gpu); gpu++)
    if (!strcasecmp(text, short_format(BUS_ID, gpu).text)) return ANSWER(device, gpu);
  return hipErrorInvalidValue;
}

static hip_status reset(u32 gpu) {
  synchronize_gpu(gpu);
  free_blocks_of(gpu);
  for (u32 peer = 0; peer < gpu_count(); peer++) runtime.gpus[peer].visitors &= ~(1ULL << gpu);
  open_all_blocks();

  return hipSuccess;
}

static hip_status make_current(int device) { return check_gpu(device) ?: (caller.gpu = (u32)device, hipSuccess); }

static hip_status set_flags(u32 flags) {
  enum { SCHEDULE = 7, ALL = 0x1f };
  return flags & ~ALL || __builtin_popcount(flags & SCHEDULE) > 1
             ? hipErrorInvalidValue
             : (runtime.gpus[caller.gpu].flags = flags, hipSuccess);
}

struct uuid {
  char bytes[16];
};

enum { ATTRIBUTE_MAJOR = 23, ATTRIBUTE_MINOR = 61, LAST_CACHE_CONFIG = 3 };

HIP_CALL(hipInit, (u32 flags), flags ? hipErrorInvalidValue : hipSuccess)
HIP_CALL(hipDriverGetVersion, (int *version), ANSWER(version, hip_version()))
HIP_CALL(hipRuntimeGetVersion, (int *version), ANSWER(version, hip_version()))
HIP_CALL(hipGetDeviceCount, (int *count), ANSWER(count, (int)gpu_count()))
HIP_CALL(hipGetDevice, (int *device), ANSWER(device, (int)caller.gpu))
HIP_CALL(hipSetDevice, (int device), make_current(device))
HIP_CALL(hipDeviceGet, (int *device, int ordinal), check_gpu(ordinal) ?: ANSWER(device, ordinal))
HIP_CALL(hipChooseDevice, (int *device, const void *wanted), wanted ? ANSWER(device, 0) : hipErrorInvalidValue)
HIP_CALL(hipChooseDeviceR0600, (int *device, const void *wanted), wanted ? ANSWER(device, 0) : hipErrorInvalidValue)
HIP_CALL(hipGetDeviceProperties, (char *properties, int device), get_properties(properties, device, LAYOUT_OLD))
HIP_CALL(hipGetDevicePropertiesR0000, (char *properties, int device), get_properties(properties, device, LAYOUT_OLD))
HIP_CALL(hipGetDevicePropertiesR0600, (char *properties, int device), get_properties(properties, device, LAYOUT_R0600))
HIP_CALL(hipDeviceGetAttribute, (int *value, int attribute, int device), get_attribute(value, attribute, device))
HIP_CALL(hipDeviceGetName, (char *name, int length, int device), get_name(name, length, device))
HIP_CALL(hipDeviceGetUuid, (struct uuid * uuid, int device),
         check_gpu(device) ?: ANSWER(uuid, (struct uuid){{(char)(device + 1)}}))
HIP_CALL(hipDeviceGetByPCIBusId, (int *device, const char *text), find_bus_id(device, text))
HIP_CALL(hipDeviceGetPCIBusId, (char *text, int length, int device), get_bus_id(text, length, device))
HIP_CALL(hipDeviceTotalMem, (size_t *bytes, int device), check_gpu(device) ?: ANSWER(bytes, DEVICE_MEMORY_BYTES))
HIP_CALL(hipDeviceComputeCapability, (int *major, int *minor, int device),
         get_attribute(major, ATTRIBUTE_MAJOR, device) ?: get_attribute(minor, ATTRIBUTE_MINOR, device))

HIP_CALL(hipDeviceGetLimit, (size_t *value, u32 limit), get_limit(value, limit))
HIP_CALL(hipDeviceSetLimit, (u32 limit, size_t value), set_limit(limit, value))
HIP_CALL(hipGetDeviceFlags, (u32 * flags), ANSWER(flags, runtime.gpus[caller.gpu].flags))
HIP_CALL(hipSetDeviceFlags, (u32 flags), set_flags(flags))
HIP_CALL(hipDeviceReset, (void), reset(caller.gpu))
// Hints, which AMD's devices ignore too.
HIP_CALL(hipDeviceGetCacheConfig, (int *config), ANSWER(config, 0))
HIP_CALL(hipDeviceSetCacheConfig, (u32 config), config > LAST_CACHE_CONFIG ? hipErrorInvalidValue : hipSuccess)
HIP_CALL(hipDeviceGetSharedMemConfig, (int *config), ANSWER(config, 1))
HIP_CALL(hipDeviceSetSharedMemConfig, (u32 config), config > 2 ? hipErrorInvalidValue : hipSuccess)

// A device has one context, and a thread's current one is that of its current device.
static hip_status get_context(struct gpu **context, int device) {
  return check_gpu(device) ?: ANSWER(context, &runtime.gpus[device]);
}
static int device_of(const struct gpu *context) {
  return (int)MIN(((uintptr_t)context - (uintptr_t)runtime.gpus) / sizeof *context, INT32_MAX);
}
static hip_status check_context(const struct gpu *context) {
  return is_gpu(device_of(context)) ? hipSuccess : hipErrorInvalidContext;
}

static _Thread_local struct {
  u32 gpus[16], count;
} pushed;

static hip_status push_context(const struct gpu *context) {
  if (check_context(context)) return hipErrorInvalidContext;
  pushed.gpus[pushed.count++ % COUNT_OF(pushed.gpus)] = caller.gpu;
  return make_current(device_of(context));
}

static hip_status pop_context(struct gpu **context) {
  get_context(context, (int)caller.gpu);
  if (pushed.count) caller.gpu = pushed.gpus[--pushed.count % COUNT_OF(pushed.gpus)];
  return hipSuccess;
}

HIP_CALL(hipCtxCreate, (struct gpu * *context, UNUSED u32 flags, int device),
         get_context(context, device) ?: push_context(*context))
HIP_CALL(hipCtxDestroy, (struct gpu * context), check_context(context))
HIP_CALL(hipCtxGetCurrent, (struct gpu * *context), get_context(context, (int)caller.gpu))
HIP_CALL(hipCtxSetCurrent, (struct gpu * context),
         context ? check_context(context) ?: make_current(device_of(context)) : hipSuccess)
HIP_CALL(hipCtxPushCurrent, (struct gpu * context), push_context(context))
HIP_CALL(hipCtxPopCurrent, (struct gpu * *context), pop_context(context))
HIP_CALL(hipCtxSynchronize, (void), synchronize_gpu(caller.gpu))
HIP_CALL(hipCtxGetDevice, (int *device), ANSWER(device, (int)caller.gpu))
HIP_CALL(hipDevicePrimaryCtxRetain, (struct gpu * *context, int device), get_context(context, device))
HIP_CALL(hipDevicePrimaryCtxRelease, (int device), check_gpu(device))
HIP_CALL(hipDevicePrimaryCtxGetState, (int device, u32 *flags, int *is_active), check_gpu(device) ?: ANSWER(flags, runtime.gpus[device].flags) ?: ANSWER(is_active, true))
