// A pool here only keeps accounts. Each block is an allocation of its own, so that a stale pointer shows.
#include "tools/hip/pools.h"

#include "tools/hip/memory.h"
#include "tools/hip/places.h"
#include "tools/hip/stream_capture.h"

// hipMemPoolAttr
enum { FIRST_SWITCH = 1, RELEASE_THRESHOLD = 4, RESERVED, MOST_RESERVED, USED, MOST_USED, ATTRIBUTE_COUNT };
enum { MOST_GRAPH_RESERVED = 3 }; // the last hipGraphMemAttributeType; the odd ones are high-water marks

struct memory_pool {
  void *handle; // NULL once it is destroyed; it lasts until its blocks are freed
  u64 most_bytes, attributes[ATTRIBUTE_COUNT];
  u32 gpu;
  u64 visitors; // a bit for each other GPU that may access it
};

static struct memory_pool *find_pool(const void *handle) { return map_get(&runtime.pools, (uintptr_t)handle); }
static struct hip_block *block_of(const void *pointer) { return map_get(&runtime.blocks, (uintptr_t)pointer); }

static struct memory_pool *create_pool(u64 most_bytes, int gpu) {
  struct memory_pool *pool = NEW(struct memory_pool);
  *pool = (struct memory_pool){
      new_handle(&runtime.pools, pool), most_bytes ?: UINT64_MAX, {0, true, true, true}, (u32)gpu, 0};
  return pool;
}

static struct memory_pool *default_pool(int gpu) {
  return runtime.gpus[gpu].default_pool = runtime.gpus[gpu].default_pool ?: create_pool(0, gpu);
}
static struct memory_pool *current_pool(int gpu) { return runtime.gpus[gpu].current_pool ?: default_pool(gpu); }

static void trim(struct memory_pool *pool, u64 kept) {
  pool->attributes[RESERVED] = MAX(pool->attributes[USED], MIN(pool->attributes[RESERVED], kept));
}

static void account(struct memory_pool *pool, i64 more) {
  u64 *figures = pool->attributes;
  figures[USED] += (u64)more;
  trim(pool, figures[RELEASE_THRESHOLD]);
  figures[MOST_USED] = MAX(figures[MOST_USED], figures[USED]);
  figures[MOST_RESERVED] = MAX(figures[MOST_RESERVED], figures[RESERVED]);
  if (!pool->handle && !figures[USED]) free(pool);
}

static void queue_lifetime(struct hip_block *block, struct hip_stream *stream, bool begins) {
  note_place();
  struct gpu *gpu = &runtime.gpus[block->gpu];
  if (block->is_of_graph) gpu->graph_bytes += begins ? block->bytes : -block->bytes;
  gpu->most_graph_bytes = MAX(gpu->most_graph_bytes, gpu->graph_bytes);
  block->is_live = begins;

  block->last_stream = stream_for_work(stream);
  consan_queue_lifetime(runtime.device, block->last_stream, block->address, begins);
}

static void destroy_if_unused(struct hip_block *block) {
  if (block->is_live || block->nodes) return;
  map_remove(&runtime.blocks, block->address);
  add_errand(block->last_stream, destroy_block, block);
}

hip_status free_in_stream(void *pointer, struct hip_stream *stream) {
  struct hip_block *block = block_of(pointer);
  if (!stream) return hipErrorInvalidHandle;
  if (!pointer) return hipSuccess;
  if (stream->capture)
    return is_graph_block(pointer) ? capture_step(stream, (struct graph_step){STEP_FREE, .memory.pointer = pointer})
                                   : hipErrorInvalidValue;
  if (!block || !block->is_live || block->kind >= BLOCK_REGISTERED) return refuse_free((uintptr_t)pointer);
  block->freed_at = place_of_call();
  queue_lifetime(block, stream, false);
  if (block->pool) account(block->pool, -(i64)block->bytes);
  block->pool = NULL;
  destroy_if_unused(block);
  note_queued();
  return hipSuccess;
}

static hip_status check_properties(const struct pool_properties *properties) {
  return properties && properties->type == TYPE_PINNED ? check_location(&properties->location) : hipErrorInvalidValue;
}

hip_status add_graph_block(struct allocation_parameters *parameters) {
  hip_status status = !parameters->bytes ? hipErrorInvalidValue : check_properties(&parameters->properties) ?: add_block(&parameters->pointer, parameters->bytes, BLOCK_DEVICE, 0, (u32)parameters->properties.location.device);
  if (status) return status;
  struct hip_block *block = block_of(parameters->pointer);
  block->is_live = false;
  block->is_of_graph = true;
  for (size_t i = 0; parameters->accesses && i < parameters->access_count; i++)
    if (!check_location(&parameters->accesses[i].location) && parameters->accesses[i].flags)
      block->visitors |= 1ULL << parameters->accesses[i].location.device;
  open_block(block);
  return hipSuccess;
}

