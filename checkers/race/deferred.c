// Makes, searches and flattens deferred clocks. Threads may flatten the same one at once; either result will do.
#include "checkers/race/deferred.h"

// A narrow graph, such as that of one lock, is cheap to flatten, and is flattened at DEEPEST so that it does not keep
// the whole past. A wide one joins clocks that share nothing, at a cost that grows with the grid, so it is searched
// first.
enum { WIDEST_NARROW = 4, DEEPEST = 32, WIDE = 255 };
enum { SEARCH_QUEUE = 1024, MOST_SEARCHED = 1 << 16 };

const struct clock **parts_of(const struct clock *clock, u32 *count) {
  switch (clock->kind) {
  case CLOCK_JOIN: *count = ((struct clock_union *)clock)->count; return ((struct clock_union *)clock)->parts;
  case CLOCK_RELEASE: *count = 3; return &((struct release *)clock)->peers;
  case CLOCK_SEQUENCE: *count = 2; return &((struct release_sequence *)clock)->last;
  default: *count = 1; return &((struct write_back *)clock)->source;
  }
}

size_t clock_bytes(const struct clock *clock) {
  switch (clock->kind) {
  case CLOCK_LEAF: return leaf_bytes(clock->size);
  case CLOCK_NODE: return sizeof(struct clock_node);
  case CLOCK_JOIN: return sizeof(struct clock_union) + ((const struct clock_union *)clock)->count * sizeof(void *);
  case CLOCK_RELEASE: return sizeof(struct release);
  case CLOCK_SEQUENCE: return sizeof(struct release_sequence);
  default: return sizeof(struct write_back);
  }
}

// Its flat form, if that is known.
static const struct clock *simplest(const struct clock *clock) {
  return is_flat(clock) ? clock : atomic_load_explicit(&clock->memo, memory_order_acquire) ?: clock;
}

static void set_depth(struct clock *clock) {
  u32 count, depth = 0;
  const struct clock **parts = parts_of(clock, &count);
  for (u32 i = 0; i < count && count <= WIDEST_NARROW; i++)
    if (!is_flat(simplest(parts[i]))) depth = MAX(depth, (u32)parts[i]->size);
  clock->size = count > WIDEST_NARROW || depth == WIDE ? WIDE : MIN(depth + 1, DEEPEST);
}

const struct clock *defer(struct heap_cursor *cursor, const struct clock *clock) {
  struct clock *copy = heap_copy(cursor, clock, clock_bytes(clock));
  set_depth(copy);
  return copy;
}

const struct clock *defer_join_all(struct heap_cursor *cursor, const struct clock *const *parts, u32 count) {
  if (count < 2) return count ? parts[0] : NULL;
  struct clock_union *all = heap_take(cursor, sizeof *all + count * sizeof(void *));
  *all = (struct clock_union){.clock.kind = CLOCK_JOIN, .count = count};
  memcpy((void *)all->parts, (const void *)parts, count * sizeof(void *));
  set_depth(&all->clock);
  return all->clock.size == DEEPEST ? clock_flatten(cursor, &all->clock) : &all->clock;
}

static bool has_part(const struct clock *clock, const struct clock *part) {
  const struct clock_union *all = (const struct clock_union *)clock;
  return clock->kind == CLOCK_JOIN && (all->parts[0] == part || all->parts[1] == part);
}

const struct clock *defer_join(struct heap_cursor *cursor, const struct clock *a, const struct clock *b) {
  if (!a || !b || a == b) return a ? a : b;
  if (has_part(a, b)) return a;
  if (has_part(b, a)) return b;
  return defer_join_all(cursor, (const struct clock *[]){b, a}, 2); // a search looks at the newer first
}

static const struct clock *leaf_of_release(struct heap_cursor *cursor, const struct release *release) {
  struct clock *leaf = clock_edit_leaf(cursor, release->peers, release->clock.group, release->waves);
  epochs_of(leaf)[release->wave] = release->own;
  return leaf;
}

static const struct clock *published_by(struct heap_cursor *cursor, const struct write_back *write_back) {
  const struct clock *published = NULL;
  for (u64 group = write_back->first_group; group < write_back->first_group + write_back->groups; group++) {
    const struct clock *known = clock_leaf_of(simplest(write_back->source), group);
    if (!known) continue;
    struct clock *leaf = clock_edit_leaf(cursor, known, group, known->size);
    bool is_ahead = group == write_back->clock.group && write_back->keeps_order;
    for (u32 wave = 0; wave < leaf->size; wave++)
      epoch_write_back(&epochs_of(leaf)[wave], is_ahead ? write_back->queue : QUEUE_COUNT);
    published = clock_join(cursor, published, leaf);
  }
  // NULL would say that it has not been flattened.
  return published ?: simplest(write_back->source);
}

// Its parts are flat by now.
static const struct clock *joined_parts(struct heap_cursor *cursor, const struct clock *clock) {
  if (clock->kind == CLOCK_WRITE_BACK) return published_by(cursor, (const struct write_back *)clock);
  u32 count;
  const struct clock **parts = parts_of(clock, &count);
  const struct clock *joined = NULL;
  for (u32 i = count; i--;) {
    bool is_own_group = !i && clock->kind == CLOCK_RELEASE;
    joined = clock_join(cursor, joined,
                        is_own_group ? leaf_of_release(cursor, (const struct release *)clock) : simplest(parts[i]));
  }
  return joined;
}

