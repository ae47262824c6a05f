// Follows a run's events, and records for each access what its wave knew.
#include "tests/checkers/slow_order.h"

#include "checkers/guesses/guesses.h"
#include "memmodel/transfer.h"

struct slow_run slow_run;

#define EACH_ACCESS(id) for (u32 id = 0; id < slow_run.count; id++)

struct slow_wave {
  struct belief belief;
  VEC(struct slow_pending {
    struct belief *belief;
    u32 queue;
    u32 number;
  })
  pending;
};

struct slow_group {
  struct group_info *info;
  u32 step, number;
  struct slow_wave waves[3];
  struct belief arriving[2], completed[2]; // at its own barrier and at its cluster's
  u32 last_access;
  struct access load; // that acquires, until its instruction is over
};

struct slow_note {
  struct note note;
  u32 access;
};

void slow_run_start(const struct sync_program *program, u64 base) {
  slow_run.program = program;
  slow_run.base = base;
  slow_run.count = slow_run.has_overflowed = 0;
  memset(slow_run.ended, 0, sizeof slow_run.ended);
  memset(slow_run.precedes, 0, sizeof slow_run.precedes);
  for (u32 later = 0; later < program->step_count; later++)
    for (u32 step = 0; step <= later; step++) {
      const struct host_step *own = &program->steps[step];
      bool is_direct[MOST_WORKS] = {0};
      is_direct[step] = step < later && own->stream == program->steps[later].stream;
      if (own->awaited >= 0 && (step == later || own->by_host)) is_direct[own->awaited] = true;
      for (u32 direct = 0; direct < later; direct++)
        for (u32 earlier = 0; earlier <= direct && is_direct[direct]; earlier++)
          slow_run.precedes[earlier][later] |= earlier == direct || slow_run.precedes[earlier][direct];
    }
}

void slow_run_end(void) {
  MAP_EACH (entry, &slow_run.touches) VEC_FREE((touch_list *)entry->value);
  map_free(&slow_run.touches);
  arena_free(&slow_run.arena);
}

static const struct memory_rules *rules_of_run(void) {
  const struct sync_program *program = slow_run.program;
  return program->in_other_mode ? &program->target->other_mode_memory : &program->target->memory;
}

bool is_async(const struct slow_access *access) {
  return access->insn && access->insn->memory.is_copy && (access->space == SPACE_LDS || access->queue == QUEUE_ASYNC);
}

bool writes_through(const struct slow_access *access) {
  return !access->insn || rules_of_run()->writes_through || access->insn->memory.scope >= SCOPE_DEVICE;
}

enum scope unmarked_reach(const struct slow_access *access) {
  if (access->kind != ACCESS_STORE || !access->insn || is_async(access)) return SCOPE_WAVE;
  return access->space == SPACE_LDS   ? SCOPE_GROUP
         : access->insn->memory.scope ? SCOPE_WAVE
                                      : rules_of_run()->unmarked_scope[ACCESS_STORE];
}

static touch_list *touches_at(const struct slow_access *access, u64 byte) {
  touch_list *list = map_get(&slow_run.touches, byte_key(access, byte));
  if (!list) map_put(&slow_run.touches, byte_key(access, byte), list = ARENA_NEW(&slow_run.arena, touch_list));
  return list;
}

// Invalidations count only within the workgroup that made them, for the caches that its waves share.
static void learn(struct belief *into, const struct belief *from, bool with_fresh) {
  EACH_ACCESS(id) into->seen[id] = MAX(into->seen[id], from->seen[id]);
  for (u32 cache = 0; cache < CACHE_COUNT && with_fresh; cache++)
    if (cache == CACHE_FAR || cache == CACHE_REMOTE || rules_of_run()->group_shares_cache)
      EACH_ACCESS(id) into->fresh[cache][id] = MAX(into->fresh[cache][id], from->fresh[cache][id]);
}

// Caches are written back and invalidated between works.
static void start_belief(struct belief *belief, u32 step) {
  memset(belief, 0, sizeof *belief);
  for (u32 earlier = 0; earlier < step; earlier++)
    if (slow_run.precedes[earlier][step]) learn(belief, &slow_run.ended[earlier], false);
  EACH_ACCESS(id) if (slow_run.precedes[slow_run.accesses[id].step][step]) belief->seen[id] = EVERYWHERE;
  for (u32 cache = 0; cache < CACHE_COUNT; cache++) memcpy(belief->fresh[cache], belief->seen, slow_run.count);
}

static bool is_of_group(const struct slow_access *access, const struct slow_group *group) {
  return access->step == group->step && access->group == group->number;
}

