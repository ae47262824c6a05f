// Streams and host callbacks. A GPU's null stream follows each of its blocking streams, and each of those follows it.
#include "tools/hip/stream_capture.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { HANDLE_LEGACY = 1, HANDLE_PER_THREAD = 2, FIRST_HANDLE = 0x1000 };
enum { HIGHEST_PRIORITY = -1, LOWEST_PRIORITY = 1 };
enum { QUERY_ROUNDS = 8, MOST_STREAMS = 4096 };

void *new_handle(struct map *map, void *value) {
  u64 handle = FIRST_HANDLE + 16 * runtime.handle_count++;
  map_put(map, handle, value);
  return (void *)handle;
}

// A number is used again only once the host has waited for all of its work, which would otherwise seem ordered.
static struct hip_stream *add_stream(void) {
  VEC_EACH (old, &runtime.streams) {
    const struct hip_stream *joined = (*old)->joined;
    bool is_over = (*old)->host_follows >= (*old)->queued || (joined && joined->host_follows >= (*old)->joined_at);
    if (!(*old)->is_destroyed || !is_over) continue;
    **old = (struct hip_stream){
        .number = (*old)->number, .gpu = caller.gpu, .queued = (*old)->queued, .host_follows = (*old)->queued};
    return *old;
  }
  if (runtime.streams.count >= 2 * (size_t)MOST_STREAMS)
    process_end_unsupported("the program has left over %d streams with work that it never waited for", MOST_STREAMS);
  struct hip_stream *stream = NEW(struct hip_stream);
  stream->number = (u32)runtime.streams.count;
  stream->gpu = caller.gpu;
  VEC_PUSH(&runtime.streams, stream);
  return stream;
}

struct hip_stream *null_stream_of(u32 gpu) {
  struct hip_stream **stream = &runtime.gpus[gpu].null_stream;
  if (!*stream) {
    *stream = add_stream();
    (*stream)->is_null = true;
    (*stream)->gpu = gpu;
  }
  return *stream;
}

struct hip_stream *private_stream(void) {
  null_stream_of(caller.gpu);
  struct hip_stream *stream = add_stream();
  stream->flags = STREAM_NON_BLOCKING;
  stream->is_destroyed = true;
  return stream;
}

void *create_unordered_stream(void) {
  struct hip_stream *stream = private_stream();
  stream->is_destroyed = false;
  return new_handle(&runtime.stream_handles, stream);
}

static _Thread_local struct hip_stream *own[CONSAN_MOST_GPUS];
static _Thread_local pid_t own_process;

static void end_own_streams(UNUSED void *value) {
  runtime_lock();
  for (u32 gpu = 0; gpu < gpu_count() && own_process == getpid(); gpu++)
    if (own[gpu]) own[gpu]->is_destroyed = true;
  own_process = 0;
  runtime_unlock();
}

static struct hip_stream *own_stream(void) {
  static pthread_key_t key;
  static bool has_key;
  if (own_process != getpid()) {
    has_key = has_key || !pthread_key_create(&key, end_own_streams);
    memset((void *)own, 0, sizeof own);
    own_process = getpid();
    if (has_key) pthread_setspecific(key, (void *)own);
  }
  return own[caller.gpu] = own[caller.gpu] ?: add_stream();
}

struct hip_stream *find_stream(const void *handle) {
  struct hip_stream *null = null_stream_of(caller.gpu);
  uintptr_t number = handle ? (uintptr_t)handle : caller.has_own_default_stream ? HANDLE_PER_THREAD : HANDLE_LEGACY;
  if (number == HANDLE_LEGACY) return null;
  return number == HANDLE_PER_THREAD ? own_stream() : map_get(&runtime.stream_handles, number);
}

static void follow(const struct hip_stream *later, const struct hip_stream *earlier, u64 *followed) {
  if (MAX(*followed, earlier->host_follows) >= earlier->queued) return;
  stream_follow(later, consan_mark_create(runtime.device, earlier->number));

  *followed = earlier->queued;
}

static void follow_implicitly(struct hip_stream *stream) {
  struct hip_stream *null = runtime.gpus[stream->gpu].null_stream;
  if (null && stream != null && !(stream->flags & STREAM_NON_BLOCKING)) follow(stream, null, &stream->follows_null);
  for (size_t i = 0; stream == null && i < runtime.streams.count; i++) {
    struct hip_stream *other = runtime.streams.items[i];
    if (other != null && other->gpu == null->gpu && !(other->flags & STREAM_NON_BLOCKING))
      follow(null, other, &other->null_follows);
  }
}