// hipDeviceReset may have freed it.
void hold_graph_block(void *pointer, int more_nodes) {
  struct hip_block *block = block_of(pointer);
  if (!block) return;
  block->nodes += more_nodes;
  destroy_if_unused(block);
}

hip_status begin_graph_block(void *pointer, struct hip_stream *stream) {
  if (!block_of(pointer) || is_live_block(pointer)) return hipErrorInvalidValue;
  queue_lifetime(block_of(pointer), stream, true);
  note_queued();
  return hipSuccess;
}

bool is_graph_block(const void *pointer) { return block_of(pointer) && block_of(pointer)->is_of_graph; }
bool is_live_block(const void *pointer) { return block_of(pointer) && block_of(pointer)->is_live; }

static hip_status capture_allocation(void **pointer, u64 bytes, struct hip_stream *stream) {
  struct graph_step step = {STEP_ALLOCATE,
                            .memory = {{TYPE_PINNED, .location = {LOCATION_DEVICE, (int)stream->gpu}}, .bytes = bytes}};
  return add_graph_block(&step.memory) ?: capture_step(stream, step) ?: ANSWER(pointer, step.memory.pointer);
}

static hip_status allocate_in_stream(void **pointer, u64 bytes, struct memory_pool *pool, struct hip_stream *stream) {
  if (!pointer || !pool || !stream) return stream ? hipErrorInvalidValue : hipErrorInvalidHandle;
  if (!bytes) return ANSWER(pointer, NULL);
  if (stream->capture) return capture_allocation(pointer, bytes, stream);
  if (bytes > pool->most_bytes - pool->attributes[USED]) return hipErrorOutOfMemory;
  hip_status status = add_block(pointer, bytes, BLOCK_DEVICE, 0, pool->gpu);
  if (status) return status;
  struct hip_block *block = block_of(*pointer);
  block->pool = pool;
  block->is_of_pool = true;
  block->visitors = pool->visitors;
  open_block(block);
  account(pool, (i64)bytes);
  queue_lifetime(block, stream, true);
  note_queued();
  return hipSuccess;
}

static hip_status destroy_pool(struct memory_pool *pool) {
  if (!pool || pool == runtime.gpus[pool->gpu].default_pool) return hipErrorInvalidValue;
  if (pool == runtime.gpus[pool->gpu].current_pool) runtime.gpus[pool->gpu].current_pool = NULL;
  map_remove(&runtime.pools, (uintptr_t)pool->handle);
  pool->handle = NULL;
  account(pool, 0);
  return hipSuccess;
}

static size_t size_of(u32 attribute) { return attribute < RELEASE_THRESHOLD ? sizeof(int) : sizeof(u64); }

static hip_status get_attribute(const struct memory_pool *pool, u32 attribute, void *value) {
  if (!pool || !value || attribute < FIRST_SWITCH || attribute >= ATTRIBUTE_COUNT) return hipErrorInvalidValue;
  memcpy(value, &pool->attributes[attribute], size_of(attribute));
  return hipSuccess;
}

// A high-water mark can only be reset.
static hip_status set_attribute(struct memory_pool *pool, u32 attribute, const void *value) {
  u64 given = 0;
  if (!value || get_attribute(pool, attribute, &given)) return hipErrorInvalidValue;
  memcpy(&given, value, size_of(attribute));
  if (attribute == RESERVED || attribute == USED || (attribute > RELEASE_THRESHOLD && given))
    return hipErrorInvalidValue;
  pool->attributes[attribute] = given;
  return hipSuccess;
}

// A pool's own device cannot be shut out of it.
static hip_status set_access(struct memory_pool *pool, const struct access_description *list, size_t count) {
  if (!pool || !list || count > gpu_count()) return pool && list ? hipErrorInvalidDevice : hipErrorInvalidValue;
  for (const struct access_description *each = list; each < list + count; each++) {
    if (each->location.type != LOCATION_DEVICE || each->flags > READ_WRITE) return hipErrorInvalidValue;
    if (!is_gpu(each->location.device) || ((u32)each->location.device == pool->gpu && each->flags != READ_WRITE))
      return hipErrorInvalidDevice;
    pool->visitors = (pool->visitors & ~(1ULL << each->location.device)) | (u64)(each->flags != 0)
                                                                               << each->location.device;
  }
  MAP_EACH (entry, &runtime.blocks) {
    struct hip_block *block = entry->value;
    if (block->pool == pool) block->visitors |= pool->visitors;
  }
  open_all_blocks();
  return hipSuccess;
}

