// Device, pinned, registered and managed memory, and what a program can ask about a pointer.
#include "tools/hip/memory.h"

#include "tools/hip/device.h"
#include "tools/hip/places.h"
#include "tools/hip/stream_capture.h"
#include "tools/run/host_memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ATTACH_GLOBAL = 1, ATTACH_HOST = 2 };
#define BOTH_COHERENCE_FLAGS 0xc0000000U

static u32 grain_of(enum block_kind kind, u32 flags) {
  enum { DEVICE_FINE_GRAINED_OR_SIGNAL = 3, REGISTER_COARSE_GRAINED = 8 };
  bool is_fine = kind == BLOCK_DEVICE       ? flags & DEVICE_FINE_GRAINED_OR_SIGNAL
                 : kind == BLOCK_PINNED     ? !(flags >> 31) /* hipHostMallocNonCoherent */
                 : kind == BLOCK_REGISTERED ? !(flags & REGISTER_COARSE_GRAINED)
                                            : kind == BLOCK_MANAGED;
  return is_fine ? CONSAN_MEMORY_FINE_GRAINED : 0;
}

bool is_fine_grained(const struct hip_block *block) { return grain_of(block->kind, block->flags); }

static bool is_host_memory(u64 address, u64 bytes) {
  u64 into_page = address % (u64)getpagesize();
  return address + bytes >= address && !msync((void *)(address - into_page), bytes + into_page, MS_ASYNC);
}

enum pointer_place place_of(const void *pointer, u64 bytes) {
  struct consan_allocation found;
  if (consan_find_allocation(runtime.device, (uintptr_t)pointer, &found))
    return found.host_visible ? PLACE_MAPPED : PLACE_DEVICE;
  return is_host_memory((uintptr_t)pointer, bytes) ? PLACE_PAGEABLE : PLACE_DEVICE;
}

hip_status add_block(void **pointer, u64 bytes, enum block_kind kind, u32 flags, u32 gpu) {
  if (!pointer) return hipErrorInvalidValue;
  void *host = *pointer;
  *pointer = NULL;
  if (!bytes) return hipSuccess;
  if (kind != BLOCK_RESERVED && bytes > DEVICE_MEMORY_BYTES - runtime.gpus[gpu].used_bytes) return hipErrorOutOfMemory;
  struct short_text name = short_format("%s #%" PRIu64, caller.call, runtime.block_count + 1);
  u64 address = 0;
  note_place();
  if (kind == BLOCK_DEVICE || kind == BLOCK_RESERVED) {
    address = consan_allocate(runtime.device, bytes, name.text, CONSAN_MEMORY_UNINITIALIZED | grain_of(kind, flags));
  } else {
    if (kind != BLOCK_REGISTERED) host = host_memory_allocate(&runtime.services.host_addresses_used, bytes, true);
    if (host && consan_map_host(runtime.device, host, bytes, name.text, grain_of(kind, flags)))
      address = (uintptr_t)host;
    else if (kind == BLOCK_REGISTERED) return hipErrorHostMemoryAlreadyRegistered;
  }
  if (!address) return hipErrorOutOfMemory;
  struct hip_block *block = NEW(struct hip_block);
  *block = (struct hip_block){kind, address, bytes, ++runtime.block_count, flags, gpu, .is_live = true};
  map_put(&runtime.blocks, address, block);
  if (kind == BLOCK_DEVICE) runtime.gpus[gpu].used_bytes += bytes;
  runtime.host_blocks += is_on_host(block);
  open_block(block);
  return ANSWER(pointer, (void *)address);
}

void destroy_block(UNUSED const struct consan_mark *mark, void *data) {
  struct hip_block *block = data;
  consan_set_origin(runtime.device, block->freed_at);
  consan_free(runtime.device, block->address);
  if (block->kind == BLOCK_DEVICE) runtime.gpus[block->gpu].used_bytes -= block->bytes;
  runtime.host_blocks -= is_on_host(block);
  VEC_FREE(&block->mappings);
  free(block->advice);
  if (block->kind == BLOCK_PINNED || block->kind == BLOCK_MANAGED)
    host_memory_free((void *)block->address, block->bytes);
  free(block);
}

