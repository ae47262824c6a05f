// A pool here only keeps accounts. Each block is an allocation of its own, so that a stale pointer shows.
#include "tools/hip/pools.h"

#include "tools/hip/memory.h"
#include "tools/hip/places.h"
#include "tools/hip/stream_capture.h"

enum { TYPE_PINNED = 1, LOCATION_DEVICE = 1, READ_WRITE = 3 };
// hipMemPoolAttr
enum { FIRST_SWITCH = 1, RELEASE_THRESHOLD = 4, RESERVED, MOST_RESERVED, USED, MOST_USED, ATTRIBUTE_COUNT };

struct memory_pool {
  void *handle; // NULL once it is destroyed; it lasts until its blocks are freed
  u64 most_bytes, attributes[ATTRIBUTE_COUNT];
};

static struct memory_pool *find_pool(const void *handle) { return map_get(&runtime.pools, (uintptr_t)handle); }
static struct hip_block *block_of(const void *pointer) { return map_get(&runtime.blocks, (uintptr_t)pointer); }

static struct memory_pool *create_pool(u64 most_bytes) {
  struct memory_pool *pool = NEW(struct memory_pool);
  *pool = (struct memory_pool){new_handle(&runtime.pools, pool), most_bytes ?: UINT64_MAX, {0, true, true, true}};
  return pool;
}

static struct memory_pool *default_pool(void) { return runtime.default_pool = runtime.default_pool ?: create_pool(0); }
static struct memory_pool *current_pool(void) { return runtime.current_pool ?: default_pool(); }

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
  if (!block || !block->is_live || block->kind == BLOCK_REGISTERED) return refuse_free((uintptr_t)pointer);
  block->freed_at = place_of_call();
  queue_lifetime(block, stream, false);
  if (block->pool) account(block->pool, -(i64)block->bytes);
  block->pool = NULL;
  destroy_if_unused(block);
  note_queued();
  return hipSuccess;
}

static hip_status check_location(const struct location *location) {
  return location && location->type == LOCATION_DEVICE && !location->device ? hipSuccess : hipErrorInvalidValue;
}

static hip_status check_properties(const struct pool_properties *properties) {
  return properties && properties->type == TYPE_PINNED ? check_location(&properties->location) : hipErrorInvalidValue;
}

hip_status add_graph_block(struct allocation_parameters *parameters) {
  hip_status status = !parameters->bytes ? hipErrorInvalidValue : check_properties(&parameters->properties) ?: add_block(&parameters->pointer, parameters->bytes, BLOCK_DEVICE, 0);
  if (status) return status;
  block_of(parameters->pointer)->is_live = false;
  block_of(parameters->pointer)->is_of_graph = true;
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
  struct graph_step step = {STEP_ALLOCATE, .memory = {{TYPE_PINNED, .location.type = LOCATION_DEVICE}, .bytes = bytes}};
  return add_graph_block(&step.memory) ?: capture_step(stream, step) ?: ANSWER(pointer, step.memory.pointer);
}

static hip_status allocate_in_stream(void **pointer, u64 bytes, struct memory_pool *pool, struct hip_stream *stream) {
  if (!pointer || !pool || !stream) return stream ? hipErrorInvalidValue : hipErrorInvalidHandle;
  if (!bytes) return ANSWER(pointer, NULL);
  if (stream->capture) return capture_allocation(pointer, bytes, stream);
  if (bytes > pool->most_bytes - pool->attributes[USED]) return hipErrorOutOfMemory;
  hip_status status = add_block(pointer, bytes, BLOCK_DEVICE, 0);
  if (status) return status;
  block_of(*pointer)->pool = pool;
  account(pool, (i64)bytes);
  queue_lifetime(block_of(*pointer), stream, true);
  note_queued();
  return hipSuccess;
}

static hip_status destroy_pool(struct memory_pool *pool) {
  if (!pool || pool == runtime.default_pool) return hipErrorInvalidValue;
  if (pool == runtime.current_pool) runtime.current_pool = NULL;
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

// hipMemAccessDesc
struct access_description {
  struct location location;
  u32 flags;
};

// A pool's own device cannot be shut out of it.
static hip_status set_access(const struct memory_pool *pool, const struct access_description *list, size_t count) {
  if (!pool || !list) return hipErrorInvalidValue;
  for (size_t i = 0; i < count; i++)
    if (check_location(&list[i].location) || list[i].flags != READ_WRITE)
      return list[i].location.type == LOCATION_DEVICE ? hipErrorInvalidDevice : hipErrorInvalidValue;
  return hipSuccess;
}

#define OF_POOL(result) (find_pool(pool) ? (result) : hipErrorInvalidValue)

HIP_CALL(hipMallocAsync, (void **pointer, size_t bytes, void *stream),
         allocate_in_stream(pointer, bytes, current_pool(), find_stream(stream)))
HIP_CALL(hipMallocFromPoolAsync, (void **pointer, size_t bytes, void *pool, void *stream),
         allocate_in_stream(pointer, bytes, find_pool(pool), find_stream(stream)))
HIP_CALL(hipFreeAsync, (void *pointer, void *stream), free_in_stream(pointer, find_stream(stream)))
HIP_CALL(hipDeviceGetDefaultMemPool, (void **pool, int device),
         device ? hipErrorInvalidDevice : ANSWER(pool, default_pool()->handle))
HIP_CALL(hipDeviceGetMemPool, (void **pool, int device),
         device ? hipErrorInvalidValue : ANSWER(pool, current_pool()->handle))
HIP_CALL(hipDeviceSetMemPool, (int device, void *pool),
         device ? hipErrorInvalidValue : OF_POOL((runtime.current_pool = find_pool(pool), hipSuccess)))
HIP_CALL(hipMemPoolCreate, (void **pool, const struct pool_properties *properties),
         check_properties(properties) ?: ANSWER(pool, create_pool(properties->most_bytes)->handle))
HIP_CALL(hipMemPoolDestroy, (void *pool), destroy_pool(find_pool(pool)))
HIP_CALL(hipMemPoolTrimTo, (void *pool, size_t kept), OF_POOL((trim(find_pool(pool), kept), hipSuccess)))
HIP_CALL(hipMemPoolGetAttribute, (void *pool, u32 attribute, void *value),
         get_attribute(find_pool(pool), attribute, value))
HIP_CALL(hipMemPoolSetAttribute, (void *pool, u32 attribute, void *value),
         set_attribute(find_pool(pool), attribute, value))
HIP_CALL(hipMemPoolSetAccess, (void *pool, const struct access_description *list, size_t count),
         set_access(find_pool(pool), list, count))
HIP_CALL(hipMemPoolGetAccess, (u32 * flags, void *pool, const struct location *location),
         OF_POOL(check_location(location) ?: ANSWER(flags, READ_WRITE)))
// A graph's memory is given back as soon as no node names it, so there is none to trim.
HIP_CALL(hipDeviceGraphMemTrim, (int device), device ? hipErrorInvalidDevice : hipSuccess)
