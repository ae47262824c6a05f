// Streams and marks: the order in which launches and copies may run.
#include "emu/machine.h"

#include "checkers/race/race.h"
#include "emu/dispatch.h"
#include "emu/gpu.h"
#include "emu/lifetime.h"
#include "emu/rewind.h"

enum { MOST_STREAMS = 1 << 16 };

struct consan_mark {
  stream_clock clock;
};

static struct stream *stream_at(struct consan_device *machine, u32 number) {
  if (number >= MOST_STREAMS) {
    fail(&machine->error, "stream %u: numbers must be below %u", number, MOST_STREAMS);
    return NULL;
  }
  while (machine->streams.count <= number) VEC_PUSH(&machine->streams, (struct stream){0});
  return &machine->streams.items[number];
}

static bool is_reached(const struct consan_device *machine, const stream_clock *clock) {
  for (size_t i = 0; i < clock->count; i++)
    if (machine->streams.items[i].finished < clock->items[i]) return false;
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
static void forget_replaced_works(struct consan_device *machine) {
  enum { LEAST_WORKS = 4096, BYTES_PER_WORK = 1024 };
  const struct engines *engines = &machine->engines;
  struct work_list *list = &machine->works;
  if (list->works.count < LEAST_WORKS + machine->works_before_sweep ||
      engines->set != (engines->detector ? 1U << CONSAN_INLINE_SHADOW : 0))
    return;
  u64 bytes = engines->set ? race_remember_works(engines->detector) : 0;
  lifetimes_remember_works(machine);
  size_t kept = 0;
  VEC_EACH (entry, &list->works) {
    struct work *work = *entry;
    bool stays =
        work->is_remembered || !work->finished || work->position == machine->streams.items[work->stream].queued;
    work->is_remembered = false;
    if (stays) list->works.items[kept++] = work;
    else job_destroy(CONTAINER_OF(work, struct job, work));
  }
  list->works.count = kept;
  machine->works_before_sweep = 2 * kept + bytes / BYTES_PER_WORK;
}

struct job *stream_append(struct consan_device *machine, u32 stream, enum job_kind kind, u64 groups) {
  struct stream *queue = stream_at(machine, stream);
  if (!queue) return NULL;
  forget_replaced_works(machine);

  struct job *job = NEW(struct job);
  job->kind = kind;
  job->work = (struct work){.number = machine->next_work,
                            .name = "",
                            .grid = {1, 1, 1},
                            .cluster = {1, 1, 1},
                            .cluster_groups = 1,
                            .first_group = machine->next_group,
                            .groups = groups,
                            .stream = stream,
                            .origin = machine->origin,
                            .position = ++queue->queued};
  machine->next_work += kind != JOB_PAUSE;
  machine->next_group += groups;
  stream_clock_join(&queue->follows, &machine->host_clock);
  stream_clock_join(&job->work.after, &queue->follows);
  stream_clock_join(&queue->before_last, &queue->follows);
  while (queue->follows.count <= stream) VEC_PUSH(&queue->follows, 0);
  queue->follows.items[stream] = queue->queued;
  *(queue->first ? &queue->last->next : &queue->first) = job;
  queue->last = job;
  VEC_PUSH(&machine->works.works, &job->work);
  machine->works.many_streams |= machine->works.works.items[0]->stream != stream;
  return job;
}

// Jobs that are yet to be queued follow the host's clock.
static bool precedes_all(const struct consan_device *machine, const struct work *work) {
  if (!work->finished || stream_clock_at(&machine->host_clock, work->stream) < work->position) return false;
  VEC_EACH (stream, &machine->streams)
    if (stream->first && !work_precedes(work, &stream->first->work)) return false;
  return true;
}

// A stream that nobody waits for keeps its works, so a long list is swept only when that could halve it.
static void forget_settled_works(struct consan_device *machine) {
  enum { SHORT_LIST = 256 };
  size_t kept = 0, unawaited = 0;
  for (u32 i = 0; i < machine->streams.count; i++)
    unawaited += machine->streams.items[i].queued - stream_clock_at(&machine->host_clock, i);
  if (machine->works.works.count > SHORT_LIST && machine->works.works.count < 2 * unawaited) return;
  VEC_EACH (work, &machine->works.works) {
    if (precedes_all(machine, *work)) job_destroy(CONTAINER_OF(*work, struct job, work));
    else machine->works.works.items[kept++] = *work;
  }
  machine->works.works.count = kept;
  machine->works.many_streams = false;
  VEC_EACH (work, &machine->works.works)
    machine->works.many_streams |= (*work)->stream != machine->works.works.items[0]->stream;
}

void stream_finish_job(struct consan_device *machine, struct job *job) {
  struct stream *stream = &machine->streams.items[job->work.stream];
  stream->first = job->next;
  stream->finished++;
  job->work.finished = true;
  if (job->dispatch) dispatch_destroy(job->dispatch);
  job->dispatch = NULL;
}

bool stream_is_due(const struct consan_device *machine, const struct stream *stream) {
  return is_reached(machine, &stream->first->work.after);
}

// Returns whether the stream's first job has finished.
static bool start_first(struct consan_device *machine, struct stream *stream) {
  struct job *job = stream->first;
  if (!job || job->started || !stream_is_due(machine, stream)) return false;
  if (job->kind == JOB_PAUSE && !stream->resumes) return false;
  if (job->kind == JOB_LAUNCH && machine->running.count && launch_in_the_way(job->dispatch)) return false;
  job->started = true;
  job->work.has_company = machine->works.many_streams;
  if (job->kind == JOB_LAUNCH) {
    dispatch_start(job->dispatch);
    return false;
  }
  rewind_note_outside_write(machine);
  if (job->kind == JOB_COPY) copy_run(machine, job);
  else if (job->kind == JOB_PAUSE) stream->resumes--;
  else lifetime_run(machine, job);
  stream_finish_job(machine, job);
  return true;
}

void streams_start_jobs(struct consan_device *machine) {
  for (bool moved = true; moved;) {
    moved = false;
    VEC_EACH (stream, &machine->streams) moved |= start_first(machine, stream);
  }
}

void streams_drop_jobs(struct consan_device *machine) {
  VEC_EACH (stream, &machine->streams)
    while (stream->first) stream_finish_job(machine, stream->first);
}

bool streams_are_empty(const struct consan_device *machine) {
  VEC_EACH (stream, &machine->streams)
    if (stream->first) return false;
  return true;
}

void streams_free(struct consan_device *machine) {
  VEC_EACH (work, &machine->works.works) job_destroy(CONTAINER_OF(*work, struct job, work));
  VEC_FREE(&machine->works.works);
  VEC_EACH (stream, &machine->streams) {
    VEC_FREE(&stream->follows);
    VEC_FREE(&stream->before_last);
  }
  VEC_FREE(&machine->streams);
  VEC_FREE(&machine->host_clock);
}

struct consan_mark *consan_mark_create(struct consan_device *machine, uint32_t stream) {
  const struct stream *queue = stream_at(machine, stream);
  if (!queue) return NULL;
  struct consan_mark *mark = NEW(struct consan_mark);
  stream_clock_join(&mark->clock, &queue->follows);
  return mark;
}

struct consan_mark *consan_mark_before_last(struct consan_device *machine, uint32_t stream) {
  const struct stream *queue = stream_at(machine, stream);
  if (!queue) return NULL;
  struct consan_mark *mark = NEW(struct consan_mark);
  stream_clock_join(&mark->clock, &queue->before_last);
  return mark;
}

void consan_mark_destroy(struct consan_mark *mark) {
  if (mark) VEC_FREE(&mark->clock);
  free(mark);
}

bool consan_mark_reached(const struct consan_device *machine, const struct consan_mark *mark) {
  return is_reached(machine, &mark->clock);
}

void consan_stream_wait(struct consan_device *machine, uint32_t stream, const struct consan_mark *mark) {
  struct stream *queue = stream_at(machine, stream);
  if (queue) stream_clock_join(&queue->follows, &mark->clock);
}

void consan_host_wait(struct consan_device *machine, const struct consan_mark *mark) {
  stream_clock_join(&machine->host_clock, &mark->clock);
  forget_settled_works(machine);
}

void consan_stream_pause(struct consan_device *machine, uint32_t stream) {
  stream_append(machine, stream, JOB_PAUSE, 1);
}

void consan_stream_resume(struct consan_device *machine, uint32_t stream) {
  struct stream *queue = stream_at(machine, stream);
  if (queue) queue->resumes++;
}
