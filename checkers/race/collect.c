// Copies what shadows and waves still point to into new chunks, and hands back the old ones. An object that has been
// copied has the new address in its first word, with TAG_MOVED. It runs once about as much has been allocated as it
// would have to look at, so its cost is a fixed share of the work.
#include "checkers/race/race.h"

enum { LEAST_BYTES = 2 << 20 };

struct collector {
  struct cursor cursor;
  u64 first_live_group; // entries of earlier workgroups are ordered before all future work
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

// NOLINTNEXTLINE(misc-no-recursion): as deep as a serial number has digits
static void move_clock(struct collector *collector, const struct clock **clock) {
  if (!*clock || (*clock)->is_local) return;
  struct clock_node *node = MOVE(collector, clock, clock_bytes(*clock));
  if (node) node->clock.holds = NULL;
  for (u32 digit = 0; node && node->clock.shift && digit < CLOCK_FAN; digit++)
    move_clock(collector, &node->children[digit]);
}

static void move_knowledge(struct collector *collector, struct knowledge *known) {
  move_clock(collector, &known->peers);
  move_clock(collector, &known->others);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++) {
    move_clock(collector, &known->fresh_peers[cache]);
    move_clock(collector, &known->fresh_others[cache]);
  }
}

static void move_message(struct collector *collector, struct message *message) {
  move_clock(collector, &message->seen);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++) move_clock(collector, &message->fresh[cache]);
}

static const struct release *moved_release(void *collector, const struct release *release) {
  struct release *copy = MOVE(collector, &release, sizeof *release);
  if (!copy) return release;
  move_knowledge(collector, &copy->known);
  copy->begun = NULL;
  return release;
}

static void move_sequence(struct collector *collector, const struct sequence **link) {
  for (struct sequence *copy; (copy = MOVE(collector, link, sizeof **link)); link = &copy->earlier) {
    const struct message *joined = copy->joined;
    struct message *message = MOVE(collector, &joined, sizeof *joined);
    if (message) move_message(collector, message);
    copy->joined = joined;
    if (joined) copy->earlier = NULL;
    copy->last = joined ? NULL : moved_release(collector, copy->last);
  }
}

static void retarget(cell *at, const void *target) { *at = origin_of(*at) | (uintptr_t)target | tag_of(*at); }

// A write that is not the first of its list can never be read again, so its copy goes without what it sent, unless
// it turns out to be the first of another list.
static void move_sent(struct collector *collector, struct entry *copy, const struct entry *old) {
  if (!(old->record.traits & TRAIT_WRITES) || copy->sent[0]) return;
  copy->sent[0] = old->sent[0];
  if (is_atomic(&old->record)) move_sequence(collector, (const struct sequence **)&copy->sent[0]);
  else copy->sent[0] = moved_release(collector, copy->sent[0]);
}

static void move_list(struct collector *collector, cell *at) {
  for (bool is_first = true; *at; is_first = false) {
    const struct entry *old = target_of(*at), *entry = old;
    if (old->record.group < collector->first_live_group && !old->next) {
      *at = 0;
      return;
    }
    struct entry *copy = MOVE(collector, &entry, entry_bytes(&old->record));
    retarget(at, entry);
    if (copy && copy->record.traits & TRAIT_WRITES) copy->sent[0] = NULL;
    if (is_first) move_sent(collector, (struct entry *)entry, old);
    if (!copy) return;
    at = &copy->next;
  }
}

static void move_history(struct collector *collector, cell *at) {
  if (tag_of(*at) < TAG_HISTORY) {
    move_list(collector, at);
    return;
  }
  const struct history *history = target_of(*at);
  struct history *copy = MOVE(collector, &history, sizeof *history);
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

static void reset_scribe(struct scribe *scribe) {
  scribe->cursor.next = scribe->cursor.end = NULL;
  scribe->memo.group = scribe->alone.group = 0;
}

static void move_group(struct collector *collector, struct race_group *group) {
  reset_scribe(&group->scribe);
  group->kept_from = NULL;
  move_shadow(collector, &group->lds.shadow);
  lds_move_releases(group, moved_release, collector);
  move_clock(collector, &group->completed);
  move_clock(collector, &group->completed_before);
  for (u32 barrier = 0; group->has_messages && barrier < BARRIER_COUNT; barrier++) {
    move_message(collector, &group->barriers[barrier].arriving);
    move_message(collector, &group->barriers[barrier].completed);
  }
  for (struct race_wave *wave = group->waves; wave < group->waves + group->info->work->group_waves; wave++) {
    move_knowledge(collector, &wave->known);
    wave->release = moved_release(collector, wave->release);
    VEC_EACH (pending, &wave->pending) move_message(collector, &pending->message);
  }
}

void collect(struct race *race) {
  struct heap *heap = &race->heap;
  const struct work_list *works = race->context->works;
  struct collector collector = {{.heap = heap}, works->works.count ? works->works.items[0]->first_group : 0};
  __auto_type old = heap->used;
  size_t collected = old.count;
  heap->used = (__typeof__(old)){0};
  MAP_EACH (shadow, &race->shadows) move_shadow(&collector, shadow->value);
  VEC_EACH (group, &race->groups) move_group(&collector, *group);
  for (u32 shard = 0; shard < SHARDS; shard++) reset_scribe(&race->scribes[shard]);
  VEC_EACH (chunk, &old) VEC_PUSH(&heap->spare, *chunk);
  VEC_FREE(&old);
  // While it runs, both copies take room. Where much has survived, that costs more than it wins back, so wait longer.
  race->live_chunks = heap->used.count;
  race->patience = race->live_chunks * (1 + 4 * race->live_chunks / MAX(collected, 1));
}

void collect_if_due(struct race *race) {
  size_t new_chunks = race->heap.used.count - race->live_chunks;
  if (new_chunks < MAX(LEAST_BYTES / HEAP_CHUNK + 2 * race->groups.count, race->patience)) return;
  u64 touched_bytes = 0;
  for (u32 shard = 0; shard < SHARDS; shard++) touched_bytes += race->scribes[shard].touched_bytes;
  if (new_chunks * HEAP_CHUNK >= touched_bytes * 3 / 4) collect(race);
}
