// How waves learn of each other: barriers, reads that see a write, write-backs and invalidations.
#include "checkers/race/race.h"

enum { MOST_PENDING = 64 };

static void note_change(struct race_wave *wave) {
  wave->snapshot = NULL;
  wave->release = NULL;
}

void sync_begin_group(struct race_group *group) {
  u32 waves = group->info->waves;
  *group->arrived = (struct clock){.group = group->info->serial, .waves = (u8)waves, .is_local = true};
  memset(frontiers_of(group->arrived), 0, waves * sizeof(struct frontier));
  group->completed = group->completed_before = group->frozen_from = group->kept_from = NULL;
  group->live_waves = (u32)low_bits(waves);
  group->waves_to_pass = 0;
  memset(group->counters, 0, sizeof group->counters);
  if (group->has_messages) memset(group->barriers, 0, sizeof group->barriers);
  group->has_messages = false;
  for (struct race_wave *wave = group->waves; wave < group->waves + group->info->work->group_waves; wave++) {
    wave->known = (struct knowledge){0};
    wave->pending.count = 0;
    note_change(wave);
  }
}

// A wave's own row in its clock holds what its write-backs have published.
static struct frontier own_frontier(const struct race_wave *wave, const struct event *event) {
  struct frontier own = {event->progress->issued, event->progress->done, event->insn};
  if (!wave->known.peers) return own;
  const struct frontier *known = &frontiers_of(wave->known.peers)[event->wave];
  own.issued = chunk_max(own.issued, known->issued);
  own.done = chunk_max(own.done, known->done);
  return own;
}

static struct message message_of(struct cursor *cursor, const struct release *release) {
  struct clock *leaf = clock_edit_leaf(cursor, release->known.peers, release->group, release->waves);
  frontiers_of(leaf)[release->wave] = release->own;
  struct message message = {.seen = clock_join(cursor, release->known.others, leaf), .group = release->group};
  memcpy(message.fresh, release->known.fresh_others, sizeof message.fresh);
  return message;
}

static void join_messages(struct cursor *cursor, struct message *into, const struct message *later) {
  into->seen = clock_join(cursor, into->seen, later->seen);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    into->fresh[cache] =
        clock_join(cursor, into->group == later->group ? into->fresh[cache] : NULL, later->fresh[cache]);
  into->group = later->group;
}

// `at` is NULL for what the wave has done itself.
static void receive(struct race_group *group, struct race_wave *wave, const struct message *message,
                    const struct insn *at) {
  struct cursor *cursor = &group->scribe.cursor;
  struct knowledge *known = &wave->known, before = *known;
  const struct clock *own = clock_leaf_of(message->seen, group->info->serial);
  known->peers = clock_join(cursor, known->peers, own);
  if (message->seen != own) known->others = clock_join(cursor, known->others, message->seen);
  // An invalidation serves the waves that share the cache.
  for (u32 cache = 0; cache < CACHE_COUNT && message->group == group->info->serial; cache++)
    if (cache == CACHE_FAR || group->global.rules->group_shares_cache)
      known->fresh_others[cache] = clock_join(cursor, known->fresh_others[cache], message->fresh[cache]);
  if (at && own) known->met_peers_at = at;
  if (at && !before.others && known->others) known->met_others_at = at;
  if (at && !(at->flags & INSN_BARRIER) && message->seen != own) known->met_others_at = at;
  note_change(wave);
}

void sync_catch_up(struct race_group *group, const struct event *event) {
  struct race_wave *wave = &group->waves[event->wave];
  size_t kept = 0;
  VEC_EACH (pending, &wave->pending) {
    // A full counter stalls the wave until the oldest operation has completed.
    bool is_pushed_out = event->progress->issued[pending->queue] >= pending->number + MOST_PENDING;
    if (event->progress->done[pending->queue] >= pending->number || is_pushed_out)
      receive(group, wave, &pending->message, pending->read);
    else wave->pending.items[kept++] = *pending;
  }
  wave->pending.count = kept;
}

const struct sequence *sequence_of(struct cursor *cursor, const struct entry *write) {
  if (is_atomic(&write->record)) return write->sent[0];
  struct release *shared = (struct release *)write->sent[0];
  bool is_first = shared->own.issued[write->record.queue] == write->record.number;
  const struct sequence *sequence = is_first ? shared->begun : NULL;
  if (sequence) return sequence;
  struct release *own = shared;
  // Stores that follow each other share a release, which counts only the first of them.
  if (!is_first) {
    own = heap_take(cursor, sizeof *own);
    *own = (struct release){shared->known, shared->own, shared->group, shared->wave, shared->waves, NULL};
    own->own.issued[write->record.queue] = write->record.number;
    own->own.left_at = write->record.insn;
  }
  return own->begun = heap_copy(cursor, &(struct sequence){.last = own}, sizeof *sequence);
}