static struct belief *caught_up(struct slow_group *group, const struct event *event) {
  struct slow_wave *wave = &group->waves[event->wave];
  const struct progress *progress = event->progress;
  EACH_ACCESS(id) {
    const struct slow_access *access = &slow_run.accesses[id];
    if (!is_of_group(access, group) || access->wave != event->wave) continue;
    bool has_left = access->queue <= QUEUE_STORE && access->number <= progress->issued[QUEUE_COUNT + access->queue];
    enum level level = access->number <= progress->done[access->queue] ? COMPLETE : has_left ? SENT : ISSUED;
    wave->belief.seen[id] = MAX(wave->belief.seen[id], level);
  }
  size_t kept = 0;
  VEC_EACH (pending, &wave->pending) {
    if (pending->number <= progress->done[pending->queue]) learn(&wave->belief, pending->belief, true);
    else wave->pending.items[kept++] = *pending;
  }
  wave->pending.count = kept;
  return &wave->belief;
}

static struct belief *add_pending(struct slow_wave *wave, u32 queue, u32 number) {
  struct belief *belief = ARENA_NEW(&slow_run.arena, struct belief);
  VEC_PUSH(&wave->pending, (struct slow_pending){belief, queue, number});
  return belief;
}

static void on_cache(void *state, const struct event *event) {
  struct slow_group *group = state;
  struct belief *belief = caught_up(group, event);
  const struct memory_use *memory = &event->insn->memory;
  EACH_BIT (cache, memory->invalidates) memcpy(belief->fresh[cache], belief->seen, slow_run.count);
  if (!memory->writes_back) return;
  u32 queue = slow_run.program->target->waits->store_queue;
  struct belief *published = add_pending(&group->waves[event->wave], queue, event->progress->issued[queue]);
  EACH_ACCESS(id) {
    const struct slow_access *access = &slow_run.accesses[id];
    bool is_ahead = is_of_group(access, group) && access->queue == queue &&
                    (access->wave == event->wave || rules_of_run()->group_keeps_order);
    bool shares_cache =
        access->step == group->step && access->cluster == group->number / group->info->work->cluster_groups;
    if (shares_cache && belief->seen[id] >= (is_ahead ? ISSUED : COMPLETE)) published->seen[id] = PUBLISHED;
    bool is_visible = MAX(published->seen[id], belief->seen[id]) >= (writes_through(access) ? COMPLETE : PUBLISHED);
    if (memory->scope == SCOPE_SYSTEM && is_visible && gpu_of(access->step) == gpu_of(group->step))
      published->seen[id] = EVERYWHERE;
  }
}

static void on_barrier(void *state, const struct barrier_event *event) {
  bool whole_cluster = event->barrier == BARRIER_OF_CLUSTER;
  struct slow_group *owner = whole_cluster ? event->leader : state;
  struct belief *belief = caught_up(state, &event->event);
  if (event->stage == BARRIER_SIGNALLED) learn(&owner->arriving[whole_cluster], belief, !whole_cluster);
  else if (event->stage == BARRIER_COMPLETED) owner->completed[whole_cluster] = owner->arriving[whole_cluster];
  else learn(belief, &owner->completed[whole_cluster], true);
}

// It counts as having reached every later barrier.
static void on_wave_end(void *state, const struct event *event) {
  struct slow_group *group = state;
  learn(&group->arriving[0], caught_up(group, event), true);
  learn(&slow_run.ended[group->step], &group->waves[event->wave].belief, false);
}

// `before` and `after` are at the lane's first byte, `start`.
static void touch_lane(u32 id, u32 lane, u64 start, u64 from, u64 end, const u8 *before, const u8 *after) {
  const struct slow_access *access = &slow_run.accesses[id];
  bool is_swap = access->insn && access->insn->memory.is_swap,
       has_failed = is_swap && !memcmp(before, after, access->bytes);
  for (u64 byte = from; byte < end; byte++) {
    u64 word = MAX(from, byte & ~3ULL), word_end = MIN(end, (byte | 3) + 1);
    struct touch touch = {id,
                          (u8)lane,
                          after && !has_failed,
                          has_failed,
                          after && before[byte - start] == after[byte - start],
                          after && !memcmp(before + (word - start), after + (word - start), word_end - word),
                          0};
    if (is_swap && !has_failed && touch.keeps_byte) continue;
    touch_list *list = touches_at(access, byte);
    for (size_t i = list->count; access->kind == ACCESS_ATOMIC && i--;)
      slow_run.accesses[list->items[i].access].may_have_landed = true;
    VEC_PUSH(list, touch);
  }
}