u32 stream_for_work(struct hip_stream *stream) {
  follow_implicitly(stream);
  stream->queued++;
  return stream->number;
}

void stream_follow(const struct hip_stream *later, struct consan_mark *mark) {
  consan_stream_wait(runtime.device, later->number, mark);
  consan_mark_destroy(mark);
}

void stream_follow_all(struct hip_stream *later, struct hip_stream *earlier) {
  if (later == earlier) return;
  stream_follow(later, consan_mark_create(runtime.device, stream_for_work(earlier)));
  later->queued++;
}

struct hip_stream *stream_fork(struct hip_stream *from, bool skips_last) {
  struct hip_stream *branch = private_stream();
  stream_follow(branch,
                (skips_last ? consan_mark_before_last : consan_mark_create)(runtime.device, stream_for_work(from)));
  branch->is_destroyed = false;
  branch->gpu = from->gpu;

  return branch;
}

void stream_join(struct hip_stream *into, struct hip_stream *branch) {
  stream_follow(into, consan_mark_create(runtime.device, branch->number));
  into->queued++;
  branch->is_destroyed = true;
  branch->joined = into;
  branch->joined_at = into->queued;
}

void host_wait(const struct consan_mark *mark) {
  run_until(mark);
  consan_host_wait(runtime.device, mark);
}

hip_status query_mark(const struct consan_mark *mark) {
  if (!run_toward(mark, QUERY_ROUNDS)) return hipErrorNotReady;
  host_wait(mark);
  return hipSuccess;
}

static hip_status wait_for_stream(struct hip_stream *stream, bool only_ask) {
  if (!stream) return hipErrorInvalidHandle;
  u64 queued = stream->is_null ? (stream_for_work(stream), stream->queued) : stream->queued;
  if (stream->host_follows >= queued) return hipSuccess;
  struct consan_mark *mark = consan_mark_create(runtime.device, stream->number);
  hip_status status = only_ask ? query_mark(mark) : (host_wait(mark), hipSuccess);
  consan_mark_destroy(mark);
  if (!status && queued <= stream->queued) stream->host_follows = MAX(stream->host_follows, queued);
  return status;
}

hip_status synchronize_stream(struct hip_stream *stream) { return wait_for_stream(stream, false); }

hip_status synchronize_gpu(u32 gpu) {
  for (size_t i = 0; i < runtime.streams.count; i++)
    if (runtime.streams.items[i]->gpu == gpu) synchronize_stream(runtime.streams.items[i]);
  return hipSuccess;
}

void synchronize_all(void) {
  for (u32 gpu = 0; gpu < gpu_count(); gpu++) synchronize_gpu(gpu);
}

static hip_status create(void **handle, u32 flags, int priority) {
  if (!handle || flags > STREAM_NON_BLOCKING) return hipErrorInvalidValue;
  if (runtime.stream_handles.count >= MOST_STREAMS) return hipErrorOutOfMemory;
  null_stream_of(caller.gpu);
  struct hip_stream *stream = add_stream();
  stream->flags = flags;
  stream->priority = MAX(HIGHEST_PRIORITY, MIN(priority, LOWEST_PRIORITY));
  return ANSWER(handle, new_handle(&runtime.stream_handles, stream));
}

// Its work goes on, and the host has not waited for it.
hip_status destroy_stream(const void *handle) {
  struct hip_stream *stream = map_get(&runtime.stream_handles, (uintptr_t)handle);
  if (!stream) return hipErrorInvalidHandle;
  map_remove(&runtime.stream_handles, (uintptr_t)handle);
  capture_leave(stream);
  stream->is_destroyed = true;
  return hipSuccess;
}

typedef void stream_callback(void *stream, hip_status status, void *data);
typedef void host_function(void *data);

struct callback {
  stream_callback *with_stream;
  host_function *plain;
  void *handle, *data;
  u32 stream;
};

