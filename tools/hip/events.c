// Events. Their time is virtual: a nanosecond for each wave instruction and a microsecond for each round and
// each thing queued, so that no stretch of work takes no time.
#include "tools/hip/stream_capture.h"

enum { DISABLE_TIMING = 2, INTERPROCESS = 4 };
enum { EXTERNAL = 1 }; // a capture keeps the record or the wait as a node
#define KNOWN_FLAGS 0xe0000007U

// One recording. It outlives its event while the device has yet to pass it, or a thread waits for it.
struct event_record {
  struct consan_mark *mark;
  u64 nanoseconds;
  u32 users;
};

struct hip_event {
  u32 flags;
  struct event_record *record;   // NULL until it is first recorded
  struct capture_point *capture; // NULL unless it was last recorded in a capturing stream
};

static struct hip_event *find_event(const void *handle) { return map_get(&runtime.events, (uintptr_t)handle); }

bool is_event(const void *handle) { return find_event(handle); }

static void release(struct event_record *record) {
  if (!record || --record->users) return;
  consan_mark_destroy(record->mark);
  free(record);
}

static hip_status create(void **handle, u32 flags) {
  if (!handle || flags & ~KNOWN_FLAGS || (flags & INTERPROCESS && !(flags & DISABLE_TIMING)))
    return hipErrorInvalidValue;
  struct hip_event *event = NEW(struct hip_event);
  event->flags = flags;
  return ANSWER(handle, new_handle(&runtime.events, event));
}

static hip_status destroy(const void *handle) {
  struct hip_event *event = find_event(handle);
  if (!event) return hipErrorInvalidHandle;
  map_remove(&runtime.events, (uintptr_t)handle);
  release(event->record);
  capture_point_set(&event->capture, NULL);
  free(event);
  return hipSuccess;
}

static void stamp(UNUSED const struct consan_mark *mark, void *data) {
  struct event_record *record = data;
  struct consan_progress progress = consan_progress(runtime.device);
  record->nanoseconds += progress.instructions + 1000 * progress.rounds;
  release(record);
}

hip_status record_event(const void *handle, const void *stream_handle) {
  struct hip_event *event = find_event(handle);
  struct hip_stream *stream = find_stream(stream_handle);
  if (!event || !stream) return hipErrorInvalidHandle;
  capture_point_set(&event->capture, stream->capture);
  if (stream->capture) return hipSuccess;
  u32 number = stream_for_work(stream);
  release(event->record);
  event->record = NEW(struct event_record);
  *event->record = (struct event_record){
      .mark = consan_mark_create(runtime.device, number), .nanoseconds = 1000 * runtime.queued, .users = 2};
  add_errand(number, stamp, event->record);
  note_queued();
  return hipSuccess;
}

static hip_status wait_on_host(const struct hip_event *event, bool only_ask) {
  if (event && is_in_capture(event->capture)) return refuse_in_capture(event->capture, hipErrorCapturedEvent);
  if (!event || !event->record) return event ? hipSuccess : hipErrorInvalidHandle;
  struct event_record *record = event->record;
  record->users++;
  hip_status status = only_ask ? query_mark(record->mark) : (host_wait(record->mark), hipSuccess);
  release(record);
  return status;
}

hip_status wait_for_event(const void *stream_handle, const void *handle, u32 flags) {
  struct hip_stream *stream = find_stream(stream_handle);
  const struct hip_event *event = find_event(handle);
  if (!stream || !event) return hipErrorInvalidHandle;
  if (flags > (stream->capture ? EXTERNAL : 0)) return hipErrorInvalidValue;
  if (flags) return capture_step(stream, (struct graph_step){STEP_WAIT, .event = (void *)handle});
  if (is_in_capture(event->capture)) return capture_wait(stream, event->capture);
  if (!event->record) return hipSuccess;
  // AMD's runtime lets a capturing stream wait for work outside its capture. The graph does not keep that wait.
  consan_stream_wait(runtime.device, stream_for_work(stream), event->record->mark);
  return hipSuccess;
}

static hip_status record_with(void *handle, const void *stream_handle, u32 flags) {
  struct hip_stream *stream = find_stream(stream_handle);
  if (flags > EXTERNAL) return hipErrorInvalidValue;
  if (!flags || !stream || !stream->capture || !is_event(handle)) return record_event(handle, stream_handle);
  return capture_step(stream, (struct graph_step){STEP_RECORD, .event = handle});
}

static bool is_timed(const struct hip_event *event) {
  return event && event->record && !(event->flags & DISABLE_TIMING);
}

static hip_status get_elapsed(f32 *milliseconds, const void *start, const void *stop) {
  if (!milliseconds) return hipErrorInvalidValue;
  if (!is_timed(find_event(start)) || !is_timed(find_event(stop))) return hipErrorInvalidHandle;
  hip_status status = wait_on_host(find_event(start), true) ?: wait_on_host(find_event(stop), true);
  if (status) return status;
  i64 nanoseconds = (i64)(find_event(stop)->record->nanoseconds - find_event(start)->record->nanoseconds);
  return ANSWER(milliseconds, (f32)nanoseconds / 1e6F);
}

HIP_CALL(hipEventCreate, (void **event), create(event, 0))
HIP_CALL(hipEventCreateWithFlags, (void **event, u32 flags), create(event, flags))
HIP_CALL(hipEventDestroy, (void *event), destroy(event))
HIP_CALL(hipEventSynchronize, (void *event), wait_on_host(find_event(event), false))
HIP_CALL(hipEventQuery, (void *event), wait_on_host(find_event(event), true))
HIP_CALL(hipEventElapsedTime, (f32 * milliseconds, void *start, void *stop), get_elapsed(milliseconds, start, stop))
HIP_CALL(hipEventRecordWithFlags, (void *event, void *stream, u32 flags), record_with(event, stream, flags))
HIP_STREAM_CALL(hipEventRecord, (void *event, void *stream), record_event(event, stream))
HIP_STREAM_CALL(hipStreamWaitEvent, (void *stream, void *event, u32 flags), wait_for_event(stream, event, flags))
