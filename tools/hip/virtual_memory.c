// The virtual-memory calls. A reservation is one allocation, of which kernels may touch only what is mapped and opened.
// Physical memory has its bytes in the range where it is mapped, and takes a copy along when it leaves.
#include "tools/hip/device.h"
#include "tools/hip/memory.h"
#include "tools/hip/places.h"
#include "tools/hip/pools.h"

#include <string.h>

enum { GRANULE = 4096, HANDLE_FILE = 1 };

// hipMemAllocationProp
struct physical_properties {
  u32 type, handle_types;
  struct location location;
  void *security;
  u32 flags;
};

struct physical_memory {
  void *handle;
  struct physical_properties properties;
  u64 bytes;
  u32 gpu;
  u32 references; // the program's, and a mapping's
  bool is_mapped;
  u8 *kept; // while it is not mapped, once it has been
};

static struct physical_memory *find_memory(const void *handle) {
  return map_get(&runtime.physical_memory, (uintptr_t)handle);
}

static struct hip_block *reservation_of(const void *pointer, u64 bytes) {
  struct hip_block *block = block_holding(pointer);
  return block && block->kind == BLOCK_RESERVED && bytes && bytes <= block->address + block->bytes - (uintptr_t)pointer
             ? block
             : NULL;
}

const struct mapping *mapping_at(const struct hip_block *block, u64 address) {
  VEC_EACH (mapping, &block->mappings)
    if (address - mapping->address < mapping->bytes) return mapping;
  return NULL;
}

u32 gpu_of_mapping(const struct mapping *mapping) { return mapping->memory->gpu; }

static u64 mapped_bytes(const struct hip_block *block, u64 address, u64 bytes) {
  u64 mapped = 0;
  VEC_EACH (mapping, &block->mappings) {
    u64 start = MAX(address, mapping->address), end = MIN(address + bytes, mapping->address + mapping->bytes);
    mapped += end - MIN(start, end);
  }
  return mapped;
}

bool has_unmapped_part(const void *pointer, u64 bytes) {
  const struct hip_block *block = runtime.has_reserved ? reservation_of(pointer, bytes) : NULL;
  return block && mapped_bytes(block, (uintptr_t)pointer, bytes) < bytes;
}

// The address that the program would like is only a hint.
static hip_status reserve(void **pointer, u64 bytes, u64 alignment, u64 flags) {
  if (!pointer || flags) return hipErrorInvalidValue;
  if (!bytes || bytes % GRANULE || alignment & (alignment - 1)) return hipErrorOutOfMemory;
  alignment = MAX(alignment, GRANULE);
  hip_status status = bytes > INT64_MAX
                          ? hipErrorOutOfMemory
                          : add_block(pointer, bytes + alignment - GRANULE, BLOCK_RESERVED, 0, caller.gpu);
  if (status) return status;
  const struct hip_block *block = block_holding(*pointer);
  consan_set_access(runtime.device, block->address, block->bytes, 0, 0);
  runtime.has_reserved = true;
  return ANSWER(pointer, (void *)round_up(block->address, alignment));
}

static hip_status release(struct physical_memory *memory) {
  if (!memory) return hipErrorInvalidValue;
  if (--memory->references) return hipSuccess;
  runtime.gpus[memory->gpu].used_bytes -= memory->bytes;
  map_remove(&runtime.physical_memory, (uintptr_t)memory->handle);
  free(memory->kept);
  free(memory);
  return hipSuccess;
}

// HIP 5.2 has them in another order, behind a byte that is 0.
static struct physical_properties in_order(const struct physical_properties *given) {
  const struct old_properties {
    u32 compression;
    struct location location;
    u32 handle_types, type;
  } *old = (const void *)given;
  return is_hip_5() && !(u8)old->compression
             ? (struct physical_properties){old->type, old->handle_types, old->location, NULL, 0}
             : *given;
}

static hip_status check_properties(const struct physical_properties *given) {
  return given && in_order(given).type == TYPE_PINNED ? check_location((struct location[]){in_order(given).location})
                                                      : hipErrorInvalidValue;
}

static hip_status create(void **handle, u64 bytes, const struct physical_properties *properties, u64 flags) {
  if (!handle || !bytes || bytes % GRANULE || flags || check_properties(properties)) return hipErrorInvalidValue;
  if (in_order(properties).handle_types > HANDLE_FILE) return hipErrorNotSupported;
  u32 gpu = (u32)in_order(properties).location.device;
  u64 *used = &runtime.gpus[gpu].used_bytes;
  if (bytes > DEVICE_MEMORY_BYTES - *used) return hipErrorOutOfMemory;
  *used += bytes;
  struct physical_memory *memory = NEW(struct physical_memory);
  *memory =
      (struct physical_memory){new_handle(&runtime.physical_memory, memory), *properties, bytes, gpu, .references = 1};
  return ANSWER(handle, memory->handle);
}

static hip_status map(void *pointer, u64 bytes, u64 offset, struct physical_memory *memory, u64 flags) {
  struct hip_block *block = reservation_of(pointer, bytes);
  u64 address = (uintptr_t)pointer;
  if (!block || !memory || offset || flags || bytes > memory->bytes || (address | bytes) % GRANULE ||
      mapped_bytes(block, address, bytes))
    return hipErrorInvalidValue;
  if (memory->is_mapped) process_end_unsupported("the program maps one physical allocation at two addresses at once");
  memory->references++;
  memory->is_mapped = true;
  VEC_PUSH(&block->mappings, (struct mapping){address, bytes, memory, 0, 0});
  if (!memory->kept) return hipSuccess;
  struct hip_stream *stream = private_stream();
  note_place();
  consan_queue_copy(runtime.device, stream_for_work(stream), (struct consan_region){.address = address},
                    (struct consan_region){.host = memory->kept}, bytes, 1);
  return synchronize_stream(stream);
}

