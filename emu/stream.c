// Streams and marks: the order in which launches and copies may run.
#include "emu/device.h"

#include "checkers/race/race.h"
#include "emu/dispatch.h"
#include "emu/lifetime.h"
#include "emu/rewind.h"

enum { MOST_STREAMS = 1 << 16 };

struct consan_mark {
  stream_clock clock;
};

static struct stream *stream_at(struct consan_device *device, u32 number) {
  if (number >= MOST_STREAMS) {
    fail(&device->error, "stream %u: numbers must be below %u", number, MOST_STREAMS);
    return NULL;
  }
  while (device->streams.count <= number) VEC_PUSH(&device->streams, (struct stream){0});
  return &device->streams.items[number];
}

static bool is_reached(const struct consan_device *device, const stream_clock *clock) {
  for (size_t i = 0; i < clock->count; i++)
    if (device->streams.items[i].finished < clock->items[i]) return false;
  return true;
}

static void job_destroy(struct job *job) {
  if (job->dispatch) dispatch_destroy(job->dispatch);
  VEC_FREE(&job->work.after);
  VEC_FREE(&job->work.views);
  free(job->work.arguments);
  free(job);
}

// A program that never waits settles no work. But most of its works leave no access that later ones have not replaced.
// The last of each stream stays, since it shows that the stream has work which is not settled.
static void forget_replaced_works(struct consan_device *device) {
  enum { LEAST_WORKS = 4096, BYTES_PER_WORK = 1024 };
  const struct engines *engines = &device->engines;
  struct work_list *list = &device->works;
  if (list->works.count < LEAST_WORKS + device->works_before_sweep ||
      engines->set != (engines->detector ? 1U << CONSAN_INLINE_SHADOW : 0))
    return;
  u64 bytes = engines->set ? race_remember_works(engines->detector) : 0;
  lifetimes_remember_works(device);
  size_t kept = 0;
  VEC_EACH (entry, &list->works) {
    struct work *work = *entry;
    bool stays = work->is_remembered || !work->finished || work->position == device->streams.items[work->stream].queued;
    work->is_remembered = false;
    if (stays) list->works.items[kept++] = work;
    else job_destroy(CONTAINER_OF(work, struct job, work));
  }
  list->works.count = kept;
  device->works_before_sweep = 2 * kept + bytes / BYTES_PER_WORK;
}

struct job *stream_append(struct consan_device *device, u32 stream, enum job_kind kind, u64 groups) {
  struct stream *queue = stream_at(device, stream);
  if (!queue) return NULL;
  forget_replaced_works(device);

  struct job *job = NEW(struct job);
  job->kind = kind;
  job->work = (struct work){.number = device->next_work,
                            .name = "",
                            .grid = {1, 1, 1},
                            .cluster = {1, 1, 1},
                            .cluster_groups = 1,
                            .first_group = device->next_group,
                            .groups = groups,
                            .stream = stream,
                            .origin = device->origin,
                            .position = ++queue->queued};
  device->next_work += kind != JOB_PAUSE;
  device->next_group += groups;
  stream_clock_join(&queue->follows, &device->host_clock);
  stream_clock_join(&job->work.after, &queue->follows);
  stream_clock_join(&queue->before_last, &queue->follows);
  while (queue->follows.count <= stream) VEC_PUSH(&queue->follows, 0);
  queue->follows.items[stream] = queue->queued;
  *(queue->first ? &queue->last->next : &queue->first) = job;
  queue->last = job;
  VEC_PUSH(&device->works.works, &job->work);
  device->works.many_streams |= device->works.works.items[0]->stream != stream;
  return job;
}

// Jobs that are yet to be queued follow the host's clock.
static bool precedes_all(const struct consan_device *device, const struct work *work) {
  if (!work->finished || stream_clock_at(&device->host_clock, work->stream) < work->position) return false;
  VEC_EACH (stream, &device->streams)
    if (stream->first && !work_precedes(work, &stream->first->work)) return false;
  return true;
}

