// Streams, and what orders their work.
#pragma once

#include "tools/hip/runtime.h"

enum { STREAM_NON_BLOCKING = 1 };

struct hip_stream {
  u32 number; // the device's
  u32 gpu, flags;

  int priority;
  bool is_null, is_destroyed;
  struct capture_point *capture; // NULL unless it is capturing
  // Counts of its work: all that was queued, and how much of that the host and the null stream are known to follow.
  u64 queued, host_follows, null_follows;
  u64 follows_null;                // how much of the null stream's work it is known to follow
  const struct hip_stream *joined; // that follows all of this one, from its work `joined_at` on; or NULL
  u64 joined_at;
};

// NULL for a handle that is not, or no longer, a stream.
struct hip_stream *find_stream(const void *handle);
struct hip_stream *null_stream_of(u32 gpu);
struct hip_stream *private_stream(void); // for one use, and ordered with no other
void *create_unordered_stream(void);     // likewise, but with a handle and for many uses
hip_status destroy_stream(const void *handle);
// Before work is queued: orders it with the null stream, and returns the device's number for the stream.
u32 stream_for_work(struct hip_stream *stream);

void stream_follow(const struct hip_stream *later, struct consan_mark *mark); // takes the mark
void stream_follow_all(struct hip_stream *later, struct hip_stream *earlier);
// A stream that follows `from`, or all of it but the last work; until it is joined, which ends it.
struct hip_stream *stream_fork(struct hip_stream *from, bool skips_last);
void stream_join(struct hip_stream *into, struct hip_stream *branch);

// The host waits, so all that it queues later follows.
void host_wait(const struct consan_mark *mark);
hip_status synchronize_stream(struct hip_stream *stream);
hip_status synchronize_gpu(u32 gpu);
void synchronize_all(void);
// Runs a little, as the GPU would have meanwhile. Success is a wait too.
hip_status query_mark(const struct consan_mark *mark);

hip_status queue_host_call(void *stream, void (*function)(void *data), void *data);

// Handles are numbers that are never used again, so a stale one is refused.
void *new_handle(struct map *map, void *value);

// events.c
hip_status record_event(const void *handle, const void *stream_handle);
hip_status wait_for_event(const void *stream_handle, const void *handle, u32 flags);
bool is_event(const void *handle);