static hip_status get_access(u32 *flags, const struct memory_pool *pool, const struct location *location) {
  if (!pool || check_location(location)) return hipErrorInvalidValue;
  return ANSWER(flags, (pool->visitors | 1ULL << pool->gpu) >> location->device & 1 ? READ_WRITE : 0);
}

static hip_status make_current(int gpu, struct memory_pool *pool) {
  if (!pool || !is_gpu(gpu)) return hipErrorInvalidValue;
  return pool->gpu == (u32)gpu ? (runtime.gpus[gpu].current_pool = pool, hipSuccess) : hipErrorInvalidDevice;
}

// Graphs' memory is given back as soon as no node names it, so what is reserved is what is used.
static hip_status get_graph_bytes(int gpu, u32 attribute, u64 *bytes) {
  if (!is_gpu(gpu) || attribute > MOST_GRAPH_RESERVED) return check_gpu(gpu) ?: hipErrorInvalidValue;
  return ANSWER(bytes, attribute % 2 ? runtime.gpus[gpu].most_graph_bytes : runtime.gpus[gpu].graph_bytes);
}

static hip_status reset_graph_bytes(int gpu, u32 attribute, const u64 *bytes) {
  if (!is_gpu(gpu) || !bytes || *bytes || attribute > MOST_GRAPH_RESERVED || attribute % 2 == 0)
    return check_gpu(gpu) ?: hipErrorInvalidValue;
  runtime.gpus[gpu].most_graph_bytes = 0;
  return hipSuccess;
}

HIP_CALL(hipMallocAsync, (void **pointer, size_t bytes, void *stream),
         allocate_in_stream(pointer, bytes, current_pool((int)(find_stream(stream) ? find_stream(stream)->gpu : 0)),
                            find_stream(stream)))
HIP_CALL(hipMallocFromPoolAsync, (void **pointer, size_t bytes, void *pool, void *stream),
         allocate_in_stream(pointer, bytes, find_pool(pool), find_stream(stream)))
HIP_CALL(hipFreeAsync, (void *pointer, void *stream), free_in_stream(pointer, find_stream(stream)))
HIP_CALL(hipDeviceGetDefaultMemPool, (void **pool, int device),
         check_gpu(device) ?: ANSWER(pool, default_pool(device)->handle))
HIP_CALL(hipDeviceGetMemPool, (void **pool, int device),
         is_gpu(device) ? ANSWER(pool, current_pool(device)->handle) : hipErrorInvalidValue)
HIP_CALL(hipDeviceSetMemPool, (int device, void *pool), make_current(device, find_pool(pool)))
HIP_CALL(hipMemPoolCreate, (void **pool, const struct pool_properties *properties),
         check_properties(properties)
             ?: ANSWER(pool, create_pool(properties->most_bytes, properties->location.device)->handle))
HIP_CALL(hipMemPoolDestroy, (void *pool), destroy_pool(find_pool(pool)))
HIP_CALL(hipMemPoolTrimTo, (void *pool, size_t kept),
         find_pool(pool) ? (trim(find_pool(pool), kept), hipSuccess) : hipErrorInvalidValue)
HIP_CALL(hipMemPoolGetAttribute, (void *pool, u32 attribute, void *value),
         get_attribute(find_pool(pool), attribute, value))
HIP_CALL(hipMemPoolSetAttribute, (void *pool, u32 attribute, void *value),
         set_attribute(find_pool(pool), attribute, value))
HIP_CALL(hipMemPoolSetAccess, (void *pool, const struct access_description *list, size_t count),
         set_access(find_pool(pool), list, count))
HIP_CALL(hipMemPoolGetAccess, (u32 * flags, void *pool, const struct location *location),
         get_access(flags, find_pool(pool), location))
HIP_CALL(hipDeviceGraphMemTrim, (int device), check_gpu(device))
HIP_CALL(hipDeviceGetGraphMemAttribute, (int device, u32 attribute, u64 *bytes),
         get_graph_bytes(device, attribute, bytes))
HIP_CALL(hipDeviceSetGraphMemAttribute, (int device, u32 attribute, u64 *bytes),
         reset_graph_bytes(device, attribute, bytes))
