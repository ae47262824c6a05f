#include "emu/lifetime.h"

struct lifetime {
  pthread_mutex_t lock;
  _Atomic u64 last_group; // the first of the work that was noted last
  bool is_live, has_ended;
  u32 stream; // in which it began, at `position`
  u64 position;
  VEC(struct last_use {
    u64 position;
    u64 group;
  }) uses; // by stream
};

static void report(struct consan_device *machine, const struct allocation *allocation, u64 group, bool is_early) {
  if (!(machine->options.checks & CONSAN_CHECK_BOUNDS)) return;
  const struct work *work = work_of(&machine->works, group) ?: &(struct work){.name = ""};
  struct site site = {.role = is_early ? "early use" : "use", .group = group, .wave = -1, .lane = -1};
  findings_add(
      &machine->findings,
      &(struct finding){
          .kind = "use-after-free",
          .subject = work->name,
          .moment = {machine->progress.rounds, group, 0, 0},
          .sites = &site,
          .site_count = 1,
          .message = is_early ? "nothing orders this use after its buffer's allocation"
                              : "nothing orders this use before its buffer is freed",
          .detail = "The buffer exists only between two points of streams. Outside them its memory may be another's.",
          .fix = "use, allocate and free it in one stream, or order the streams with an event",
          .space = space_name(SPACE_GLOBAL),
          .buffer = allocation});
}

void lifetime_note_use(struct consan_device *machine, const struct allocation *allocation, const struct work *work) {
  struct lifetime *life = allocation->lifetime;
  if (life->last_group == work->first_group) return;
  pthread_mutex_lock(&life->lock);
  life->last_group = work->first_group;
  while (life->uses.count <= work->stream) VEC_PUSH(&life->uses, (struct last_use){0});
  struct last_use *use = &life->uses.items[work->stream];
  if (use->position != work->position &&
      (!life->is_live || stream_clock_at(&work->after, life->stream) < life->position))
    report(machine, allocation, work->first_group, life->is_live || !life->has_ended);
  *use = (struct last_use){work->position, work->first_group};
  pthread_mutex_unlock(&life->lock);
}

void lifetime_run(struct consan_device *machine, const struct job *job) {
  const struct allocation *allocation = memory_find(&machine->memory, job->address, 0);
  if (!allocation) return;
  struct lifetime *life = allocation->lifetime;
  for (u32 stream = 0; job->kind == JOB_FREE && stream < life->uses.count; stream++)
    if (life->uses.items[stream].position > stream_clock_at(&job->work.after, stream))
      report(machine, allocation, life->uses.items[stream].group, false);
  life->uses.count = 0;
  life->last_group = UINT64_MAX;
  life->is_live = job->kind == JOB_ALLOCATE;
  life->has_ended = !life->is_live;
  life->stream = job->work.stream;
  life->position = job->work.position;
}

void lifetimes_remember_works(const struct consan_device *machine) {
  VEC_EACH (allocation, &machine->memory.table)
    if ((*allocation)->lifetime)
      VEC_EACH (use, &(*allocation)->lifetime->uses) work_remember(&machine->works, use->group);
}

void lifetime_destroy(struct allocation *allocation) {
  if (allocation->lifetime) VEC_FREE(&allocation->lifetime->uses);
  free(allocation->lifetime);
  allocation->lifetime = NULL;
}

bool consan_queue_lifetime(struct consan_device *machine, uint32_t stream, uint64_t address, bool begins) {
  struct allocation *allocation = memory_find(&machine->memory, address, 0);
  if (!allocation) return fail(&machine->error, "there is no allocation at that address");
  struct job *job = stream_append(machine, stream, begins ? JOB_ALLOCATE : JOB_FREE, 1);
  if (!job) return false;
  job->work.name = begins ? "allocation" : "free";
  job->address = address;
  if (allocation->lifetime) return true;
  allocation->lifetime = NEW(struct lifetime);
  *allocation->lifetime = (struct lifetime){PTHREAD_MUTEX_INITIALIZER, .last_group = UINT64_MAX, .is_live = !begins};
  return true;
}