void free_blocks_of(u32 gpu) {
  struct map all = runtime.blocks;
  runtime.blocks = (struct map){0};
  MAP_EACH (entry, &all) {
    struct hip_block *block = entry->value;
    if (block->gpu == gpu && block->kind != BLOCK_RESERVED) destroy_block(NULL, block);
    else map_put(&runtime.blocks, entry->key, block);
  }
  map_free(&all);
}

struct hip_block *block_holding(const void *pointer) {
  struct consan_allocation found;
  return consan_find_allocation(runtime.device, (uintptr_t)pointer, &found) ? map_get(&runtime.blocks, found.address)
                                                                            : NULL;
}

bool is_shared_block(u64 address) {
  const struct hip_block *block = map_get(&runtime.blocks, address);
  return block && (block->kind == BLOCK_PINNED || block->kind == BLOCK_MANAGED);
}

struct consan_finding finding_at(const char *kind, u64 address) {
  struct consan_allocation near = {0};
  consan_find_near(runtime.device, address, &near);
  return (struct consan_finding){.kind = kind,
                                 .space = "global",
                                 .buffer = near.name,
                                 .offset = (i64)(address - near.address),
                                 .allocated_at = near.allocated_at,
                                 .freed_at = near.freed_at};
}

hip_status refuse_free(u64 address) {
  if (!(runtime.options.device.checks & CONSAN_CHECK_BOUNDS)) return hipErrorInvalidValue;
  struct consan_finding finding = finding_at("invalid-free", address);
  bool is_again = finding.buffer && !finding.offset && !is_live_block((void *)address);
  if (!finding.buffer) finding.space = NULL; // a host address differs from run to run
  finding.message = is_again ? "this buffer has been freed already" : "this pointer is not the start of an allocation";
  finding.fix = is_again ? "free it once, and clear the pointer"
                         : "free the pointer that the allocation gave, with the call that matches it";
  process_add_finding(finding);
  return hipErrorInvalidValue;
}

// It waits for the block's whole device, but as in HIP 7 not for a block that was allocated in a stream.
static hip_status remove_block(void *pointer, bool is_registered) {
  u64 address = (uintptr_t)pointer;
  struct hip_block *block = map_get(&runtime.blocks, address);
  if (!pointer) return is_registered ? hipErrorInvalidValue : hipSuccess;
  if (!block || block->kind == BLOCK_RESERVED || (block->kind == BLOCK_REGISTERED) != is_registered)
    return is_registered ? hipErrorHostMemoryNotRegistered : refuse_free(address);
  hip_status status = refuse_unless_relaxed();
  if (status || block->pool || block->is_of_graph) return status ?: free_in_stream(pointer, private_stream());
  block->freed_at = place_of_call();
  map_remove(&runtime.blocks, address);
  if (is_on_host(block)) synchronize_all();
  else synchronize_gpu(block->gpu);

  destroy_block(NULL, block);
  return hipSuccess;
}

static hip_status add_at_once(void **pointer, u64 bytes, enum block_kind kind, u32 flags) {
  return refuse_unless_relaxed() ?: add_block(pointer, bytes, kind, flags, caller.gpu);
}

static hip_status add_pitched(void **pointer, size_t *pitch, u64 width, u64 height, u64 depth) {
  if (!pitch) return hipErrorInvalidValue;
  u64 bytes;
  *pitch = round_up(width, PITCH_ALIGNMENT);
  if (*pitch < width || __builtin_mul_overflow(*pitch, height, &bytes) || __builtin_mul_overflow(bytes, depth, &bytes))
    return hipErrorOutOfMemory;
  return add_at_once(pointer, bytes, BLOCK_DEVICE, 0);
}