static void touch_piece(u32 id, const struct piece *piece) {
  u32 size = slow_run.accesses[id].bytes;
  for (u64 at = piece->address, end; at < piece->address + piece->bytes; at = end) {
    u32 lanes_on = (u32)((at - piece->start) / size);
    end = MIN(piece->start + (u64)(lanes_on + 1) * size, piece->address + piece->bytes);
    touch_lane(id, piece->lane + lanes_on, at - slow_run.base, at - slow_run.base, end - slow_run.base,
               piece->before + (at - piece->address), piece->after ? piece->after + (at - piece->address) : NULL);
  }
}

static void on_piece(struct note *note, const struct piece *piece) {
  touch_piece(CONTAINER_OF(note, struct slow_note, note)->access, piece);
}

static struct slow_access *add_access(struct slow_access access, const struct belief *belief) {
  slow_run.has_overflowed |= slow_run.count == MOST_ACCESSES;
  if (slow_run.has_overflowed) return NULL;
  access.belief = arena_copy(&slow_run.arena, belief, sizeof *belief);
  slow_run.accesses[slow_run.count] = access;
  return &slow_run.accesses[slow_run.count++];
}

static void on_copy(UNUSED void *self, const struct work *work, UNUSED u64 round, const struct piece *piece) {
  struct belief belief;
  start_belief(&belief, (u32)work->number);
  if (!slow_run.count || slow_run.accesses[slow_run.count - 1].step != work->number) {
    struct slow_access *access = add_access(
        (struct slow_access){.step = (u32)work->number, .bytes = 4096, .kind = piece->after != NULL}, &belief);
    if (!access) return;
    belief.seen[slow_run.count - 1] = EVERYWHERE;
    access->sent = arena_copy(&slow_run.arena, &belief, sizeof belief);
  }
  touch_piece(slow_run.count - 1, piece);
}

// A read of LDS is a poll or a flag only if its wave knows of the first write to the dword of one of its lanes.
static bool may_read_garbage(const struct slow_access *read, const struct access *access) {
  EACH_BIT (lane, access->lanes) {
    u32 first = MOST_ACCESSES;
    for (u32 byte = access->offset[lane] & ~3U, end = byte + 4; byte < end; byte++)
      VEC_EACH (touch, touches_at(read, byte))
        if (slow_run.accesses[touch->access].kind != ACCESS_LOAD) first = MIN(first, touch->access);
    if (first < MOST_ACCESSES && read->belief->seen[first]) return false;
  }
  return true;
}

// Takes in the release that the byte's value comes from, and those that atomics have passed on.
static void read_from(const struct slow_access *read, u64 byte, bool is_stale, struct belief *into) {
  touch_list *list = touches_at(read, byte);
  bool is_local = true, is_first = true;
  u32 reader_step = read->step; // of what read the write at hand: the read itself, or the atomic that passes it on
  for (size_t i = list->count; i--;) {
    struct touch *touch = &list->items[i];
    struct slow_access *write = &slow_run.accesses[touch->access];
    if (!touch->writes || write == read) continue;
    if (is_stale) {
      is_stale = false;
      is_first = false;
      continue;
    }
    if (write->step != reader_step && unmarked_reach(write) == SCOPE_GROUP) return;
    reader_step = write->step;
    bool is_peer = write->step == read->step && write->group == read->group;
    if (!write->sent ||
        (is_first && is_peer && write->wave == read->wave && write->kind == ACCESS_STORE && !is_async(write)))
      return;
    write->may_have_landed = true;
    bool is_silent = write->kind == ACCESS_ATOMIC && touch->keeps_word;
    // Stream order, and not the read, is what tells a later work of the write.
    bool is_news = !is_silent && !slow_run.precedes[write->step][read->step];
    if (is_first && is_news && !touch->landed_at) touch->landed_at = slow_run.count;
    is_first = false;
    // An atomic that changes nothing adds no release of its own.
    if (!is_silent || write->space == SPACE_LDS) learn(into, write->sent, is_local &= is_peer);
    if (write->kind != ACCESS_ATOMIC) return;
  }
}

static void add_release(struct slow_group *group, struct slow_access *write) {
  if (write->kind != ACCESS_ATOMIC && write->space != SPACE_LDS && !unmarked_reach(write) &&
      (!write->insn->memory.scope || is_async(write)))
    return;
  write->sent = arena_copy(&slow_run.arena, write->belief, sizeof *write->sent);
  EACH_ACCESS(id) {
    const struct slow_access *other = &slow_run.accesses[id];
    if (!is_of_group(other, group) || other->wave != write->wave) continue;
    // LDS takes a queue's operations in order.
    enum level level = write->space == SPACE_LDS && other->queue == write->queue ? COMPLETE
                       : other == write                                          ? ISSUED
                                                                                 : SENT;
    write->sent->seen[id] = MAX(write->sent->seen[id], level);
  }
}