// Threads may work out the same message at once; either copy will do.
static const struct message *joined_message(struct cursor *cursor, const struct sequence *newest) {
  VEC(const struct release *) releases = {0};
  const struct message *known = NULL;
  for (const struct sequence *at = newest; at && !(known = at->joined); at = at->earlier) VEC_PUSH(&releases, at->last);
  if (!releases.count) return known;
  struct message joined = known ? *known : (struct message){0};
  while (releases.count)
    join_messages(cursor, &joined, (struct message[]){message_of(cursor, releases.items[--releases.count])});
  VEC_FREE(&releases);
  return ((struct sequence *)newest)->joined = heap_copy(cursor, &joined, sizeof joined);
}

// Then so is all that it could send. A peer's write may bring invalidations too.
static bool is_known_complete(const struct race_group *group, const struct race_wave *wave,
                              const struct record *write) {
  const struct clock *leaf =
      write->group == group->info->serial ? NULL : clock_leaf_of(wave->known.others, write->group);
  return leaf && frontiers_of(leaf)[write->wave].done[write->queue] >= write->number;
}

// Other threads may be marking the same entries.
void observe(struct entry *write) {
  do {
    __atomic_store_n(&write->record.fate, OBSERVED, __ATOMIC_RELAXED);
    write = is_atomic(&write->record) ? target_of(write->next) : NULL;
  } while (write && __atomic_load_n(&write->record.fate, __ATOMIC_RELAXED) == CONTINUED);
}

static void see_write(struct race_group *group, const struct event *event, struct entry *write, struct message *seen) {
  struct race_wave *wave = &group->waves[event->wave];
  struct cursor *cursor = &group->scribe.cursor;
  const struct record *record = &write->record;
  const struct work *work = group->info->work;
  enum relation relation = work_has(work, record->group) ? SAME_WORK : relation_to(&group->scribe, work, record->group);
  if (relation >= BEFORE) return;
  if (relation == CONCURRENT)
    note_handover(group->scribe.race,
                  (struct handover){record->group, group->info->serial, write->sent[0] || record->traits & TRAIT_POLL});
  bool is_own_store = !is_atomic(record) && record->group == group->info->serial && record->wave == event->wave &&
                      !(record->traits & TRAIT_ASYNC);
  if (!write->sent[0] || is_own_store) return;
  observe(write);
  if (!is_atomic(record) && is_known_complete(group, wave, record)) return;
  struct message sent = *joined_message(cursor, sequence_of(cursor, write));
  if (sent.group != group->info->serial) sent = (struct message){.seen = sent.seen, .group = group->info->serial};
  join_messages(cursor, seen, &sent);
}

void sync_acquire(struct race_group *group, const struct event *event, const struct access *access,
                  const struct shadow *shadow) {
  struct pending pending = {
      .read = access->insn, .queue = access->queue, .number = event->progress->issued[access->queue] + 1};
  const struct entry *last = NULL;
  EACH_RUN (run, access, access->repeats)
    for (u64 address = access->base + access->offset[run.lane], end = address + (u64)run.count * access->bytes;
         address < end;) {
      struct entry *write = shadow_newest_write(shadow, &address);
      if (write && write != last) see_write(group, event, write, &pending.message);
      last = write;
    }
  if (pending.message.seen) VEC_PUSH(&group->waves[event->wave].pending, pending);
}

static struct release release_now(struct race_group *group, const struct event *event) {
  struct race_wave *wave = &group->waves[event->wave];
  struct release release = {wave->known, own_frontier(wave, event), group->info->serial,
                            event->wave, group->info->waves,        NULL};
  memset(release.known.fresh_peers, 0, sizeof release.known.fresh_peers);
  return release;
}

