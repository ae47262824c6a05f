// How waves' vector clocks advance.
#include "checkers/race/sync.h"

#include "checkers/race/system_scope.h"

static void note_change(struct sync_wave *wave) {
  wave->snapshot = NULL;
  wave->release = NULL;
}

void sync_create(struct sync_group *group, struct group_info *info, struct history_writer *writer,
                 const struct space_rules *global) {
  u32 waves = info->work->group_waves;
  *group = (struct sync_group){.info = info,
                               .writer = writer,
                               .global = global,
                               .barrier_overtakes = global->memory->barrier_overtakes,
                               .arrived = allocate(leaf_bytes(waves)),
                               .waves = allocate(waves * sizeof *group->waves)};
  for (u32 i = 0; i < LOCAL_LEAVES; i++) group->leaves[i] = allocate(leaf_bytes(waves));
}

void sync_destroy(struct sync_group *group) {
  for (u32 wave = 0; wave < group->info->work->group_waves; wave++) VEC_FREE(&group->waves[wave].pending);
  for (u32 i = 0; i < LOCAL_LEAVES; i++) free(group->leaves[i]);
  VEC_FREE(&group->seen);
  free(group->arrived);
  free(group->waves);
}

void sync_begin_group(struct sync_group *group) {
  u32 waves = group->info->waves;
  *group->arrived = (struct clock){.group = group->info->serial, .size = waves, .is_local = true};
  memset(epochs_of(group->arrived), 0, waves * sizeof(struct epoch));
  group->completed = group->completed_before = group->frozen_from = group->kept_from = NULL;
  group->live_waves = (u32)low_bits(waves);
  group->waves_to_pass = group->pending_waves = 0;
  if (group->uses_barriers) memset(group->barriers, 0, sizeof group->barriers);
  group->uses_barriers = false;
  for (struct sync_wave *wave = group->waves; wave < group->waves + group->info->work->group_waves; wave++) {
    wave->clocks = (struct wave_clocks){0};
    wave->pending.count = wave->arrived_in = 0;
    note_change(wave);
  }
}

void sync_on_committed(struct sync_group *group) {
  group->frozen_from = NULL;
  for (u32 wave = 0; wave < group->info->waves; wave++) group->waves[wave].snapshot = NULL;
  if (group->acquired)
    stream_order_export(group->writer->order, &group->writer->cursor, group->info->work, group->acquired);
  group->acquired = NULL;
}

// What the wave has done so far. Its own row in its clock holds what its write-backs have published.
static struct epoch own_epoch(const struct sync_group *group, const struct event *event) {
  struct epoch own = {event->progress->issued, event->progress->done, event->insn};
  const struct clock *peers = group->waves[event->wave].clocks.peers;
  // Nothing overtakes a write that signals, and what is complete has left the wave.
  if (group->global->memory->barrier_overtakes)
    for (u32 queue = QUEUE_LOAD; queue <= QUEUE_STORE; queue++)
      own.issued[QUEUE_COUNT + queue] =
          event->insn->flags & INSN_BARRIER ? MAX(own.issued[QUEUE_COUNT + queue], own.done[queue]) : own.issued[queue];
  if (!peers) return own;
  own.issued = chunk_max(own.issued, epochs_of(peers)[event->wave].issued);
  own.done = chunk_max(own.done, epochs_of(peers)[event->wave].done);
  return own;
}

// An invalidation serves the waves that share the cache.
static bool is_shared(const struct sync_group *group, u32 cache) {
  return cache == CACHE_FAR || cache == CACHE_REMOTE || group->global->memory->group_shares_cache;
}