static hip_status add_volume(struct pitched_pointer *volume, struct extent3 extent) {
  if (!volume) return hipErrorInvalidValue;
  *volume = (struct pitched_pointer){.width = extent.x, .height = extent.y};
  return add_pitched(&volume->pointer, &volume->pitch, extent.x, extent.y, extent.z);
}

static hip_status add_pinned(void **pointer, u64 bytes, u32 flags) {
  return ~flags & BOTH_COHERENCE_FLAGS ? add_at_once(pointer, bytes, BLOCK_PINNED, flags) : hipErrorInvalidValue;
}

static hip_status add_registered(void *pointer, u64 bytes, u32 flags) {
  enum { KNOWN_FLAGS = 15 };
  if (!pointer || !bytes || (flags & ~KNOWN_FLAGS && flags != 1U << 31) || !is_host_memory((uintptr_t)pointer, bytes))
    return hipErrorInvalidValue;
  return add_at_once(&pointer, bytes, BLOCK_REGISTERED, flags);
}

// What holds a pointer. A module's variable has no block of its own. `bytes` is 0 where nothing does.
static struct hip_block block_at(const void *pointer) {
  struct consan_allocation found;
  if (!consan_find_allocation(runtime.device, (uintptr_t)pointer, &found)) return (struct hip_block){0};
  const struct hip_block *block = map_get(&runtime.blocks, found.address);
  if (block && block->kind == BLOCK_RESERVED) {
    const struct mapping *mapping = mapping_at(block, (uintptr_t)pointer);
    return mapping ? (struct hip_block){BLOCK_DEVICE, mapping->address, mapping->bytes, block->number,
                                        .gpu = gpu_of_mapping(mapping)}
                   : (struct hip_block){0};
  }
  enum block_kind kind = found.host_visible ? BLOCK_MANAGED : BLOCK_DEVICE;
  return block ? *block
               : (struct hip_block){.kind = kind, .address = found.address, .bytes = found.bytes, .gpu = caller.gpu};
}

// hipMemoryType
static u32 memory_type(struct hip_block block) {
  if (is_hip_5()) return block.kind == BLOCK_DEVICE;
  return block.kind == BLOCK_DEVICE ? 2 : block.kind == BLOCK_MANAGED ? 3 : 1;
}

struct pointer_attributes {
  u32 type;
  int device;
  void *device_pointer, *host_pointer;
  int is_managed;
  u32 flags;
};

static hip_status get_attributes(struct pointer_attributes *attributes, void *pointer) {
  enum { INVALID_DEVICE = -2 };
  struct hip_block block = block_at(pointer);
  if (!block.bytes && is_hip_5()) return hipErrorInvalidValue;
  struct pointer_attributes found = {memory_type(block),          (int)block.gpu, pointer, block.kind ? pointer : NULL,
                                     block.kind == BLOCK_MANAGED, block.flags};
  return ANSWER(attributes, block.bytes ? found : (struct pointer_attributes){.device = INVALID_DEVICE});
}

static hip_status get_attribute(void *value, u32 attribute, void *pointer) {
  struct hip_block block = block_at(pointer);
  const struct {
    size_t size;
    u64 value;
  } attributes[] = {
      [2] = {4, memory_type(block)},                  // MEMORY_TYPE
      [3] = {8, (uintptr_t)pointer},                  // DEVICE_POINTER
      [4] = {block.kind ? 8 : 0, (uintptr_t)pointer}, // HOST_POINTER
      [7] = {4, block.number},                        // BUFFER_ID
      [8] = {4, block.kind == BLOCK_MANAGED},         // IS_MANAGED
      [9] = {4, block.gpu},                           // DEVICE_ORDINAL
      [11] = {8, block.address},                      // RANGE_START_ADDR
      [12] = {4, block.bytes},                        // RANGE_SIZE
      [13] = {4, true},                               // MAPPED
  };
  if (!value || !block.bytes || attribute >= COUNT_OF(attributes) || !attributes[attribute].size)
    return hipErrorInvalidValue;
  memcpy(value, &attributes[attribute].value, attributes[attribute].size);
  return hipSuccess;
}

