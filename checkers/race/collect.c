// A copying collector. An object that has been copied has the new address in its first word, with TAG_MOVED.
#include "checkers/race/collect.h"

#include "checkers/race/race.h"

enum { LEAST_BYTES = 2 << 20 };

struct collector {
  struct heap_cursor cursor;
  VEC(struct clock *) unscanned;   // copies whose parts are still the old ones
  u64 first_live_group;            // entries of earlier workgroups are ordered before all future work
  const struct work_list *to_mark; // or NULL
};

// Points `*object` at its copy. Returns the copy if it is new, so that what it points to must be moved too.
static void *move(struct collector *collector, const void **object, size_t bytes) {
  u64 *first_word = (u64 *)*object;
  if (!first_word) return NULL;
  if (tag_of(*first_word) == TAG_MOVED) {
    *object = target_of(*first_word);
    return NULL;
  }
  void *copy = heap_copy(&collector->cursor, first_word, bytes);
  *first_word = (uintptr_t)copy | TAG_MOVED;
  *object = copy;
  return copy;
}
#define MOVE(collector, pointer, bytes) move(collector, (const void **)(pointer), bytes)

// For a release or a sequence whose own fields a later reader may need.
static void move_whole(struct collector *collector, const struct clock **clock) {
  struct clock *copy = *clock ? MOVE(collector, clock, clock_bytes(*clock)) : NULL;
  if (copy) VEC_PUSH(&collector->unscanned, copy);
}

static void move_clock(struct collector *collector, const struct clock **clock) {
  if (!*clock || (*clock)->is_local) return;
  const struct clock *memo = (*clock)->memo;
  if (!is_flat(*clock) && memo && tag_of((uintptr_t)memo) != TAG_MOVED) *clock = memo;
  move_whole(collector, clock);
}

static void move_clocks(struct collector *collector, const struct clock **clocks, u32 count) {
  for (u32 i = 0; i < count; i++) move_clock(collector, &clocks[i]);
}

static void move_carried(struct collector *collector, struct carried_clocks *carried) {
  move_clock(collector, &carried->peers);
  move_clock(collector, &carried->others);
  move_clocks(collector, carried->fresh, CACHE_COUNT);
}

static void scan_sequence(struct collector *collector, struct release_sequence *sequence) {
  const struct carried_clocks *to_peers = sequence->to_peers;
  if (to_peers) {
    // It has all that the sequence stands for.
    struct carried_clocks *copy = heap_copy(&collector->cursor, to_peers, sizeof *to_peers);
    move_carried(collector, copy);
    sequence->to_peers = copy;
    sequence->last = copy->peers;
    sequence->earlier = copy->others;
    return;
  }
  move_whole(collector, &sequence->last);
  if (sequence->earlier && sequence->earlier->group == sequence->clock.group) move_whole(collector, &sequence->earlier);
  else move_clock(collector, &sequence->earlier);
}

static void scan_clocks(struct collector *collector) {
  while (collector->unscanned.count) {
    struct clock *clock = collector->unscanned.items[--collector->unscanned.count];
    const struct clock *flat = is_flat(clock) ? NULL : clock->memo;
    move_whole(collector, &flat);
    clock->memo = flat;
    if (clock->kind == CLOCK_NODE) move_clocks(collector, ((struct clock_node *)clock)->children, CLOCK_FAN);
    if (clock->kind == CLOCK_RELEASE) move_clocks(collector, ((struct release *)clock)->fresh, CACHE_COUNT);
    if (clock->kind == CLOCK_SEQUENCE) scan_sequence(collector, (struct release_sequence *)clock);
    if (is_flat(clock) || clock->kind == CLOCK_SEQUENCE) continue;
    u32 count;
    const struct clock **parts = parts_of(clock, &count);
    move_clocks(collector, parts, count);
  }
}

static void retarget(cell *at, const void *target) { *at = origin_of(*at) | (uintptr_t)target | tag_of(*at); }

// A write that is not the first of its list can never be read again, so its copy goes without what it sent, unless
// it turns out to be the first of another list.
static void move_sent(struct collector *collector, struct history_entry *copy, const struct history_entry *old) {
  if (!(old->record.traits & TRAIT_WRITES) || copy->sent[0]) return;
  copy->sent[0] = old->sent[0];
  move_whole(collector, &copy->sent[0]);
}

static void move_list(struct collector *collector, cell *at) {
  for (bool is_first = true; *at; is_first = false) {
    const struct history_entry *old = target_of(*at), *entry = old;
    if (old->record.group < collector->first_live_group && !old->next) {
      *at = 0;
      return;
    }
    struct history_entry *copy = MOVE(collector, &entry, entry_bytes(&old->record));
    retarget(at, entry);
    if (copy && copy->record.traits & TRAIT_WRITES) copy->sent[0] = NULL;
    if (is_first) move_sent(collector, (struct history_entry *)entry, old);
    if (!copy) return;
    if (collector->to_mark) work_remember(collector->to_mark, copy->record.group);
    at = &copy->next;
  }
}

static void move_history(struct collector *collector, cell *at) {
  if (tag_of(*at) < TAG_HISTORY) {
    move_list(collector, at);
    return;
  }
  const struct access_history *history = target_of(*at);
  struct access_history *copy = MOVE(collector, &history, sizeof *history);
  retarget(at, history);
  for (u32 list = 0; copy && list < LIST_COUNT; list++) move_list(collector, &copy->lists[list]);
}