// `at` is NULL for what the wave has done itself.
static void receive(struct sync_group *group, struct sync_wave *wave, const struct carried_clocks *carried,
                    const struct insn *at) {
  struct heap_cursor *cursor = &group->writer->cursor;
  struct wave_clocks *clocks = &wave->clocks;
  if (at && carried->peers) clocks->met_peers_at = at;
  if (at && carried->others && (!clocks->others || !(at->flags & INSN_BARRIER))) clocks->met_others_at = at;
  clocks->peers = clock_join(cursor, clocks->peers, carried->peers);
  clocks->others = defer_join(cursor, clocks->others, carried->others);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    if (is_shared(group, cache)) clocks->fresh[cache] = defer_join(cursor, clocks->fresh[cache], carried->fresh[cache]);
  wave->arrived_in = 0;
  note_change(wave);
}

void sync_receive_completed(struct sync_group *group, const struct event *event) {
  struct sync_wave *wave = &group->waves[event->wave];
  size_t kept = 0;
  VEC_EACH (pending, &wave->pending) {
    if (event->progress->done[pending->queue] >= pending->number) receive(group, wave, &pending->clocks, pending->read);
    else wave->pending.items[kept++] = *pending;
  }
  wave->pending.count = kept;
  if (!kept) group->pending_waves &= ~(1U << event->wave);
}

static void add_pending(struct sync_group *group, u32 wave, const struct pending_acquire *pending) {
  VEC_PUSH(&group->waves[wave].pending, *pending);
  group->pending_waves |= 1U << wave;
}

static void see_release(struct sync_group *group, const struct clock *sent, struct carried_clocks *carried) {
  if (sent->group == group->info->serial)
    carried_join(&group->writer->cursor, carried,
                 (struct carried_clocks[]){carried_to_peers(&group->writer->cursor, sent)});
  else if (!group->seen.count || group->seen.items[group->seen.count - 1] != sent) VEC_PUSH(&group->seen, sent);
}

static void see_write(struct sync_group *group, const struct event *event, struct history_entry *write,
                      struct carried_clocks *carried) {
  const struct access_record *record = &write->record;
  const struct work *work = group->info->work;
  struct history_writer *writer = group->writer;
  if (!work_has(work, record->group)) {
    enum relation relation = relation_to(&writer->relations, writer->order->list, work, record->group);
    // An earlier work's atomic may pass on the release of a concurrent one.
    if (relation >= BEFORE && !(is_atomic(record) && writer->order->list->many_streams)) return;
    if (!releases_to_other_works(record)) return;
    if (relation == CONCURRENT && is_isolated(writer->relations.other))
      stream_order_note_read(writer->order, writer->relations.other);
  }
  bool is_own_store = !is_atomic(record) && record->group == group->info->serial && record->wave == event->wave &&
                      !(record->traits & TRAIT_ASYNC);
  if (!write->sent[0] || is_own_store) return;
  observe(write);
  see_release(group, released_by(&writer->cursor, write), carried);
}

static void *overwritten_release(const struct sync_group *group, const struct map *overwritten, u64 address) {
  struct clock *local = map_get(overwritten, address | FOR_OWN_WORK);
  return local && work_has(group->info->work, local->group) ? local : map_get(overwritten, address);
}

static void prefetch_lanes(const struct shadow *shadow, const struct access *access) {
  u64 addresses[MAX_LANES];
  u32 count = 0;
  EACH_BIT (lane, access->lanes) addresses[count++] = access->base + access->offset[lane];
  shadow_prefetch(shadow, addresses, count);
}