static hip_status get_range(u64 *base, size_t *bytes, const void *pointer) {
  struct hip_block block = block_at(pointer);
  if (!block.bytes) return hipErrorNotFound;
  if (base) *base = block.address;
  if (bytes) *bytes = block.bytes;
  return hipSuccess;
}

static hip_status get_free(size_t *free_bytes, size_t *total) {
  if (free_bytes) *free_bytes = DEVICE_MEMORY_BYTES - runtime.gpus[caller.gpu].used_bytes;
  if (total) *total = DEVICE_MEMORY_BYTES;
  return hipSuccess;
}

static hip_status check_host_block(const void *pointer) {
  return block_at(pointer).kind ? hipSuccess : hipErrorInvalidValue;
}

HIP_CALL(hipMalloc, (void **pointer, size_t bytes), add_at_once(pointer, bytes, BLOCK_DEVICE, 0))
HIP_CALL(hipExtMallocWithFlags, (void **pointer, size_t bytes, u32 flags),
         add_at_once(pointer, bytes, BLOCK_DEVICE, flags))
HIP_CALL(hipMallocPitch, (void **pointer, size_t *pitch, size_t width, size_t height),
         add_pitched(pointer, pitch, width, height, 1))
HIP_CALL(hipMemAllocPitch, (void **pointer, size_t *pitch, size_t width, size_t height, UNUSED u32 element),
         add_pitched(pointer, pitch, width, height, 1))
HIP_CALL(hipMalloc3D, (struct pitched_pointer * volume, struct extent3 extent), add_volume(volume, extent))
HIP_CALL(hipMallocManaged, (void **pointer, size_t bytes, u32 flags),
         flags == ATTACH_GLOBAL || flags == ATTACH_HOST ? add_at_once(pointer, bytes, BLOCK_MANAGED, 0)
                                                        : hipErrorInvalidValue)
HIP_CALL(hipHostMalloc, (void **pointer, size_t bytes, u32 flags), add_pinned(pointer, bytes, flags))
HIP_CALL(hipHostAlloc, (void **pointer, size_t bytes, u32 flags), add_pinned(pointer, bytes, flags))
HIP_CALL(hipMallocHost, (void **pointer, size_t bytes), add_pinned(pointer, bytes, 0))
HIP_CALL(hipMemAllocHost, (void **pointer, size_t bytes), add_pinned(pointer, bytes, 0))
HIP_CALL(hipHostRegister, (void *pointer, size_t bytes, u32 flags), add_registered(pointer, bytes, flags))
HIP_CALL(hipHostUnregister, (void *pointer), remove_block(pointer, true))
HIP_CALL(hipFree, (void *pointer), remove_block(pointer, false))
HIP_CALL(hipHostFree, (void *pointer), remove_block(pointer, false))
HIP_CALL(hipFreeHost, (void *pointer), remove_block(pointer, false))
HIP_CALL(hipHostGetDevicePointer, (void **mapped, void *pointer, UNUSED u32 flags),
         check_host_block(pointer) ?: ANSWER(mapped, pointer))
HIP_CALL(hipHostGetFlags, (u32 * flags, void *pointer),
         check_host_block(pointer) ?: ANSWER(flags, block_at(pointer).flags))
HIP_CALL(hipPointerGetAttributes, (struct pointer_attributes * attributes, void *pointer),
         get_attributes(attributes, pointer))
HIP_CALL(hipPointerGetAttribute, (void *value, u32 attribute, void *pointer), get_attribute(value, attribute, pointer))
HIP_CALL(hipMemGetAddressRange, (u64 * base, size_t *bytes, void *pointer), get_range(base, bytes, pointer))
HIP_CALL(hipMemPtrGetInfo, (void *pointer, size_t *bytes),
         get_range(NULL, bytes, pointer) ? hipErrorInvalidValue : hipSuccess)
HIP_CALL(hipMemGetInfo, (size_t *free_bytes, size_t *total), get_free(free_bytes, total))
