// The detector behind a sieve. All synchronisation passes, so what it reports is a race, but of the other accesses it
// is told only those that an engine retains:
//
//   samples       chosen cells of chosen workgroups, and of each instruction only the first few
//   first record  each wave's first run of an instruction (ConSan's Record/Replay)
//   last access   all, but it is heard only against the last access to a cell (ConSan's Inline Shadow)
//
// With ConSan's limits it also sees no global data and no wait counters, and takes rows of a block for one wave.
#include "checkers/engines/engines.h"
#include "checkers/guesses/guesses.h"
#include "checkers/race/race.h"
#include "checkers/race/rule.h"
#include "support/hash.h"

enum { CELL = 4 };

struct sieve {
  const struct check_context *context;
  struct check_context inner_context;
  struct coverage inner_coverage;
  void *inner;
};

// What a workgroup has retained of one instruction. One run of it may make several accesses.
struct bank {
  u32 runs, waves;
  u32 last_wave, last_issued;
};

struct last_access {
  u8 wave; // plus 1
  bool writes;
  u32 issued;
};

struct sieve_group {
  struct sieve *sieve;
  struct group_info *info;
  void *inner;
  bool is_sampled;
  struct map banks;
  struct arena arena;
  struct last_access *cells;
  u32 cell_count;
  struct coverage coverage;
};

bool access_may_release(const struct work *work, const struct access *access) {
  const struct program *program = access->insn->program;
  if (access->kind != ACCESS_STORE) return access->kind == ACCESS_ATOMIC;
  if (access->space == SPACE_LDS) return program->uses.acquires_lds;
  return may_release(traits_of(class_of(access))) &&
         (program->uses.acquires_global || work->has_company || access->lowest == access->highest);
}

// Returns whether this run of the instruction is retained.
static bool deposit(struct sieve_group *group, const struct access_event *event) {
  const struct engine_settings *settings = group->sieve->context->engine;
  const struct access *access = event->access;
  u32 wave = event->event.wave, issued = event->event.progress->issued[access->queue];
  struct bank *bank = map_get(&group->banks, access->insn->address);
  if (!bank) map_put(&group->banks, access->insn->address, bank = ARENA_NEW(&group->arena, struct bank));
  if (bank->runs && bank->last_wave == wave && bank->last_issued == issued) return true;
  if (settings->retention == RETAIN_SAMPLES ? bank->runs == settings->banks : bank->waves >> wave & 1) return false;
  *bank = (struct bank){bank->runs + 1, bank->waves | 1U << wave, wave, issued};
  return true;
}

static u64 sampled_lanes(const struct engine_settings *settings, const struct access *access) {
  u64 lanes = 0;
  EACH_BIT (lane, access->lanes)
    lanes |= (u64)((access->base + access->offset[lane]) / CELL % settings->cell_stride == settings->cell_offset)
             << lane;
  return lanes;
}

// Returns whether the last access to any of its cells conflicts with this one.
static bool replace_last_accesses(struct sieve_group *group, const struct access_event *event) {
  const struct access *access = event->access;
  struct last_access own = {(u8)(event->event.wave + 1), access->kind != ACCESS_LOAD,
                            event->event.progress->issued[access->queue]};
  bool conflicts = false;
  EACH_BIT (lane, access->lanes)
    for (u32 index = access->offset[lane] / CELL;
         index <= (access->offset[lane] + access->bytes - 1) / CELL && index < group->cell_count; index++) {
      struct last_access *last = &group->cells[index];
      bool is_itself = last->wave == own.wave && last->issued == own.issued && access->kind == ACCESS_STORE;
      conflicts |= is_itself || (last->wave && last->wave != own.wave && (last->writes || own.writes));
      *last = own;
    }
  return conflicts;
}

static u64 retained_lanes(struct sieve_group *group, struct access_event *event) {
  const struct engine_settings *settings = group->sieve->context->engine;
  const struct access *access = event->access;
  if (settings->consan_limits && access->space != SPACE_LDS) return 0;
  if (settings->retention == RETAIN_LAST_ACCESS) {
    event->is_muted = !replace_last_accesses(group, event);
    return access->lanes;
  }
  u64 lanes = settings->retention == RETAIN_FIRST_RECORD ? access->lanes
              : group->is_sampled                        ? sampled_lanes(settings, access)
                                                         : 0;
  return lanes && deposit(group, event) ? lanes : 0;
}

// Without counters, all that was issued is taken as complete.
static void apply_limits(const struct sieve_group *group, struct event *event, struct progress *room) {
  if (!group->sieve->context->engine->consan_limits) return;
  *room = (struct progress){event->progress->issued, event->progress->issued};
  event->progress = room;
}

static void on_access(void *state, struct access_event *shared) {
  struct sieve_group *group = state;
  const struct access *access = shared->access;
  if (access->space == SPACE_SCRATCH) return;
  struct access_event event = *shared;
  struct access part;
  struct progress progress;
  u64 lanes = retained_lanes(group, &event);
  group->coverage.accesses++;
  group->coverage.checked += lanes && !(event.allocation && event.allocation->unchecked);
  if (access_may_release(group->info->work, access) || insn_can_acquire(access->insn, access->space == SPACE_LDS)) {
    event.is_muted |= !lanes;
  } else if (!lanes) {
    return;
  } else if (lanes != access->lanes) {
    part = *access;
    part.lanes = lanes;
    access_classify(&part, access->insn->program->config.lanes);
    event.access = &part;
  }
  apply_limits(group, &event.event, &progress);
  race_checker.on_access(group->inner, &event);
  shared->notes = event.notes;
}