void sync_acquire(struct sync_group *group, const struct event *event, const struct access *access,
                  const struct shadow *shadow, u64 stale_lanes, const struct map *overwritten) {
  enum { MOST_PARTS = 256 };
  struct heap_cursor *cursor = &group->writer->cursor;
  struct pending_acquire pending = {
      .read = access->insn, .queue = access->queue, .number = event->progress->issued[access->queue] + 1};
  const void *last = NULL;
  if (access->highest - access->lowest > SHARD_BYTES) prefetch_lanes(shadow, access);
  group->seen.count = 0;
  EACH_BIT (lane, access->lanes & ~access->repeats)
    for (u64 address = access->base + access->offset[lane], end = address + access->bytes; address < end;) {
      bool is_stale = stale_lanes >> lane & 1;
      void *source =
          is_stale ? overwritten_release(group, overwritten, address++) : shadow_newest_write(shadow, &address);
      if (source && source != last && is_stale) see_release(group, source, &pending.clocks);
      else if (source && source != last) see_write(group, event, source, &pending.clocks);
      last = source;
    }
  for (size_t first = 0; first < group->seen.count; first += MOST_PARTS)
    pending.clocks.others =
        defer_join(cursor, pending.clocks.others,
                   defer_join_all(cursor, group->seen.items + first, (u32)MIN(group->seen.count - first, MOST_PARTS)));
  if (pending.clocks.peers || pending.clocks.others) add_pending(group, event->wave, &pending);
  if (group->writer->order->list->many_streams)
    group->acquired = defer_join(cursor, group->acquired, pending.clocks.others);
}

static const struct clock *kept_peers(struct sync_group *group, const struct clock *peers) {
  if (!peers || !peers->is_local) return peers;
  if (group->kept_from != peers) group->kept = clock_keep(&group->writer->cursor, peers);
  group->kept_from = peers;
  return group->kept;
}

static const struct clock *covered_peers(struct sync_group *group, const struct event *event) {
  const struct clock *peers = group->waves[event->wave].clocks.peers;
  if (!peers || !group->global->memory->release_covers_group || event->insn->unit == UNIT_LDS)
    return kept_peers(group, peers);
  struct clock *leaf = clock_edit_leaf(&group->writer->cursor, peers, group->info->serial, group->info->waves);
  for (u32 other = 0; other < group->info->waves; other++)
    if (other != event->wave) epochs_of(leaf)[other].done[QUEUE_LOAD] = epochs_of(leaf)[other].issued[QUEUE_LOAD];
  return leaf;
}

static const struct release *make_release(struct sync_group *group, const struct event *event, const struct epoch *own,
                                          const struct clock *before) {
  const struct wave_clocks *clocks = &group->waves[event->wave].clocks;
  struct release release = {{.group = group->info->serial, .kind = CLOCK_RELEASE},
                            covered_peers(group, event),
                            clocks->others,
                            before,
                            {0},
                            *own,
                            event->wave,
                            group->info->waves};
  memcpy((void *)release.fresh, (const void *)clocks->fresh, sizeof release.fresh);
  return (const struct release *)defer(&group->writer->cursor, &release.clock);
}

const struct release *sync_release(struct sync_group *group, const struct event *event, struct access_class access) {
  struct sync_wave *wave = &group->waves[event->wave];
  struct heap_cursor *cursor = &group->writer->cursor;
  struct epoch own = own_epoch(group, event);
  u32 queue = access.queue;
  own.issued[queue] = event->progress->issued[queue] + 1;
  // LDS takes a queue's operations in order, so whoever sees this one is past them all.
  if (access.space == SPACE_LDS) own.done[queue] = own.issued[queue];
  if (wave->release && access.kind == ACCESS_STORE && access.space == SPACE_GLOBAL &&
      !(bits_from_chunk((u32x8)(wave->release->own.issued != own.issued)) & ~(1U << queue)) &&
      !bits_from_chunk((u32x8)(wave->release->own.done != own.done)))
    return wave->release;
  if (access.space == SPACE_LDS) return make_release(group, event, &own, NULL);
  if (!group->before)
    group->before = defer_join(cursor, group->global->inherited,
                               works_before(cursor, group->writer->order->list, group->info->work));
  return wave->release = make_release(group, event, &own, group->before);
}

static const struct clock *frozen(struct sync_group *group, const struct clock *leaf, struct arena *arena) {
  if (!leaf || !leaf->is_local) return leaf;
  if (group->frozen_from != leaf) group->frozen = arena_copy(arena, leaf, leaf_bytes(leaf->size));
  group->frozen_from = leaf;
  return group->frozen;
}

