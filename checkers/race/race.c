// The race detector's hooks, which hand each event to its parts.
#include "checkers/race/race.h"

#include "checkers/race/collect.h"
#include "checkers/race/lane_conflict.h"

static void *create(const struct check_context *context) {
  struct race *race = allocate_aligned(sizeof *race);
  pthread_mutex_init(&race->lock, NULL);
  pthread_mutex_init(&race->heap.lock, NULL);
  global_create(&race->global, context, &race->heap);
  return race;
}

static void destroy(void *self) {
  struct race *race = self;
  global_destroy(&race->global);
  heap_free(&race->heap);
  VEC_FREE(&race->groups);
  pthread_mutex_destroy(&race->lock);
  free(race);
}

static struct global_checker *global_of(void *self) { return &((struct race *)self)->global; }
static void on_allocate(void *self, struct allocation *allocation) { global_on_allocate(global_of(self), allocation); }
static void on_free(void *self, struct allocation *allocation) { global_on_free(global_of(self), allocation); }
static void before_commit(void *self) { global_before_commit(global_of(self)); }

static void on_copy(void *self, const struct work *work, u64 round, const struct piece *piece) {
  global_on_copy(global_of(self), work, round, piece);
  collect_if_due(self);
}

static void on_round(void *self) {
  before_commit(self);
  collect_if_due(self);
}

static void *create_group(void *self, struct group_info *info) {
  struct race *race = self;
  struct race_group *group = allocate_aligned(sizeof *group);
  struct history_writer *writer = &group->writer.history;
  group->race = race;
  shadow_writer_init(&group->writer, &race->heap, race->global.context->findings, &race->global.order);
  global_create_group(&group->global, &race->global, &group->sync, info->work, &writer->cursor);
  sync_create(&group->sync, info, writer, &group->global.rules);
  lds_create(&group->lds, &group->sync, &group->writer, &race->clean_phases);
  pthread_mutex_lock(&race->lock);
  group->index = race->groups.count;
  VEC_PUSH(&race->groups, group);
  pthread_mutex_unlock(&race->lock);
  return group;
}

static void destroy_group(void *state) {
  struct race_group *group = state;
  struct race *race = group->race;
  struct race_group *last = race->groups.items[--race->groups.count];
  race->groups.items[last->index = group->index] = last;
  lds_destroy(&group->lds);
  sync_destroy(&group->sync);
  global_destroy_group(&group->global);
  shadow_writer_free(&group->writer);
  free(group);
}

static void begin_group(void *state) {
  struct race_group *group = state;
  sync_begin_group(&group->sync);
  lds_clear(&group->lds);
  group->global.written.count = 0;
}

static void on_committed(void *state) {
  struct race_group *group = state;
  coverage_move(group->race->global.context->coverage, &group->coverage);
  sync_on_committed(&group->sync);
}

static struct sync_group *sync_to_change(struct race_group *group) {
  if (lds_owes_releases(&group->lds)) lds_log_phase(&group->lds);
  return &group->sync;
}

// Any event lets a wave learn what its completed reads have brought.
static void expect_catching_up(struct race_group *group) {
  if (UNLIKELY(group->sync.pending_waves)) sync_to_change(group);
}

static void on_access(void *state, struct access_event *event) {
  struct race_group *group = state;
  const struct access *access = event->access;
  expect_catching_up(group);
  if (access->space == SPACE_SCRATCH) return;
  group->coverage.accesses++;
  if (access->space == SPACE_GLOBAL && event->allocation->unchecked) return;
  group->coverage.checked++;
  if (access->kind == ACCESS_STORE && (access->lanes & (access->lanes - 1)) != access->continues && !event->is_muted)
    check_lane_conflict(group->race->global.context, event);
  if (access->space == SPACE_GLOBAL) global_on_access(&group->global, event);
  else if (group->lds.is_watched) lds_on_access(&group->lds, &event->event, access, event->is_muted);
}

static bool takes_gang_access(void *state, const struct gang_access_event *event) {
  struct race_group *group = state;
  const struct gang_access *access = event->access;
  if (access->kind == ACCESS_STORE && access->pattern->may_overlap) return false;
  if (access->space == SPACE_LDS) return !group->lds.is_watched || lds_takes_gang(&group->lds, access);
  return event->allocation->unchecked || global_takes_gang(&group->global, event);
}

static void on_gang_access(void *state, struct gang_access_event *event) {
  struct race_group *group = state;
  const struct gang_access *access = event->access;
  expect_catching_up(group);
  u32 count = access->gang->count << (access->distance != 0);
  group->coverage.accesses += count;
  if (access->space == SPACE_GLOBAL && event->allocation->unchecked) return;
  group->coverage.checked += count;
  if (access->space == SPACE_GLOBAL) global_on_gang_access(&group->global, event);
  else if (group->lds.is_watched) lds_on_gang_access(&group->lds, event);
}

static struct sync_group *sync_of(void *state) { return &((struct race_group *)state)->sync; }
static void on_cache(void *state, const struct event *event) { sync_on_cache(sync_to_change(state), event); }
static void on_wave_end(void *state, const struct event *event) { sync_on_wave_end(sync_to_change(state), event); }

static void on_barrier(void *state, const struct barrier_event *event) {
  struct race_group *group = state;
  if (sync_on_barrier(sync_to_change(group), sync_of(event->leader ?: state), event))
    lds_forget(&group->lds, group->sync.completed);
}

static void on_gang_barrier(void *state, const struct gang_event *event, enum barrier_action action) {
  struct race_group *group = state;
  struct sync_group *sync = &group->sync;
  expect_catching_up(group);
  sync_catch_up_gang(sync, event);
  if (action != BARRIER_WAIT) sync_on_gang_signal(sync, event);
  if (action == BARRIER_SIGNAL) return;
  bool are_last = !(sync->waves_to_pass & sync->live_waves & ~event->gang->numbers);
  if (lds_owes_releases(&group->lds) && !(are_last && lds_logs_are_complete(&group->lds, sync->completed)))
    lds_log_phase(&group->lds);
  sync_on_gang_pass(sync, event);
  if (are_last) lds_forget(&group->lds, sync->completed);
}

static void on_gang_end(void *state, UNUSED const struct gang_event *event) { sync_on_group_end(sync_of(state)); }

void race_trim(void *self) { heap_trim(&((struct race *)self)->heap); }

bool race_last_write(void *self, const struct allocation *allocation, u64 address, struct site *site) {
  const struct buffer_shadow *buffer = allocation->shadow[global_of(self)->context->slot];
  const struct history_entry *write = buffer && allocation->host && allocation_holds(allocation, address, 1)
                                          ? shadow_newest_write(&buffer->shadow, &address)
                                          : NULL;
  if (!write || !write->record.insn || !work_of(global_of(self)->order.list, write->record.group)) return false;
  *site = (struct site){"last write", write->record.insn, write->record.group, write->record.wave, -1, 0};
  return true;
}

const struct checker race_checker = {
    .name = "race",
    .create = create,
    .destroy = destroy,
    .on_allocate = on_allocate,
    .on_free = on_free,
    .on_copy = on_copy,
    .before_commit = before_commit,
    .on_round = on_round,
    .create_group = create_group,
    .destroy_group = destroy_group,
    .begin_group = begin_group,
    .on_committed = on_committed,
    .on_access = on_access,
    .on_cache = on_cache,
    .on_barrier = on_barrier,
    .on_wave_end = on_wave_end,
    .takes_gang_access = takes_gang_access,
    .on_gang_access = on_gang_access,
    .on_gang_barrier = on_gang_barrier,
    .on_gang_end = on_gang_end,
};
