// SuperCollider as a passive watchpoint. A plain access starts a watch on its bytes, which fires if another wave
// changes them before it ends: after the delay, at the wave's next release, or when a barrier completes. So what fires
// is a race, but equal values, atomics and accesses that lie far apart in time are never seen.
//
// Time is counted in a workgroup's accesses. Workgroups share no clock, so between them a watch lasts for the round.
#include "checkers/engines/engines.h"
#include "checkers/guesses/guesses.h"
#include "memmodel/transfer.h"

enum { CELL = 4, LINE_CELLS = 8 };

// One access. Those to global memory are notes, and live until the commit.
struct value_watch {
  const struct insn *insn;
  u64 serial;
  u64 start, end; // on the workgroup's clock
  u8 wave, kind;
  bool was_released;
};

struct global_watch {
  struct note note;
  struct value_watch watch;
  struct collider *collider;
  struct global_watch *earlier; // of the same wave
  struct moment moment;
  u8 lane_bytes;
  bool acquires, is_watched;
};

// The latest watch on four bytes, and the latest of another wave.
struct lds_cell {
  struct lds_watch {
    const struct insn *insn;
    u64 start;
    u8 wave, kind, lane, bytes;
  } watches[2];
};

struct global_cell {
  struct {
    const struct global_watch *of;
    u8 lane, bytes;
  } watches[2];
};

struct collider {
  const struct check_context *context;
  struct shard {
    _Alignas(64) u64 round;
    struct map lines; // of LINE_CELLS cells
    struct arena arena;
  } shards[SHARDS];
};

struct collider_group {
  struct collider *collider;
  struct group_info *info;
  u64 clock, released_at[MAX_GROUP_WAVES];
  struct global_watch *open[MAX_GROUP_WAVES];
  struct lds_cell *cells;
  u32 cell_count;
  struct coverage coverage;
};

static u8 bytes_in_cell(u64 cell, u64 address, u32 bytes) {
  u64 first = MAX(address, cell * CELL), end = MIN(address + bytes, (cell + 1) * CELL);
  return (u8)(low_bits((u32)(end - first)) << first % CELL);
}

static u8 bytes_changed(u64 cell, u8 bytes, u64 address, const u8 *before, const u8 *after) {
  u8 changed = 0;
  EACH_BIT (byte, bytes)
    changed |= (before[cell * CELL + byte - address] != after[cell * CELL + byte - address]) << byte;
  return changed;
}

static void fire(const struct collider *collider, const struct site sites[2], struct moment moment,
                 const struct allocation *allocation) {
  findings_add(collider->context->findings,
               &(struct finding){.kind = "value-changed",
                                 .may_be_harmless = !strcmp(sites[0].role, access_role(ACCESS_LOAD)),
                                 .moment = moment,
                                 .sites = sites,
                                 .site_count = 2,
                                 .message = "another wave changed this value just after it was used",
                                 .fix = "order the two accesses; --engine inline-shadow tells what is missing",
                                 .space = space_name(allocation ? SPACE_GLOBAL : SPACE_LDS),
                                 .buffer = allocation,
                                 .offset = (i64)(moment.address - (allocation ? allocation->address : 0))});
}

static bool is_open(const struct collider_group *group, const struct lds_watch *watch) {
  return watch->start > group->released_at[watch->wave] &&
         group->clock - watch->start <= group->collider->context->engine->delay;
}