const struct wave_clocks no_clocks;

const struct wave_clocks *sync_take_snapshot(struct sync_group *group, struct sync_wave *wave, struct arena *arena) {
  struct wave_clocks *snapshot = arena_copy(arena, &wave->clocks, sizeof *snapshot);
  snapshot->peers = frozen(group, snapshot->peers, arena);
  snapshot->fresh_peers = frozen(group, snapshot->fresh_peers, arena);
  return wave->snapshot = snapshot;
}

// It takes along what its wave knows to be in the cache that it empties, which a cluster shares.
static void write_back(struct sync_group *group, struct sync_wave *wave, const struct event *event) {
  struct heap_cursor *cursor = &group->writer->cursor;
  const struct group_info *info = group->info;
  u32 queue = (u32)__builtin_ctz(event->insn->memory.queues);
  bool keeps_order = group->global->memory->group_keeps_order;
  struct clock *leaf = clock_edit_leaf(cursor, wave->clocks.peers, info->serial, info->waves);
  epochs_of(leaf)[event->wave] = own_epoch(group, event);
  for (u32 other = 0; other < info->waves; other++)
    epoch_write_back(&epochs_of(leaf)[other], other == event->wave || keeps_order ? queue : QUEUE_COUNT);
  struct write_back learnt = {{.group = info->serial, .kind = CLOCK_WRITE_BACK},
                              wave->clocks.others,
                              info->serial - info->index_in_cluster,
                              (u8)info->work->cluster_groups,
                              (u8)queue,
                              keeps_order};
  const struct clock *others = learnt.source ? defer(cursor, &learnt.clock) : NULL;
  if (info->work->has_peers && event->insn->memory.scope == SCOPE_SYSTEM) {
    const struct clock *known[] = {leaf, others, wave->clocks.others, group->global->inherited};
    others = defer_join(cursor, others,
                        published_to_system(cursor, defer_join_all(cursor, known, COUNT_OF(known)),
                                            group->writer->order->list, info->work->gpu));
    if (group->writer->order->list->many_streams) group->acquired = defer_join(cursor, group->acquired, others);
  }
  add_pending(group, event->wave,
              &(struct pending_acquire){{leaf, others, {0}}, NULL, queue, event->progress->issued[queue]});
}

// The scalar cache is not coherent with the wave's own stores either.
static const struct clock *peers_and_self(struct sync_group *group, const struct event *event) {
  struct clock *leaf = clock_edit_leaf(&group->writer->cursor, group->waves[event->wave].clocks.peers,
                                       group->info->serial, group->info->waves);
  epochs_of(leaf)[event->wave] = own_epoch(group, event);
  return leaf;
}

void sync_on_cache(struct sync_group *group, const struct event *event) {
  struct sync_wave *wave = sync_caught_up(group, event);
  struct wave_clocks *clocks = &wave->clocks;
  const struct memory_use *memory = &event->insn->memory;
  if (memory->writes_back && memory->scope >= SCOPE_DEVICE && memory->queues) write_back(group, wave, event);
  EACH_BIT (cache, memory->invalidates & ~((u32)!group->info->work->has_peers << CACHE_REMOTE)) {
    const struct clock *peers = cache == CACHE_SCALAR ? peers_and_self(group, event) : NULL;
    if (cache == CACHE_NEAR) clocks->fresh_peers = clocks->peers;
    clocks->fresh[cache] = defer_join(&group->writer->cursor, clocks->others, peers);
    wave->arrived_in = 0;
    note_change(wave);
  }
}

// The workgroup's own barrier is the common case, and takes no memory from the heap.
ALWAYS_INLINE void arrive_alone(struct epoch *own, const struct progress *progress, const struct insn *insn) {
  *own = (struct epoch){chunk_max(own->issued, progress->issued), chunk_max(own->done, progress->done), insn};
}

