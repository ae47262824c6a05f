// The race checker's hooks, and accesses to global memory. Such an access is judged at the commit, from a note of what
// its wave knew. A read that synchronises looks at once, when shadow and memory both stand as the round found them.
#include "checkers/race/race.h"

#include "isa/purpose.h"
#include "support/pages.h"

struct race_note {
  struct note note;
  struct race *race;
  struct visit visit;
};

static void init_scribe(struct scribe *scribe, struct race *race) {
  scribe->race = race;
  scribe->cursor.heap = &race->heap;
}

static void free_scribe(struct scribe *scribe) {
  VEC_FREE(&scribe->kept);
  arena_free(&scribe->parts);
}

static void *create(const struct check_context *context) {
  struct race *race = allocate_aligned(sizeof *race);
  race->context = context;
  pthread_mutex_init(&race->lock, NULL);
  pthread_mutex_init(&race->heap.lock, NULL);
  for (u32 shard = 0; shard < SHARDS; shard++) init_scribe(&race->scribes[shard], race);
  return race;
}

static void destroy(void *self) {
  struct race *race = self;
  for (u32 shard = 0; shard < SHARDS; shard++) free_scribe(&race->scribes[shard]);
  heap_free(&race->heap);
  map_free(&race->shadows);
  VEC_FREE(&race->groups);
  VEC_FREE(&race->handovers);
  pthread_mutex_destroy(&race->lock);
  free(race);
}

static u64 page_of(const struct shadow *shadow, u64 address) {
  return address / SHARD_BYTES - shadow->first_line * LINE_BYTES / SHARD_BYTES;
}
static u64 page_count(const struct shadow *shadow) { return shadow->line_count * LINE_BYTES / SHARD_BYTES + 2; }

static void on_allocate(void *self, struct allocation *allocation) {
  struct race *race = self;
  if (allocation->unchecked) return;
  struct shadow *shadow = allocation->shadow[race->context->slot] = NEW(struct shadow);
  shadow->first_line = allocation->address / LINE_BYTES;
  shadow->line_count = divide_up(round_up(allocation->address + allocation->bytes, 4), LINE_BYTES) - shadow->first_line;
  shadow->lines = pages_allocate(shadow->line_count * sizeof(cell));
  if (!shadow->lines) out_of_memory();
  shadow->touched_pages = allocate(page_count(shadow));
  map_put(&race->shadows, allocation->address, shadow);
}

static void on_free(void *self, struct allocation *allocation) {
  struct race *race = self;
  struct shadow *shadow = allocation->shadow[race->context->slot];
  if (!shadow) return;
  for (u64 page = 0; page < page_count(shadow); page++) {
    if (!shadow->touched_pages[page]) continue;
    struct scribe *scribe = &race->scribes[shard_of(allocation->address + page * SHARD_BYTES)];
    scribe->touched_bytes -= SHARD_BYTES;
    for (cell *line = shadow_page(shadow, page), *end = shadow_page(shadow, page + 1); line < end; line++)
      shadow_set_line(scribe, line, 0);
  }
  map_remove(&race->shadows, allocation->address);
  pages_free(shadow->lines, shadow->line_count * sizeof(cell));
  free(shadow->touched_pages);
  free(shadow);
}

ALWAYS_INLINE void visit_piece(struct race *race, const struct visit *visit, const struct piece *piece) {
  struct shadow *shadow = piece->allocation->shadow[race->context->slot];
  struct scribe *scribe = &race->scribes[shard_of(piece->address)];
  u8 *touched = &shadow->touched_pages[page_of(shadow, piece->address)];
  if (UNLIKELY(!*touched)) {
    *touched = true;
    scribe->touched_bytes += SHARD_BYTES;
    // It is 0 already. Were it read first, Linux would map its page of zeros, and stop every thread to replace that.
    *(volatile cell *)shadow_page(shadow, page_of(shadow, piece->address)) = 0;
  }
  shadow_visit(shadow, scribe, visit,
               &(struct span){piece->address, piece->address + piece->bytes,
                              piece->start - (u64)piece->lane * visit->record.bytes, piece->before, piece->after,
                              piece->allocation});
  if (UNLIKELY(scribe->tally_count)) report_tallies(scribe, visit, piece->allocation);
}