const struct release *sync_release(struct race_group *group, const struct event *event, const struct access *access,
                                   bool own_group_only) {
  struct race_wave *wave = &group->waves[event->wave];
  struct release release = release_now(group, event);
  u32 queue = access->queue;
  release.own.issued[queue] = event->progress->issued[queue] + 1;
  // LDS takes a queue's operations in order, so whoever sees this one is past them all.
  if (access->space == SPACE_LDS) release.own.done[queue] = release.own.issued[queue];
  if (wave->release && access->kind == ACCESS_STORE) {
    u32 differing = (u32)bits_from_chunk((u32x8)(wave->release->own.issued != release.own.issued)) & ~(1U << queue);
    if (!differing && !bits_from_chunk((u32x8)(wave->release->own.done != release.own.done))) return wave->release;
  }
  if (release.known.peers && release.known.peers->is_local) {
    if (group->kept_from != release.known.peers) group->kept = clock_keep(&group->scribe.cursor, release.known.peers);
    group->kept_from = release.known.peers;
    release.known.peers = group->kept;
  }
  if (!own_group_only) return wave->release = heap_copy(&group->scribe.cursor, &release, sizeof release);
  release.known = (struct knowledge){.peers = release.known.peers};
  return heap_copy(&group->scribe.cursor, &release, sizeof release);
}

static const struct clock *frozen(struct race_group *group, const struct clock *leaf, struct arena *arena) {
  if (!leaf || !leaf->is_local) return leaf;
  if (group->frozen_from != leaf) group->frozen = arena_copy(arena, leaf, leaf_bytes(leaf->waves));
  group->frozen_from = leaf;
  return group->frozen;
}

const struct knowledge *sync_snapshot(struct race_group *group, struct race_wave *wave, struct arena *arena) {
  static const struct knowledge nothing;
  if (!wave->known.peers && !wave->known.others) return wave->snapshot = &nothing;
  struct knowledge *snapshot = arena_copy(arena, &wave->known, sizeof *snapshot);
  snapshot->peers = frozen(group, snapshot->peers, arena);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    snapshot->fresh_peers[cache] = frozen(group, snapshot->fresh_peers[cache], arena);
  return wave->snapshot = snapshot;
}

// It takes along the writes that are ahead of it in its queue or have completed, in the cache that it empties.
static void promote(struct frontier *frontier, u32 ahead_in_queue) {
  static const u8 writing_queues[] = {QUEUE_LOAD, QUEUE_STORE, QUEUE_ASYNC, QUEUE_TENSOR};
  if (ahead_in_queue < QUEUE_COUNT) frontier->done[ahead_in_queue] = frontier->issued[ahead_in_queue];
  for (size_t i = 0; i < COUNT_OF(writing_queues); i++)
    frontier_publish(frontier, writing_queues[i], frontier->done[writing_queues[i]]);
}

static void write_back(struct race_group *group, struct race_wave *wave, const struct event *event) {
  struct cursor *cursor = &group->scribe.cursor;
  u32 queue = (u32)__builtin_ctz(event->insn->memory.queues);
  struct pending pending = {.queue = queue, .number = event->progress->issued[queue]};
  u64 first = group->info->serial - group->info->index_in_cluster;
  for (u64 serial = first; serial < first + group->info->work->cluster_groups; serial++) {
    bool is_own = serial == group->info->serial;
    const struct clock *known = is_own ? wave->known.peers : clock_leaf_of(wave->known.others, serial);
    if (!known && !is_own) continue;
    struct clock *leaf = clock_edit_leaf(cursor, known, serial, known ? known->waves : group->info->waves);
    if (is_own) frontiers_of(leaf)[event->wave] = own_frontier(wave, event);
    for (u32 other = 0; other < leaf->waves; other++)
      promote(&frontiers_of(leaf)[other],
              is_own && (other == event->wave || group->global.rules->group_keeps_order) ? queue : QUEUE_COUNT);
    pending.message.seen = clock_join(cursor, pending.message.seen, leaf);
  }
  VEC_PUSH(&wave->pending, pending);
}

void sync_on_cache(void *state, const struct event *event) {
  struct race_group *group = state;
  struct race_wave *wave = caught_up(group, event);
  const struct memory_use *memory = &event->insn->memory;
  if (memory->writes_back && memory->scope >= SCOPE_DEVICE && memory->queues && !group->global.is_isolated)
    write_back(group, wave, event);
  EACH_BIT (cache, memory->invalidates) {
    if (cache != CACHE_FAR) wave->known.fresh_peers[cache] = wave->known.peers;
    wave->known.fresh_others[cache] = wave->known.others;
    note_change(wave);
  }
}