const struct clock *clock_flatten(struct heap_cursor *cursor, const struct clock *clock) {
  if (is_flat(clock = simplest(clock))) return clock;
  VEC(const struct clock *) stack = {0};
  VEC_PUSH(&stack, clock);
  while (stack.count) {
    size_t height = stack.count;
    struct clock *top = (struct clock *)stack.items[height - 1];
    u32 count = 0;
    const struct clock **parts = is_flat(simplest(top)) ? NULL : parts_of(top, &count);
    for (u32 i = 0; i < count; i++)
      if (!is_flat(simplest(parts[i]))) VEC_PUSH(&stack, parts[i]);
    if (stack.count > height) continue;
    if (parts) atomic_store_explicit(&top->memo, joined_parts(cursor, top), memory_order_release);
    stack.count--;
  }
  VEC_FREE(&stack);
  return simplest(clock);
}

void carried_join(struct heap_cursor *cursor, struct carried_clocks *into, const struct carried_clocks *more) {
  into->peers = clock_join(cursor, into->peers, more->peers);
  into->others = defer_join(cursor, into->others, more->others);
  for (u32 cache = 0; cache < CACHE_COUNT; cache++)
    into->fresh[cache] = defer_join(cursor, into->fresh[cache], more->fresh[cache]);
}

static void carry_release(struct heap_cursor *cursor, struct carried_clocks *into, const struct clock *clock) {
  const struct release *release = (const struct release *)clock;
  struct carried_clocks more = {
      leaf_of_release(cursor, release), defer_join(cursor, release->before, release->others), {0}};
  memcpy((void *)more.fresh, (const void *)release->fresh, sizeof more.fresh);
  carried_join(cursor, into, &more);
}

struct carried_clocks carried_to_peers(struct heap_cursor *cursor, const struct clock *sent) {
  VEC(const struct clock *) releases = {0};
  struct carried_clocks carried = {0};
  for (const struct clock *at = sent; at;) {
    const struct release_sequence *sequence = at->kind == CLOCK_SEQUENCE ? (const struct release_sequence *)at : NULL;
    const struct carried_clocks *known = sequence ? sequence->to_peers : NULL;
    if (at->kind < CLOCK_RELEASE || at->group != sent->group) carried.others = at;
    else if (known) carried = *known;
    else VEC_PUSH(&releases, sequence ? sequence->last : at);
    at = sequence && !known && !carried.others ? sequence->earlier : NULL;
  }
  bool is_new = releases.count && sent->kind == CLOCK_SEQUENCE;
  while (releases.count) carry_release(cursor, &carried, releases.items[--releases.count]);
  VEC_FREE(&releases);
  if (is_new) ((struct release_sequence *)sent)->to_peers = heap_copy(cursor, &carried, sizeof carried);
  return carried;
}

static u32 flat_answer(const struct clock *clock, const struct clock_question *question) {
  const struct clock *leaf = question->stream_leaf ? clock_leaf_of(clock, question->stream_leaf) : NULL;
  if (leaf && epochs_of(leaf)->done[0] >= question->position) return ALL_STEPS;
  leaf = clock_leaf_of(clock, question->group);
  return leaf ? epoch_answer(&epochs_of(leaf)[question->wave], question) : 0;
}

// Breadth first, since the access that is asked about has mostly been released by a write that the wave read itself.
static bool search_finds(const struct clock *root, const struct clock_question *question, u32 *looked_at) {
  const struct clock *queue[SEARCH_QUEUE];
  u32 found = 0, end = 1;
  for (u32 next = 0; next < end; next++) {
    u32 count = 1;
    const struct clock **parts = next ? parts_of(queue[next], &count) : &root;
    *looked_at += count;
    for (u32 i = 0; i < count; i++) {
      const struct clock *part = simplest(parts[i]);
      if (!part || part->kind == CLOCK_WRITE_BACK) continue;
      if (is_flat(part)) found |= flat_answer(part, question);
      else if (end < SEARCH_QUEUE) queue[end++] = part;
      if (part->kind == CLOCK_RELEASE && part->group == question->group &&
          ((const struct release *)part)->wave == question->wave)
        found |= epoch_answer(&((const struct release *)part)->own, question);
      if (!(question->wanted & ~found)) return true;
    }
  }
  return false;
}

u32 clock_answer(struct heap_cursor *cursor, const struct clock *clock, const struct clock_question *question) {
  clock = simplest(clock);
  if (!is_flat(clock) && clock->size == WIDE) {
    struct clock_union *all = clock->kind == CLOCK_JOIN ? (struct clock_union *)clock : NULL;
    u32 looked_at = all ? atomic_load_explicit(&all->searched, memory_order_relaxed) : 0;
    bool is_found = looked_at < MOST_SEARCHED && search_finds(clock, question, &looked_at);
    if (all) atomic_store_explicit(&all->searched, looked_at, memory_order_relaxed);
    if (is_found) return question->wanted;
  }
  return flat_answer(clock_flatten(cursor, clock), question) & question->wanted;
}