// A stream that nobody waits for keeps its works, so a long list is swept only when that could halve it.
static void forget_settled_works(struct consan_device *device) {
  enum { SHORT_LIST = 256 };
  size_t kept = 0, unawaited = 0;
  for (u32 i = 0; i < device->streams.count; i++)
    unawaited += device->streams.items[i].queued - stream_clock_at(&device->host_clock, i);
  if (device->works.works.count > SHORT_LIST && device->works.works.count < 2 * unawaited) return;
  VEC_EACH (work, &device->works.works) {
    if (precedes_all(device, *work)) job_destroy(CONTAINER_OF(*work, struct job, work));
    else device->works.works.items[kept++] = *work;
  }
  device->works.works.count = kept;
  device->works.many_streams = false;
  VEC_EACH (work, &device->works.works)
    device->works.many_streams |= (*work)->stream != device->works.works.items[0]->stream;
}

void stream_finish_job(struct consan_device *device, struct job *job) {
  struct stream *stream = &device->streams.items[job->work.stream];
  stream->first = job->next;
  stream->finished++;
  job->work.finished = true;
  if (job->dispatch) dispatch_destroy(job->dispatch);
  job->dispatch = NULL;
}

bool stream_is_due(const struct consan_device *device, const struct stream *stream) {
  return is_reached(device, &stream->first->work.after);
}

// Returns whether the stream's first job has finished.
static bool start_first(struct consan_device *device, struct stream *stream) {
  struct job *job = stream->first;
  if (!job || job->started || !stream_is_due(device, stream)) return false;
  if (job->kind == JOB_PAUSE && !stream->resumes) return false;
  job->started = true;
  job->work.has_company = device->works.many_streams;
  if (job->kind == JOB_LAUNCH) {
    dispatch_start(job->dispatch);
    return false;
  }
  rewind_note_outside_write(device);
  if (job->kind == JOB_COPY) copy_run(device, job);
  else if (job->kind == JOB_PAUSE) stream->resumes--;
  else lifetime_run(device, job);
  stream_finish_job(device, job);
  return true;
}

void streams_start_jobs(struct consan_device *device) {
  for (bool moved = true; moved;) {
    moved = false;
    VEC_EACH (stream, &device->streams) moved |= start_first(device, stream);
  }
}

void streams_drop_jobs(struct consan_device *device) {
  VEC_EACH (stream, &device->streams)
    while (stream->first) stream_finish_job(device, stream->first);
}

bool streams_are_empty(const struct consan_device *device) {
  VEC_EACH (stream, &device->streams)
    if (stream->first) return false;
  return true;
}

void streams_free(struct consan_device *device) {
  VEC_EACH (work, &device->works.works) job_destroy(CONTAINER_OF(*work, struct job, work));
  VEC_FREE(&device->works.works);
  VEC_EACH (stream, &device->streams) {
    VEC_FREE(&stream->follows);
    VEC_FREE(&stream->before_last);
  }
  VEC_FREE(&device->streams);
  VEC_FREE(&device->host_clock);
}

struct consan_mark *consan_mark_create(struct consan_device *device, uint32_t stream) {
  const struct stream *queue = stream_at(device, stream);
  if (!queue) return NULL;
  struct consan_mark *mark = NEW(struct consan_mark);
  stream_clock_join(&mark->clock, &queue->follows);
  return mark;
}

struct consan_mark *consan_mark_before_last(struct consan_device *device, uint32_t stream) {
  const struct stream *queue = stream_at(device, stream);
  if (!queue) return NULL;
  struct consan_mark *mark = NEW(struct consan_mark);
  stream_clock_join(&mark->clock, &queue->before_last);
  return mark;
}

void consan_mark_destroy(struct consan_mark *mark) {
  if (mark) VEC_FREE(&mark->clock);
  free(mark);
}

bool consan_mark_reached(const struct consan_device *device, const struct consan_mark *mark) {
  return is_reached(device, &mark->clock);
}

void consan_stream_wait(struct consan_device *device, uint32_t stream, const struct consan_mark *mark) {
  struct stream *queue = stream_at(device, stream);
  if (queue) stream_clock_join(&queue->follows, &mark->clock);
}

void consan_host_wait(struct consan_device *device, const struct consan_mark *mark) {
  stream_clock_join(&device->host_clock, &mark->clock);
  forget_settled_works(device);
}

void consan_stream_pause(struct consan_device *device, uint32_t stream) { stream_append(device, stream, JOB_PAUSE, 1); }

void consan_stream_resume(struct consan_device *device, uint32_t stream) {
  struct stream *queue = stream_at(device, stream);
  if (queue) queue->resumes++;
}