static void on_piece(struct note *note, const struct piece *piece) {
  const struct race_note *ours = CONTAINER_OF(note, struct race_note, note);
  visit_piece(ours->race, &ours->visit, piece);
}

// It counts as one wave whose lanes are lines.
static void on_copy(void *self, const struct work *work, u64 round, const struct piece *piece) {
  static const struct knowledge nothing;
  struct race *race = self;
  if (piece->allocation->unchecked) return;
  struct setting setting = {
      .work = work, .space = SPACE_GLOBAL, .is_isolated = true, .same_value_races = race->context->same_value_races};
  struct record record = {.group = work->first_group,
                          .bytes = LINE_BYTES,
                          .number = 1,
                          .traits = piece->after ? TRAIT_WRITES | TRAIT_THROUGH : TRAIT_READS};
  visit_piece(
      race,
      &(struct visit){
          .record = record, .setting = &setting, .known = &nothing, .round = round, .sequence = piece->after != NULL},
      piece);
  collect_if_due(race);
}

static void on_round(void *self) { collect_if_due(self); }

static void *create_group(void *self, struct group_info *info) {
  struct race *race = self;
  const struct work *work = info->work;
  const struct program *program = work->program;
  size_t bytes = sizeof(struct race_group) + work->group_waves * sizeof(struct race_wave);
  struct race_group *group = allocate_aligned(bytes);
  init_scribe(&group->scribe, race);
  group->info = info;
  group->lds_setting = (struct setting){.work = work,
                                        .rules = program->config.memory,
                                        .space = SPACE_LDS,
                                        .has_atomics = program->acquires_lds,
                                        .same_value_races = race->context->same_value_races};
  group->global = group->lds_setting;
  group->global.space = SPACE_GLOBAL;
  group->global.has_atomics = program->has_global_atomics;
  group->global.is_isolated = !program->acquires_global && work->cluster_groups == 1 && !work->has_company;
  group->unfollowed = group->global;
  group->unfollowed.is_isolated = work->cluster_groups == 1 && !work->has_company;
  group->arrived = allocate(leaf_bytes(work->group_waves));
  for (u32 i = 0; i < LOCAL_LEAVES; i++) group->leaves[i] = allocate(leaf_bytes(work->group_waves));
  lds_create(group);
  pthread_mutex_lock(&race->lock);
  group->index = race->groups.count;
  VEC_PUSH(&race->groups, group);
  pthread_mutex_unlock(&race->lock);
  return group;
}

static void destroy_group(void *state) {
  struct race_group *group = state;
  struct race *race = group->scribe.race;
  struct race_group *last = race->groups.items[--race->groups.count];
  race->groups.items[last->index = group->index] = last;
  lds_destroy(group);
  for (u32 wave = 0; wave < group->info->work->group_waves; wave++) VEC_FREE(&group->waves[wave].pending);
  for (u32 i = 0; i < LOCAL_LEAVES; i++) free(group->leaves[i]);
  free_scribe(&group->scribe);
  free(group->arrived);
  free(group->patterns);
  free(group);
}

static void begin_group(void *state) {
  sync_begin_group(state);
  lds_clear(state);
}

static void on_committed(void *state) {
  struct race_group *group = state;
  group->frozen_from = NULL;
  coverage_move(group->scribe.race->context->coverage, &group->coverage);
  for (u32 wave = 0; wave < group->info->waves; wave++) group->waves[wave].snapshot = NULL;
}

// A plain store that another wave sees unordered is reported, so only these can start a chain.
static bool may_release(const struct record *record) {
  return record->traits & TRAIT_WRITES &&
         record->traits & (TRAIT_SCOPE | TRAIT_READS | TRAIT_MAY_BE_ATOMIC | TRAIT_MAY_SET_FLAG);
}

// In a kernel that never invalidates, an atomic that is no poll hands out a number: it orders nothing between
// workgroups in the source. It is still followed on a workgroup's first counters, so that a forgotten acquire is named.
// To follow it on all, as in a counting sort, would compare unrelated clocks in every lane.
static bool only_counts(const struct race_group *group, const struct access *access) {
  return access->kind == ACCESS_ATOMIC && access->result && !(access->insn->flags & INSN_POLL) &&
         !(group->info->work->program->invalidates & 1 << CACHE_FAR);
}