static void move_lines(struct collector *collector, cell *line, const cell *end) {
  for (; line < end; line++) {
    if (tag_of(*line) != TAG_SPLIT) {
      if (*line) move_history(collector, line);
      continue;
    }
    u32 count = LINE_BYTES >> part_shift(*line);
    cell *parts = target_of(*line);
    for (u32 i = 0; i < count; i++) move_history(collector, &parts[i]);
  }
}

static void move_shadow(struct collector *collector, const struct shadow *shadow) {
  for (u64 page = 0; shadow_page(shadow, page) < shadow->lines + shadow->line_count; page++)
    if (!shadow->touched_pages || shadow->touched_pages[page])
      move_lines(collector, shadow_page(shadow, page), shadow_page(shadow, page + 1));
}

static void reset_writer(struct shadow_writer *writer) {
  writer->history.cursor.next = writer->history.cursor.end = NULL;
  writer->memo.key.group = writer->history.sole_key.group = 0;
}

static void move_sync(struct collector *collector, struct sync_group *group) {
  group->kept_from = NULL;
  move_clock(collector, &group->before);
  move_clock(collector, &group->acquired);
  move_clock(collector, &group->completed);
  move_clock(collector, &group->completed_before);
  for (u32 barrier = 0; group->uses_barriers && barrier < BARRIER_COUNT; barrier++) {
    move_carried(collector, &group->barriers[barrier].arriving);
    move_carried(collector, &group->barriers[barrier].completed);
  }
  for (struct sync_wave *wave = group->waves; wave < group->waves + group->info->work->group_waves; wave++) {
    move_clock(collector, &wave->clocks.peers);
    move_clock(collector, &wave->clocks.others);
    move_clock(collector, &wave->clocks.fresh_peers);
    move_clocks(collector, wave->clocks.fresh, CACHE_COUNT);
    move_whole(collector, (const struct clock **)&wave->release);
    VEC_EACH (pending, &wave->pending) move_carried(collector, &pending->clocks);
  }
}

static void move_group(struct collector *collector, struct race_group *group) {
  reset_writer(&group->writer);
  move_sync(collector, &group->sync);
  move_clock(collector, &group->global.rules.inherited);
  move_shadow(collector, &group->lds.shadow);
  EACH_BIT (wave, group->lds.logging_waves)
    for (u32 kind = ACCESS_STORE; kind < LOGS; kind++)
      VEC_EACH (logged, &group->lds.waves[wave].logs[kind].accesses)
        move_whole(collector, (const struct clock **)&logged->release);
}

static void move_global(struct collector *collector, struct global_checker *global) {
  MAP_EACH (buffer, &global->buffers) move_shadow(collector, &((struct buffer_shadow *)buffer->value)->shadow);
  MAP_EACH (sent, &global->overwritten) move_whole(collector, (const struct clock **)&sent->value);
  stream_order_forget_settled(&global->order);
  VEC_EACH (stream, &global->order.streams)
    VEC_EACH (exported, &stream->exports) move_clock(collector, &exported->clock);
  move_whole(collector, (const struct clock **)&global->copy.release);
  move_clock(collector, &global->copy.inherited);
  for (u32 shard = 0; shard < SHARDS; shard++) reset_writer(&global->writers[shard]);
}

static void collect(struct race *race, bool marks_works) {
  struct heap *heap = &race->heap;
  const struct work_list *works = race->global.order.list;
  struct collector collector = {{.heap = heap},
                                .first_live_group = works->works.count ? works->works.items[0]->first_group : 0,
                                .to_mark = marks_works ? works : NULL};
  __auto_type old = heap->used;
  size_t collected = old.count;
  heap->used = (__typeof__(old)){0};
  move_global(&collector, &race->global);
  VEC_EACH (group, &race->groups) move_group(&collector, *group);
  scan_clocks(&collector);
  VEC_FREE(&collector.unscanned);
  VEC_EACH (chunk, &old) VEC_PUSH(&heap->spare, *chunk);
  VEC_FREE(&old);
  // While it runs, both copies take room. Where much has survived, that costs more than it wins back, so wait longer.
  race->live_chunks = heap->used.count;
  race->patience = race->live_chunks * (1 + 4 * race->live_chunks / MAX(collected, 1));
}

static u64 touched_bytes(const struct race *race) {
  u64 bytes = 0;
  for (u32 shard = 0; shard < SHARDS; shard++) bytes += race->global.writers[shard].touched_bytes;
  return bytes;
}

void collect_if_due(struct race *race) {
  size_t new_chunks = race->heap.used.count - race->live_chunks;
  if (new_chunks < MAX(LEAST_BYTES / HEAP_CHUNK + 2 * race->groups.count, race->patience)) return;
  if (new_chunks * HEAP_CHUNK >= touched_bytes(race) * 3 / 4) collect(race, false);
}

u64 race_remember_works(void *self) {
  struct race *race = self;
  const struct stream_order *order = &race->global.order;
  collect(race, true);
  MAP_EACH (entry, &race->global.buffers) {
    const struct read_log *log = ((struct buffer_shadow *)entry->value)->log;
    if (log) work_remember(order->list, log->work);
  }
  VEC_EACH (stream, &order->streams)
    VEC_EACH (exported, &stream->exports) work_remember(order->list, exported->first_group);
  VEC_EACH (lossy, &order->lossy)
    if (lossy->was_read) work_remember(order->list, lossy->first_group);
  return touched_bytes(race);
}