static void *call_back(void *data) {
  struct callback *callback = data;
  if (callback->plain) callback->plain(callback->data);
  else callback->with_stream(callback->handle, hipSuccess, callback->data);
  runtime_lock();
  consan_stream_resume(runtime.device, callback->stream);
  runtime.callbacks_running--;
  runtime.callbacks_pending--;
  runtime_unlock();
  free(callback);
  return NULL;
}

// On a thread of its own, since it may wait for the program. The program may learn from it that the mark has passed.
static void start_callback(const struct consan_mark *mark, void *callback) {
  consan_host_wait(runtime.device, mark);
  runtime.callbacks_running++;
  start_thread(call_back, callback);
}

static hip_status add_callback(struct callback callback) {
  struct hip_stream *stream = find_stream(callback.handle);
  if (!stream) return hipErrorInvalidHandle;
  if (!callback.plain && !callback.with_stream) return hipErrorInvalidValue;
  if (stream->capture)
    return callback.plain
               ? capture_step(stream, (struct graph_step){STEP_HOST, .host = {callback.plain, callback.data}})
               : refuse_in_capture(stream->capture, hipErrorStreamCaptureUnsupported);
  callback.stream = stream_for_work(stream);
  struct callback *kept = NEW(struct callback);
  *kept = callback;
  add_errand(callback.stream, start_callback, kept);
  consan_stream_pause(runtime.device, callback.stream);
  runtime.callbacks_pending++;
  note_queued();
  return hipSuccess;
}

hip_status queue_host_call(void *stream, host_function *function, void *data) {
  return add_callback((struct callback){.plain = function, .handle = stream, .data = data});
}

static hip_status wait_as_asked(struct hip_stream *stream, bool only_ask) {
  if (!stream) return hipErrorInvalidHandle;
  return refuse_in_capture(stream->capture, hipErrorStreamCaptureUnsupported) ?: check_implicit_order(stream) ?: refuse_unless_relaxed() ?: wait_for_stream(stream, only_ask);
}

static hip_status get_priority_range(int *lowest, int *highest) {
  if (lowest) *lowest = LOWEST_PRIORITY;
  if (highest) *highest = HIGHEST_PRIORITY;
  return hipSuccess;
}

static hip_status check_stream(const void *handle) { return find_stream(handle) ? hipSuccess : hipErrorInvalidHandle; }

HIP_CALL(hipStreamCreate, (void **stream), create(stream, 0, 0))
HIP_CALL(hipStreamCreateWithFlags, (void **stream, u32 flags), create(stream, flags, 0))
HIP_CALL(hipStreamCreateWithPriority, (void **stream, u32 flags, int priority), create(stream, flags, priority))
HIP_CALL(hipStreamDestroy, (void *stream), destroy_stream(stream))
HIP_CALL(hipDeviceGetStreamPriorityRange, (int *lowest, int *highest), get_priority_range(lowest, highest))
HIP_CALL(hipDeviceSynchronize, (void),
         refuse_if_any_capture() ? hipErrorStreamCaptureUnsupported : synchronize_gpu(caller.gpu))
HIP_CALL(hipStreamGetDevice, (void *stream, int *device),
         check_stream(stream) ?: ANSWER(device, (int)find_stream(stream)->gpu))

HIP_STREAM_CALL(hipStreamSynchronize, (void *stream), wait_as_asked(find_stream(stream), false))
HIP_STREAM_CALL(hipStreamQuery, (void *stream), wait_as_asked(find_stream(stream), true))
HIP_STREAM_CALL(hipStreamGetFlags, (void *stream, u32 *flags),
                check_stream(stream) ?: ANSWER(flags, find_stream(stream)->flags))
HIP_STREAM_CALL(hipStreamGetPriority, (void *stream, int *priority),
                check_stream(stream) ?: ANSWER(priority, find_stream(stream)->priority))
HIP_STREAM_CALL(hipStreamAddCallback, (void *stream, stream_callback *function, void *data, u32 flags),
                flags ? hipErrorInvalidValue
                      : add_callback((struct callback){.with_stream = function, .handle = stream, .data = data}))
HIP_STREAM_CALL(hipLaunchHostFunc, (void *stream, host_function *function, void *data),
                queue_host_call(stream, function, data))

EXPORTED int hipGetStreamDeviceId(const void *handle) {
  call_begin(__func__, false);
  int gpu = find_stream(handle) ? (int)find_stream(handle)->gpu : -1;
  call_end(hipSuccess);
  return gpu;
}