static void visit_lds_lane(struct collider_group *group, const struct access_event *event, u32 lane, bool acquires,
                           bool is_watched) {
  const struct access *access = event->access;
  u32 address = access->offset[lane];
  u8 after[64];
  if (access->kind == ACCESS_STORE) lane_to_bytes(access, access->data, lane, after);
  for (u32 index = address / CELL; index <= (address + access->bytes - 1) / CELL && index < group->cell_count;
       index++) {
    struct lds_watch *watches = group->cells[index].watches;
    u8 bytes = bytes_in_cell(index, address, access->bytes);
    u8 changed =
        access->kind == ACCESS_STORE ? bytes_changed(index, bytes, address, group->info->lds + address, after) : 0;
    for (struct lds_watch *watch = watches; watch < watches + 2; watch++) {
      if (acquires && watch->kind == ACCESS_STORE) watch->bytes = 0; // it was a flag
      if (!(watch->bytes & changed) || watch->wave == event->event.wave || !is_open(group, watch)) continue;
      struct site sites[] = {{access_role(watch->kind), watch->insn, group->info->serial, watch->wave, watch->lane, 0},
                             event_site(&event->event, "write", (i32)lane)};
      struct moment moment = group_now(group->info);
      moment.address = index * CELL + (u32)__builtin_ctz(watch->bytes & changed);
      fire(group->collider, sites, moment, NULL);
      watch->bytes &= ~changed;
    }
    if (!is_watched) continue;
    if (watches[0].start == group->clock) bytes |= watches[0].bytes;
    else if (watches[0].wave != event->event.wave) watches[1] = watches[0];
    watches[0] = (struct lds_watch){access->insn, group->clock, (u8)event->event.wave, access->kind, (u8)lane, bytes};
  }
}

static bool collides(const struct value_watch *watch, const struct value_watch *write) {
  if (watch->serial != write->serial) return !watch->was_released;
  return watch->wave != write->wave && write->start <= watch->end;
}

static struct global_cell *cells_of_line(struct shard *shard, u64 line) {
  struct global_cell *cells = map_get(&shard->lines, line);
  if (!cells) map_put(&shard->lines, line, cells = ARENA_ARRAY(&shard->arena, struct global_cell, LINE_CELLS));
  return cells;
}

static void visit_piece(struct note *note, const struct piece *piece) {
  const struct global_watch *own = CONTAINER_OF(note, struct global_watch, note);
  struct shard *shard = &own->collider->shards[shard_of(piece->address)];
  if (shard->round != own->moment.round) {
    shard->round = own->moment.round;
    map_free(&shard->lines);
    arena_reset(&shard->arena);
  }
  struct global_cell *line = NULL;
  for (u64 index = piece->address / CELL; index <= (piece->address + piece->bytes - 1) / CELL; index++) {
    if (!line || index % LINE_CELLS == 0) line = cells_of_line(shard, index / LINE_CELLS);
    struct global_cell *cell = &line[index % LINE_CELLS];
    u8 bytes = bytes_in_cell(index, piece->address, piece->bytes);
    u8 changed =
        own->watch.kind == ACCESS_STORE ? bytes_changed(index, bytes, piece->address, piece->before, piece->after) : 0;
    u8 lane = (u8)(piece->lane + (MAX(index * CELL, piece->address) - piece->start) / own->lane_bytes);
    for (__typeof__(&cell->watches[0]) entry = cell->watches; entry < cell->watches + 2 && entry->of; entry++) {
      const struct value_watch *watch = &entry->of->watch;
      if (own->acquires && watch->kind == ACCESS_STORE) entry->bytes = 0;
      if (!(entry->bytes & changed) || !collides(watch, &own->watch)) continue;
      struct site sites[] = {{access_role(watch->kind), watch->insn, watch->serial, watch->wave, entry->lane, 0},
                             {"write", own->watch.insn, own->watch.serial, own->watch.wave, lane, 0}};
      struct moment moment = own->moment;
      moment.address = index * CELL + (u32)__builtin_ctz(entry->bytes & changed);
      fire(own->collider, sites, moment, piece->allocation);
      entry->bytes &= ~changed;
    }
    if (!own->is_watched) continue;
    const struct global_watch *latest = cell->watches[0].of;
    if (latest == own) bytes |= cell->watches[0].bytes;
    else if (latest && (latest->watch.serial != own->watch.serial || latest->watch.wave != own->watch.wave))
      cell->watches[1] = cell->watches[0];
    cell->watches[0].of = own;
    cell->watches[0].lane = lane;
    cell->watches[0].bytes = bytes;
  }
}

static void release(struct collider_group *group, u32 wave) {
  group->released_at[wave] = group->clock;
  for (struct global_watch *open = group->open[wave]; open; open = open->earlier) {
    open->watch.end = MIN(open->watch.end, group->clock);
    open->watch.was_released = true;
  }
  group->open[wave] = NULL;
}