// Than its own progress, and what the barrier has told it.
ALWAYS_INLINE bool brings_more(const struct sync_group *group, const struct wave_clocks *clocks) {
  return UNLIKELY((clocks->peers != group->completed && clocks->peers) || clocks->others ||
                  clocks->fresh[CACHE_SCALAR] || group->barrier_overtakes);
}

static NOINLINE void arrive_with_more(struct sync_group *group, struct sync_wave *wave, u32 number,
                                      const struct progress *progress, const struct insn *insn) {
  struct epoch *arrived = epochs_of(group->arrived), *own = &arrived[number];
  const struct wave_clocks *clocks = &wave->clocks;
  if (clocks->peers && clocks->peers != group->completed)
    for (u32 other = 0; other < group->info->waves; other++)
      epoch_join(&arrived[other], &epochs_of(clocks->peers)[other]);
  arrive_alone(own, progress, insn);
  if (group->barrier_overtakes) epoch_write_back(own, QUEUE_COUNT);
  if (!clocks->others && !clocks->fresh[CACHE_SCALAR]) return;
  struct carried_clocks carried = {.others = clocks->others};
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    carried.fresh[cache] = is_shared(group, cache) ? clocks->fresh[cache] : NULL;
  carried_join(&group->writer->cursor, &group->barriers[BARRIER_OF_GROUP].arriving, &carried);
  group->uses_barriers = true;
  wave->arrived_in = group->completions + 1;
}

ALWAYS_INLINE void arrive_in_group(struct sync_group *group, struct sync_wave *wave, const struct event *event) {
  if (brings_more(group, &wave->clocks)) arrive_with_more(group, wave, event->wave, event->progress, event->insn);
  else arrive_alone(&epochs_of(group->arrived)[event->wave], event->progress, event->insn);
}

static bool is_in_use(const struct sync_group *group, const struct clock *leaf) {
  for (const struct sync_wave *wave = group->waves, *end = wave + group->info->waves; wave < end; wave++)
    if (wave->clocks.peers == leaf || wave->clocks.fresh_peers == leaf) return true;
  return leaf == group->completed;
}

static NOINLINE void complete_in_group(struct sync_group *group) {
  struct clock *leaf = NULL;
  for (u32 i = 0; i < LOCAL_LEAVES && !leaf; i++) {
    struct clock *oldest = group->leaves[(group->completions + i) % LOCAL_LEAVES];
    if (!is_in_use(group, oldest)) leaf = memcpy(oldest, group->arrived, leaf_bytes(group->info->waves));
  }
  if (leaf == group->frozen_from) group->frozen_from = NULL;
  if (leaf == group->kept_from) group->kept_from = NULL;
  group->completed_before = group->completed;
  group->completed = leaf ? leaf : clock_keep(&group->writer->cursor, group->arrived);
  if (group->uses_barriers) group->barriers[BARRIER_OF_GROUP].completed = group->barriers[BARRIER_OF_GROUP].arriving;
  group->waves_to_pass = group->live_waves;
  group->completions++;
}

// A wave whose clocks are all in the barrier's takes those, so that the waves come out with the same ones.
static NOINLINE void receive_from_barrier(struct sync_group *group, struct sync_wave *wave, const struct insn *insn) {
  const struct carried_clocks *completed = &group->barriers[BARRIER_OF_GROUP].completed;
  if (wave->arrived_in && wave->arrived_in <= group->completions) {
    if (wave->clocks.others) wave->clocks.others = completed->others;
    for (u32 cache = 0; cache < CACHE_COUNT; cache++)
      if (is_shared(group, cache)) wave->clocks.fresh[cache] = NULL;
  }
  receive(group, wave, completed, insn);
}