// An acquire of workgroup scope needs no invalidation, so counters that no other workgroup has written are followed.
static bool is_own(const struct race_group *group, const struct access *access, const struct shadow *shadow) {
  EACH_BIT (lane, access->lanes & ~access->repeats) {
    const struct entry *write = shadow_newest_write(shadow, &(u64){access->base + access->offset[lane]});
    if (write && write->record.group != group->info->serial && work_has(group->info->work, write->record.group))
      return false;
  }
  return true;
}

static bool follows_counter(struct race_group *group, const struct access *access, const struct shadow *shadow) {
  enum { EARLY_ACCESSES = 4096 }; // for one workgroup alone; with more, there are more of them and each costs more
  u64 groups = group->info->work->groups;
  if (group->info->sequence < EARLY_ACCESSES / groups / groups || is_own(group, access, shadow)) return true;
  u64 address = access->base + access->lowest;
  for (u32 i = 0; i < FOLLOWED_COUNTERS && access->lowest == access->highest; i++) {
    if (!group->counters[i]) group->counters[i] = address;
    if (group->counters[i] == address) return true;
  }
  return false;
}

static void on_global_access(struct race_group *group, struct access_event *event) {
  const struct access *access = event->access;
  struct race *race = group->scribe.race;
  struct race_wave *wave = caught_up(group, &event->event);
  bool counts = only_counts(group, access);
  const struct shadow *shadow = event->allocation->shadow[race->context->slot];
  const struct setting *setting =
      counts && !follows_counter(group, access, shadow) ? &group->unfollowed : &group->global;
  if (access->kind != ACCESS_STORE && insn_can_acquire(access->insn, false) && setting == &group->global)
    sync_acquire(group, &event->event, access, shadow);
  if (access->kind == ACCESS_LOAD && access->insn->flags & INSN_SEEDS_SWAP) return;
  struct race_note *note = arena_raw(event->arena, sizeof *note);
  struct visit *visit = &note->visit;
  note->note.on_piece = on_piece;
  note->race = race;
  fill_record(&visit->record, group, &event->event, access);
  visit->setting = setting;
  visit->known = wave->snapshot ? wave->snapshot : sync_snapshot(group, wave, event->arena);
  visit->release =
      !setting->is_isolated && may_release(&visit->record) ? sync_release(group, &event->event, access, counts) : NULL;
  bool is_scattered = access->kind == ACCESS_STORE && !visit->release && access->highest - access->lowest > SHARD_BYTES;
  visit->alone = is_scattered ? entry_create(&group->scribe.cursor, &visit->record, 0, NULL) : NULL;
  visit->round = group->info->round;
  visit->is_muted = event->is_muted;
  visit->sequence = group->info->sequence++;
  memcpy(visit->done, &event->event.progress->done, sizeof visit->done);
  pin_note(event, &note->note);
}

static void on_access(void *state, struct access_event *event) {
  struct race_group *group = state;
  const struct access *access = event->access;
  if (access->space == SPACE_SCRATCH) return;
  group->coverage.accesses++;
  if (access->space == SPACE_GLOBAL && event->allocation->unchecked) return;
  group->coverage.checked++;
  if (access->kind == ACCESS_STORE && (access->lanes & (access->lanes - 1)) != access->continues && !event->is_muted)
    check_lane_conflict(group, event);
  if (access->space == SPACE_GLOBAL) on_global_access(group, event);
  else if (group->lds.is_watched) lds_on_access(group, &event->event, access, event->is_muted);
}

const struct checker race_checker = {
    .name = "race",
    .create = create,
    .destroy = destroy,
    .on_allocate = on_allocate,
    .on_free = on_free,
    .on_copy = on_copy,
    .on_round = on_round,
    .create_group = create_group,
    .destroy_group = destroy_group,
    .begin_group = begin_group,
    .on_committed = on_committed,
    .on_access = on_access,
    .on_cache = sync_on_cache,
    .on_barrier = sync_on_barrier,
    .on_wave_end = sync_on_wave_end,
};