// The workgroup's own barrier is the common case, and takes no memory from the heap.
static void arrive_in_group(struct race_group *group, struct race_wave *wave, const struct event *event) {
  struct frontier *arrived = frontiers_of(group->arrived);
  const struct knowledge *known = &wave->known;
  if (known->peers && known->peers != group->completed)
    for (u32 other = 0; other < group->info->waves; other++)
      frontier_join(&arrived[other], &frontiers_of(known->peers)[other]);
  arrived[event->wave].issued = chunk_max(arrived[event->wave].issued, event->progress->issued);
  arrived[event->wave].done = chunk_max(arrived[event->wave].done, event->progress->done);
  arrived[event->wave].left_at = event->insn;
  if (!known->others) return;
  struct message message = {.seen = known->others, .group = group->info->serial};
  memcpy(message.fresh, known->fresh_others, sizeof message.fresh);
  join_messages(&group->scribe.cursor, &group->barriers[BARRIER_OF_GROUP].arriving, &message);
  group->has_messages = true;
}

static bool is_in_use(const struct race_group *group, const struct clock *leaf) {
  bool in_use = leaf == group->completed;
  for (const struct race_wave *wave = group->waves; wave < group->waves + group->info->waves; wave++)
    in_use |= wave->known.peers == leaf || wave->known.fresh_peers[CACHE_NEAR] == leaf ||
              wave->known.fresh_peers[CACHE_SCALAR] == leaf;
  return in_use;
}

static NOINLINE void complete_in_group(struct race_group *group) {
  struct clock *leaf = NULL;
  for (u32 i = 0; i < LOCAL_LEAVES && !leaf; i++)
    if (!is_in_use(group, group->leaves[i]))
      leaf = memcpy(group->leaves[i], group->arrived, leaf_bytes(group->info->waves));
  if (leaf == group->frozen_from) group->frozen_from = NULL;
  if (leaf == group->kept_from) group->kept_from = NULL;
  group->completed_before = group->completed;
  group->completed = leaf ? leaf : clock_keep(&group->scribe.cursor, group->arrived);
  group->barriers[BARRIER_OF_GROUP].completed = group->barriers[BARRIER_OF_GROUP].arriving;
  group->waves_to_pass = group->live_waves;
}

static void pass_in_group(struct race_group *group, struct race_wave *wave, const struct event *event) {
  struct knowledge *known = &wave->known;
  bool knows_no_more = !known->peers || known->peers == group->completed_before;
  known->peers = knows_no_more ? group->completed : clock_join(&group->scribe.cursor, group->completed, known->peers);
  known->met_peers_at = event->insn;
  note_change(wave);
  if (group->has_messages) receive(group, wave, &group->barriers[BARRIER_OF_GROUP].completed, event->insn);
  group->waves_to_pass &= ~(1U << event->wave);
  if (!(group->waves_to_pass & group->live_waves)) lds_forget(group, group->completed);
}

static NOINLINE void on_other_barrier(struct race_group *group, struct race_wave *wave,
                                      const struct barrier_event *event) {
  struct race_group *owner = event->barrier == BARRIER_OF_CLUSTER ? event->leader : group;
  struct race_barrier *barrier = &owner->barriers[event->barrier];
  struct cursor *cursor = &group->scribe.cursor;
  owner->has_messages = true;
  if (event->stage == BARRIER_SIGNALLED)
    join_messages(cursor, &barrier->arriving,
                  (struct message[]){message_of(cursor, (struct release[]){release_now(group, &event->event)})});
  else if (event->stage == BARRIER_COMPLETED) *barrier = (struct race_barrier){.completed = barrier->arriving};
  else receive(group, wave, &barrier->completed, event->event.insn);
}

void sync_on_barrier(void *state, const struct barrier_event *event) {
  struct race_group *group = state;
  struct race_wave *wave = caught_up(group, &event->event);
  if (event->barrier != BARRIER_OF_GROUP) on_other_barrier(group, wave, event);
  else if (event->stage == BARRIER_SIGNALLED) arrive_in_group(group, wave, &event->event);
  else if (event->stage == BARRIER_COMPLETED) complete_in_group(group);
  else pass_in_group(group, wave, &event->event);
}

// A barrier that completes later has waited for the wave's end, and so for all that it did.
void sync_on_wave_end(void *state, const struct event *event) {
  struct race_group *group = state;
  struct race_wave *wave = caught_up(group, event);
  group->live_waves &= ~(1U << event->wave);
  if (group->live_waves) arrive_in_group(group, wave, event);
  wave->known = (struct knowledge){0};
  note_change(wave);
}