static void watch_global(struct collider_group *group, struct access_event *event, bool acquires, bool is_watched) {
  const struct access *access = event->access;
  u32 wave = event->event.wave;
  struct global_watch *own = arena_raw(event->arena, sizeof *own);
  *own = (struct global_watch){.note.on_piece = visit_piece,
                               .watch = {access->insn, group->info->serial, group->clock,
                                         group->clock + group->collider->context->engine->delay, (u8)wave, access->kind,
                                         false},
                               .collider = group->collider,
                               .earlier = group->open[wave],
                               .moment = group_now(group->info),
                               .lane_bytes = access->bytes,
                               .acquires = acquires,
                               .is_watched = is_watched};
  group->open[wave] = own;
  pin_note(&event->notes, &own->note);
}

static void on_access(void *state, struct access_event *event) {
  struct collider_group *group = state;
  const struct check_context *context = group->collider->context;
  const struct access *access = event->access;
  const struct insn *insn = access->insn;
  if (access->space == SPACE_SCRATCH) return;
  bool in_lds = access->space == SPACE_LDS, acquires = insn_can_acquire(insn, in_lds);
  if (access_may_release(group->info->work, access)) release(group, event->event.wave);
  group->clock++;
  group->coverage.accesses++;
  if (!in_lds && (context->engine->consan_limits || event->allocation->unchecked)) return;
  bool is_plain = access->kind != ACCESS_ATOMIC && !acquires && (in_lds || insn->memory.scope == SCOPE_WAVE);
  bool is_watched = is_plain && !(insn->guesses & GUESS_SEEDS_SWAP) && !insn->memory.is_copy;
  group->coverage.checked += is_watched;
  if (!in_lds) watch_global(group, event, acquires, is_watched);
  else
    EACH_BIT (lane, access->lanes & ~(access->kind == ACCESS_LOAD ? access->repeats : 0))
      visit_lds_lane(group, event, (u32)lane, acquires, is_watched);
}

// Waves take long turns, so one is usually at its barrier before the next has begun. Were that the end of its watches,
// few could ever fire. Until the workgroup's barrier completes, it has ordered nothing.
static void on_barrier(void *state, const struct barrier_event *event) {
  struct collider_group *group = state;
  if (event->barrier != BARRIER_OF_GROUP) release(group, event->event.wave);
  else if (event->stage == BARRIER_COMPLETED)
    for (u32 wave = 0; wave < group->info->waves; wave++) release(group, wave);
}

static void begin_group(void *state) {
  struct collider_group *group = state;
  for (u32 wave = 0; wave < group->info->waves; wave++)
    group->released_at[wave] = group->clock, group->open[wave] = NULL;
}

static void on_committed(void *state) {
  struct collider_group *group = state;
  memset((void *)group->open, 0, sizeof group->open);
  coverage_move(group->collider->context->coverage, &group->coverage);
}

static void *create_group(void *self, struct group_info *info) {
  struct collider_group *group = NEW(struct collider_group);
  *group = (struct collider_group){
      .collider = self, .info = info, .cell_count = (u32)divide_up(info->work->lds_bytes, CELL)};
  group->cells = allocate((group->cell_count + 1) * sizeof *group->cells);
  return group;
}

static void destroy_group(void *state) {
  free(((struct collider_group *)state)->cells);
  free(state);
}

static void *create(const struct check_context *context) {
  struct collider *collider = allocate_aligned(sizeof *collider);
  collider->context = context;
  return collider;
}

static void destroy(void *self) {
  struct collider *collider = self;
  for (struct shard *shard = collider->shards; shard < collider->shards + SHARDS; shard++) {
    map_free(&shard->lines);
    arena_free(&shard->arena);
  }
  free(collider);
}

const struct checker supercollider_checker = {.name = "supercollider",
                                              .create = create,
                                              .destroy = destroy,
                                              .create_group = create_group,
                                              .destroy_group = destroy_group,
                                              .begin_group = begin_group,
                                              .on_committed = on_committed,
                                              .on_access = on_access,
                                              .on_barrier = on_barrier};