ALWAYS_INLINE void pass_in_group(struct sync_group *group, struct sync_wave *wave, const struct insn *insn) {
  struct wave_clocks *clocks = &wave->clocks;
  bool knows_no_more = LIKELY(clocks->peers == group->completed_before) || !clocks->peers;
  clocks->peers =
      knows_no_more ? group->completed : clock_join(&group->writer->cursor, group->completed, clocks->peers);
  clocks->met_peers_at = insn;
  note_change(wave);
  if (group->uses_barriers) receive_from_barrier(group, wave, insn);
}

static bool have_all_passed(struct sync_group *group, u32 passing) {
  group->waves_to_pass &= ~passing;
  return !(group->waves_to_pass & group->live_waves);
}

static NOINLINE void on_other_barrier(struct sync_group *group, struct sync_group *owner,
                                      const struct barrier_event *event) {
  struct sync_barrier *barrier = &owner->barriers[event->barrier];
  owner->uses_barriers = true;
  if (event->stage == BARRIER_COMPLETED) {
    *barrier = (struct sync_barrier){.completed = barrier->arriving};
  } else if (event->stage == BARRIER_PASSED) {
    receive(group, &group->waves[event->event.wave], &barrier->completed, event->event.insn);
  } else {
    struct heap_cursor *cursor = &group->writer->cursor;
    const struct clock *sent =
        &make_release(group, &event->event, (struct epoch[]){own_epoch(group, &event->event)}, NULL)->clock;
    struct carried_clocks carried =
        event->barrier == BARRIER_OF_CLUSTER ? (struct carried_clocks){.others = sent} : carried_to_peers(cursor, sent);
    carried_join(cursor, &barrier->arriving, &carried);
  }
}

bool sync_on_barrier(struct sync_group *group, struct sync_group *leader, const struct barrier_event *event) {
  struct sync_wave *wave = sync_caught_up(group, &event->event);
  if (event->barrier != BARRIER_OF_GROUP)
    on_other_barrier(group, event->barrier == BARRIER_OF_CLUSTER ? leader : group, event);
  else if (event->stage == BARRIER_SIGNALLED) arrive_in_group(group, wave, &event->event);
  else if (event->stage == BARRIER_COMPLETED) complete_in_group(group);
  else pass_in_group(group, wave, event->event.insn);
  return event->barrier == BARRIER_OF_GROUP && event->stage == BARRIER_PASSED &&
         have_all_passed(group, 1U << event->event.wave);
}

void sync_on_gang_signal(struct sync_group *group, const struct gang_event *event) {
  const struct insn *insn = event->insn;
  struct sync_wave *waves = group->waves;
  struct epoch *arrived = epochs_of(group->arrived);
  EACH_WAVE(wave, event->gang) {
    size_t number = wave->identity.wave_in_group;
    if (brings_more(group, &waves[number].clocks))
      arrive_with_more(group, &waves[number], (u32)number, &wave->progress, insn);
    else arrive_alone(&arrived[number], &wave->progress, insn);
  }
  complete_in_group(group);
}

void sync_on_gang_pass(struct sync_group *group, const struct gang_event *event) {
  const struct insn *insn = event->insn;
  struct sync_wave *waves = group->waves;
  EACH_BIT (number, event->gang->numbers) pass_in_group(group, &waves[number], insn);
  group->waves_to_pass &= ~event->gang->numbers;
}

// A barrier that completes later has waited for the wave's end, and so for all that it did.
void sync_on_wave_end(struct sync_group *group, const struct event *event) {
  struct sync_wave *wave = sync_caught_up(group, event);
  group->live_waves &= ~(1U << event->wave);
  if (group->live_waves) arrive_in_group(group, wave, event);
  wave->clocks = (struct wave_clocks){0};
  note_change(wave);
}

// Nothing is left to learn of the waves that end last.
void sync_on_group_end(struct sync_group *group) {
  EACH_BIT (number, group->live_waves) {
    group->waves[number].clocks = (struct wave_clocks){0};
    note_change(&group->waves[number]);
  }
  group->live_waves = 0;
}