static void pass_event(void *state, const struct event *shared, void (*hook)(void *, const struct event *)) {
  struct event event = *shared;
  struct progress progress;
  apply_limits(state, &event, &progress);
  hook(((struct sieve_group *)state)->inner, &event);
}

static void on_cache(void *state, const struct event *event) { pass_event(state, event, race_checker.on_cache); }
static void on_wave_end(void *state, const struct event *event) { pass_event(state, event, race_checker.on_wave_end); }

static void on_barrier(void *state, const struct barrier_event *shared) {
  struct barrier_event event = *shared;
  struct progress progress;
  apply_limits(state, &event.event, &progress);
  event.leader = shared->leader ? ((struct sieve_group *)shared->leader)->inner : NULL;
  race_checker.on_barrier(((struct sieve_group *)state)->inner, &event);
}

// An offset that was drawn is brought within a small grid, so that some workgroup is chosen. ConSan hashes the dispatch
// into it instead, and then seldom chooses any.
static void begin_group(void *state) {
  struct sieve_group *group = state;
  const struct engine_settings *settings = group->sieve->context->engine;
  const struct work *work = group->info->work;
  u64 offset = settings->workgroup_offset;
  if (settings->retention == RETAIN_SAMPLES && !settings->has_workgroup_offset)
    offset =
        settings->consan_limits ? hash_pair(offset, work->number) % settings->workgroup_stride : offset % work->groups;
  group->is_sampled = settings->retention == RETAIN_SAMPLES &&
                      (group->info->serial - work->first_group) % settings->workgroup_stride == offset;
  map_free(&group->banks);
  arena_reset(&group->arena);
  memset(group->cells, 0, group->cell_count * sizeof *group->cells);
  race_checker.begin_group(group->inner);
}

static void on_committed(void *state) {
  struct sieve_group *group = state;
  coverage_move(group->sieve->context->coverage, &group->coverage);
  race_checker.on_committed(group->inner);
}

static void *create_group(void *self, struct group_info *info) {
  struct sieve *sieve = self;
  struct sieve_group *group = NEW(struct sieve_group);
  *group = (struct sieve_group){.sieve = sieve, .info = info, .inner = race_checker.create_group(sieve->inner, info)};
  if (sieve->context->engine->retention == RETAIN_LAST_ACCESS)
    group->cell_count = (u32)divide_up(info->work->lds_bytes, CELL);
  group->cells = allocate((group->cell_count + 1) * sizeof *group->cells);
  return group;
}

static void destroy_group(void *state) {
  struct sieve_group *group = state;
  race_checker.destroy_group(group->inner);
  map_free(&group->banks);
  arena_free(&group->arena);
  free(group->cells);
  free(group);
}

static void on_allocate(void *self, struct allocation *allocation) {
  race_checker.on_allocate(((struct sieve *)self)->inner, allocation);
}

static void on_free(void *self, struct allocation *allocation) {
  race_checker.on_free(((struct sieve *)self)->inner, allocation);
}

static void before_commit(void *self) { race_checker.before_commit(((struct sieve *)self)->inner); }
static void on_round(void *self) { race_checker.on_round(((struct sieve *)self)->inner); }

static void on_copy(void *self, const struct work *work, u64 round, const struct piece *piece) {
  const struct sieve *sieve = self;
  if (!sieve->context->engine->consan_limits) race_checker.on_copy(sieve->inner, work, round, piece);
}

// ConSan names a wave by the x of its first work-item.
static u32 consan_owner(const struct work *work, i32 wave) {
  u32 lanes = work->program->config.lanes;
  return (u32)wave * lanes % MAX(work->block_width, 1) / lanes;
}

static bool consan_would_see(const struct findings *findings, const struct finding *finding) {
  if (finding->site_count < 2 || !finding->space || strcmp(finding->space, space_name(SPACE_LDS)) != 0) return false;
  const struct work *work = work_of(findings->works, finding->sites[0].group);
  if (finding->sites[0].insn == finding->sites[1].insn && finding->sites[0].wave == finding->sites[1].wave) return true;
  return work && !finding->is_warning &&
         (!strcmp(finding->cause, "no-sync") || !strcmp(finding->cause, "lost-update")) &&
         consan_owner(work, finding->sites[0].wave) != consan_owner(work, finding->sites[1].wave);
}

static void *create(const struct check_context *context) {
  struct sieve *sieve = NEW(struct sieve);
  *sieve = (struct sieve){.context = context, .inner_context = *context};
  sieve->inner_context.coverage = &sieve->inner_coverage;
  sieve->inner_context.same_value_races |= context->engine->consan_limits;
  if (context->engine->consan_limits) context->findings->admits = consan_would_see;
  sieve->inner = race_checker.create(&sieve->inner_context);
  return sieve;
}

static void destroy(void *self) {
  race_checker.destroy(((struct sieve *)self)->inner);
  free(self);
}

const struct checker sieve_checker = {.name = "sieve",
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
                                      .on_wave_end = on_wave_end};
