// What a program can ask about a kernel: its attributes and its occupancy.
#include "tools/hip/device.h"
#include "tools/hip/modules.h"

u32 function_occupancy(const struct hip_function *function, u64 block, u64 lds) {
  bool fits = block <= MAX_BLOCK && lds <= runtime_target()->max_lds;
  return fits ? consan_kernel_occupancy(function->loaded, (u32)block, (u32)lds) : 0;
}

u64 dynamic_lds_room(const struct hip_function *function) {
  u32 most = target_named(function->module->object->target)->max_lds;
  return most - MIN(most, function->kernel->descriptor.group_segment_fixed_size);
}

// hipFuncAttributes
struct function_attributes {
  int binary_version, cache_mode;
  size_t constant_bytes, scratch_bytes;
  int most_dynamic_lds, most_block, registers, lds_carveout, ptx_version;
  size_t lds_bytes;
};

static hip_status get_attributes(struct function_attributes *attributes, const struct hip_function *function) {
  if (!function) return hipErrorInvalidDeviceFunction;
  const struct consan_kernel_info *info = consan_kernel_describe(function->loaded);
  struct function_attributes found = {.binary_version = 10 * runtime_target()->major + runtime_target()->minor,
                                      .scratch_bytes = info->scratch_bytes,
                                      .most_dynamic_lds = (int)dynamic_lds_room(function),
                                      .most_block = (int)(info->max_block ?: MAX_BLOCK),
                                      .registers = (int)info->vgprs,
                                      .lds_bytes = info->lds_bytes};
  return ANSWER(attributes, found);
}

static hip_status get_attribute(int *value, u32 attribute, const struct hip_function *function) {
  struct function_attributes all;
  if (get_attributes(&all, function)) return hipErrorInvalidHandle;
  const int values[] = {all.most_block,       (int)all.lds_bytes, (int)all.constant_bytes, (int)all.scratch_bytes,
                        all.registers,        all.ptx_version,    all.binary_version,      all.cache_mode,
                        all.most_dynamic_lds, all.lds_carveout};
  return attribute < COUNT_OF(values) ? ANSWER(value, values[attribute]) : hipErrorInvalidValue;
}

// A launch may use all of the LDS whatever was set, as on AMD's devices.
static hip_status set_attribute(const struct hip_function *function, u32 attribute, int value) {
  enum { MOST_DYNAMIC_LDS = 8, LDS_CARVEOUT = 9 };
  if (!function) return hipErrorInvalidDeviceFunction;
  bool is_valid = attribute == MOST_DYNAMIC_LDS ? value >= 0 && (u64)value <= dynamic_lds_room(function)
                                                : attribute == LDS_CARVEOUT && value >= -1 && value <= 100;
  return is_valid ? hipSuccess : hipErrorInvalidValue;
}

static hip_status get_occupancy(int *blocks, const struct hip_function *function, int block, size_t lds) {
  if (!function) return hipErrorInvalidDeviceFunction;
  return block > 0 ? ANSWER(blocks, (int)function_occupancy(function, (u64)block, lds)) : hipErrorInvalidValue;
}

// The largest of the blocks that keep the most work-items resident.
static hip_status get_best_block(int *grid, int *block, const struct hip_function *function, size_t lds, int limit) {
  if (!function) return hipErrorInvalidDeviceFunction;
  if (!grid || !block) return hipErrorInvalidValue;
  const struct consan_kernel_info *info = consan_kernel_describe(function->loaded);
  u32 most = MIN(limit > 0 ? (u32)limit : MAX_BLOCK, info->max_block ?: MAX_BLOCK), best = 0;
  *grid = *block = 0;
  for (u32 size = most; size; size = (size - 1) / info->wave_size * info->wave_size) {
    u32 blocks = function_occupancy(function, size, lds);
    if (blocks * size <= best) continue;
    best = blocks * size;
    *block = (int)size;
    *grid = (int)(blocks * runtime_target()->units);
  }
  return hipSuccess;
}

#define OCCUPANCY(name)                                                                                                \
  HIP_CALL(name, (int *blocks, void *function, int block, size_t lds),                                                 \
           get_occupancy(blocks, find_function(function), block, lds))
#define BEST_BLOCK(name)                                                                                               \
  HIP_CALL(name, (int *grid, int *block, void *function, size_t lds, int limit),                                       \
           get_best_block(grid, block, find_function(function), lds, limit))
OCCUPANCY(hipOccupancyMaxActiveBlocksPerMultiprocessor)
OCCUPANCY(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
OCCUPANCY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)
OCCUPANCY(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
BEST_BLOCK(hipOccupancyMaxPotentialBlockSize)
BEST_BLOCK(hipModuleOccupancyMaxPotentialBlockSize)
BEST_BLOCK(hipModuleOccupancyMaxPotentialBlockSizeWithFlags)
HIP_CALL(hipFuncGetAttributes, (struct function_attributes * attributes, void *stub),
         get_attributes(attributes, find_function(stub)))
HIP_CALL(hipFuncGetAttribute, (int *value, u32 attribute, void *function),
         get_attribute(value, attribute, find_function(function)))
HIP_CALL(hipFuncSetAttribute, (void *stub, u32 attribute, int value),
         set_attribute(find_function(stub), attribute, value))
HIP_CALL(hipFuncSetCacheConfig, (void *stub), find_function(stub) ? hipSuccess : hipErrorInvalidDeviceFunction)
HIP_CALL(hipFuncSetSharedMemConfig, (void *stub), find_function(stub) ? hipSuccess : hipErrorInvalidDeviceFunction)

static const char *kernel_name(const char *call, const void *stub_or_handle) {
  call_begin(call, false);
  const struct hip_function *function = find_function(stub_or_handle);
  call_end(hipSuccess);
  return function ? function->kernel->name : NULL;
}

EXPORTED const char *hipKernelNameRef(const void *function) { return kernel_name(__func__, function); }
EXPORTED const char *hipKernelNameRefByPtr(const void *stub) { return kernel_name(__func__, stub); }