static void touch_lds(const struct slow_group *group, const struct access *access) {
  EACH_BIT (lane, access->lanes) {
    u64 after[2] = {0}, start = access->offset[lane];
    const u8 *before = group->info->lds + start;
    if (access->kind == ACCESS_STORE) lane_to_bytes(access, access->data, (u32)lane, after);
    if (access->kind == ACCESS_ATOMIC) after[0] = atomic_result(access, (u32)lane, *(const u32 *)before);
    touch_lane(slow_run.count - 1, (u32)lane, start, start, start + access->bytes, before,
               access->kind == ACCESS_LOAD ? NULL : (u8 *)after);
  }
}

static bool acquires(const struct access *access) {
  return access->kind != ACCESS_STORE && insn_can_acquire(access->insn, access->space == SPACE_LDS);
}

static void acquire(struct slow_group *group, const struct slow_access *read, const struct access *access,
                    const u8 *memory) {
  struct belief *into = add_pending(&group->waves[read->wave], read->queue, read->number);
  EACH_BIT (lane, access->lanes) {
    u64 start = (read->space == SPACE_LDS ? 0 : access->base - slow_run.base) + access->offset[lane], loaded[8];
    if (memory) lane_to_bytes(access, access->result, (u32)lane, loaded);
    for (u64 byte = start; byte < start + access->bytes; byte++)
      read_from(read, byte, memory && memcmp(loaded, memory + start, access->bytes) != 0, into);
  }
}

static const u8 *buffer_bytes;

static void on_access(void *state, struct access_event *event) {
  struct slow_group *group = state;
  const struct access *access = event->access;
  const struct insn *insn = access->insn;
  struct belief *belief = caught_up(group, &event->event);
  struct slow_access *own = add_access(
      (struct slow_access){insn, group->step, group->number, group->number / group->info->work->cluster_groups,
                           event->event.wave, access->queue, event->event.progress->issued[access->queue] + 1,
                           access->bytes, access->space, .kind = access->kind},
      belief);
  if (!own) return;
  group->last_access = slow_run.count - 1;
  belief->seen[group->last_access] = ISSUED;
  bool may_synchronise = access->kind != ACCESS_STORE && (own->space != SPACE_LDS || !may_read_garbage(own, access));
  own->is_poll = may_synchronise && insn->guesses & GUESS_POLL;
  own->is_flag = may_synchronise && own->space == SPACE_LDS && insn->guesses & GUESS_FEEDS_BRANCH;
  own->is_spread = access->lowest != access->highest;
  if (access->kind != ACCESS_LOAD) add_release(group, own);
  if (acquires(access) && (own->space == SPACE_LDS || access->kind == ACCESS_ATOMIC)) acquire(group, own, access, NULL);
  if (own->space == SPACE_LDS) {
    touch_lds(group, access);
    return;
  }
  if (acquires(access) && access->kind == ACCESS_LOAD) group->load = *access;
  buffer_bytes = allocation_at(event->allocation, slow_run.base);
  struct slow_note *note = arena_raw(event->arena, sizeof *note);
  *note = (struct slow_note){{.on_piece = on_piece}, group->last_access};
  pin_note(&event->notes, &note->note);
}

// Which write a load has read from is told by its value, and not by the memory model.
static void after_step(void *state, UNUSED const struct step_event *event) {
  struct slow_group *group = state;
  if (group->load.lanes) acquire(group, &slow_run.accesses[group->last_access], &group->load, buffer_bytes);
  group->load.lanes = 0;
}

static void *create_group(UNUSED void *self, struct group_info *info) {
  struct slow_group *group = allocate_aligned(sizeof *group);
  group->info = info;
  return group;
}

static void begin_group(void *state) {
  struct slow_group *group = state;
  group->step = (u32)group->info->work->number;
  group->number = (u32)(group->info->serial - group->info->work->first_group);
  memset(group->arriving, 0, sizeof group->arriving);
  for (u32 wave = 0; wave < group->info->waves; wave++) {
    start_belief(&group->waves[wave].belief, group->step);
    group->waves[wave].pending.count = 0;
  }
}

static void destroy_group(void *state) {
  struct slow_group *group = state;
  for (size_t wave = 0; wave < COUNT_OF(group->waves); wave++) VEC_FREE(&group->waves[wave].pending);
  free(group);
}

const struct checker slow_order_checker = {.name = "slow",
                                           .on_copy = on_copy,
                                           .create_group = create_group,
                                           .destroy_group = destroy_group,
                                           .begin_group = begin_group,
                                           .on_access = on_access,
                                           .after_step = after_step,
                                           .on_cache = on_cache,
                                           .on_barrier = on_barrier,
                                           .on_wave_end = on_wave_end};