static hip_status unmap(void *pointer, u64 bytes) {
  struct hip_block *block = reservation_of(pointer, bytes);
  u64 address = (uintptr_t)pointer;
  const struct mapping *first = block ? mapping_at(block, address) : NULL,
                       *last = block ? mapping_at(block, address + bytes - 1) : NULL;
  if (!first || !last || first->address != address || last->address + last->bytes != address + bytes)
    return hipErrorInvalidValue;
  synchronize_gpu(gpu_of_mapping(first));
  consan_set_access(runtime.device, address, bytes, 0, 0);
  size_t kept = 0;
  VEC_EACH (mapping, &block->mappings) {
    struct physical_memory *memory = mapping->memory;
    if (mapping->address - address >= bytes) {
      block->mappings.items[kept++] = *mapping;
      continue;
    }
    if (memory->references > 1)
      memory->kept = memcpy(memory->kept ?: allocate(memory->bytes),
                            consan_bytes(runtime.device, mapping->address, mapping->bytes), mapping->bytes);
    memory->is_mapped = false;
    release(memory);
  }
  block->mappings.count = kept;
  return hipSuccess;
}

static hip_status free_reservation(void *pointer, u64 bytes) {
  struct hip_block *block = reservation_of(pointer, bytes);
  if (!block) return hipErrorInvalidValue;
  while (block->mappings.count) unmap((void *)block->mappings.items->address, block->mappings.items->bytes);
  block->freed_at = place_of_call();
  map_remove(&runtime.blocks, block->address);
  destroy_block(NULL, block);
  return hipSuccess;
}

static hip_status set_access(void *pointer, u64 bytes, const struct access_description *list, size_t count) {
  struct hip_block *block = reservation_of(pointer, bytes);
  if (!block || !list || !count || has_unmapped_part(pointer, bytes)) return hipErrorInvalidValue;
  for (size_t i = 0; i < count; i++)
    if (check_location(&list[i].location) || (list[i].flags > MAY_READ && list[i].flags != READ_WRITE))
      return hipErrorInvalidValue;
  run_toward(NULL, UINT64_MAX); // what was queued before has the old rights
  VEC_EACH (mapping, &block->mappings) {
    if (mapping->address >= (uintptr_t)pointer + bytes || mapping->address + mapping->bytes <= (uintptr_t)pointer)
      continue;
    for (size_t i = 0; i < count; i++) {
      u64 bit = 1ULL << list[i].location.device;
      mapping->readers = (mapping->readers & ~bit) | (list[i].flags ? bit : 0);
      mapping->writers = (mapping->writers & ~bit) | (list[i].flags == READ_WRITE ? bit : 0);
    }
    consan_set_access(runtime.device, mapping->address, mapping->bytes, mapping->readers, mapping->writers);
  }
  return hipSuccess;
}

static const struct mapping *mapping_of(const void *pointer) {
  const struct hip_block *block = reservation_of(pointer, 1);
  return block ? mapping_at(block, (uintptr_t)pointer) : NULL;
}

static hip_status get_access(u64 *flags, const struct location *location, const struct mapping *mapping) {
  if (!mapping || check_location(location)) return hipErrorInvalidValue;
  return ANSWER(flags,
                mapping->writers >> location->device & 1 ? READ_WRITE : mapping->readers >> location->device & 1);
}

static hip_status retain(void **handle, const struct mapping *mapping) {
  if (!handle || !mapping) return hipErrorInvalidValue;
  mapping->memory->references++;
  return ANSWER(handle, mapping->memory->handle);
}

HIP_CALL(hipMemAddressReserve, (void **pointer, size_t bytes, size_t alignment, UNUSED void *hint, u64 flags),
         reserve(pointer, bytes, alignment, flags))
HIP_CALL(hipMemAddressFree, (void *pointer, size_t bytes), free_reservation(pointer, bytes))
HIP_CALL(hipMemCreate, (void **handle, size_t bytes, const struct physical_properties *properties, u64 flags),
         create(handle, bytes, properties, flags))
HIP_CALL(hipMemRelease, (void *handle), release(find_memory(handle)))
HIP_CALL(hipMemMap, (void *pointer, size_t bytes, size_t offset, void *handle, u64 flags),
         map(pointer, bytes, offset, find_memory(handle), flags))
HIP_CALL(hipMemUnmap, (void *pointer, size_t bytes), unmap(pointer, bytes))
HIP_CALL(hipMemSetAccess, (void *pointer, size_t bytes, const struct access_description *list, size_t count),
         set_access(pointer, bytes, list, count))
HIP_CALL(hipMemGetAccess, (u64 * flags, const struct location *location, void *pointer),
         get_access(flags, location, mapping_of(pointer)))
HIP_CALL(hipMemRetainAllocationHandle, (void **handle, void *pointer), retain(handle, mapping_of(pointer)))
HIP_CALL(hipMemGetAllocationGranularity, (size_t *bytes, const struct physical_properties *properties, u32 option),
         option > 1 ? hipErrorInvalidValue : check_properties(properties) ?: ANSWER(bytes, GRANULE))
HIP_CALL(hipMemGetAllocationPropertiesFromHandle, (struct physical_properties * properties, void *handle),
         find_memory(handle) ? ANSWER(properties, find_memory(handle)->properties) : hipErrorInvalidValue)
