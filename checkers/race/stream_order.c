// The order of works, and the clocks that pass between them.
#include "checkers/race/stream_order.h"

enum relation relation_to(struct relation_cache *cache, const struct work_list *list, const struct work *work,
                          u64 group) {
  if (cache->own_work == work->first_group && group - cache->first_group < cache->groups) return cache->relation;
  if (group < list->works.items[0]->first_group) return SETTLED;
  const struct work *other = work_of(list, group);
  if (!other) return SETTLED;
  *cache = (struct relation_cache){work->first_group, other->first_group, other->groups,
                                   work_precedes(other, work) ? BEFORE : CONCURRENT, other};
  return cache->relation;
}

const struct clock *works_before(struct heap_cursor *cursor, const struct work_list *list, const struct work *work) {
  const struct clock *before = NULL;
  for (u32 stream = 0; stream < work->after.count && list->works.items[0] != work; stream++) {
    if (!work->after.items[stream] || (stream != work->stream && !list->many_streams)) continue;
    struct clock *leaf = clock_edit_leaf(cursor, NULL, stream_leaf_of(work) - work->stream + stream, 1);
    epochs_of(leaf)->done[0] = (u32)work->after.items[stream];
    before = clock_join(cursor, before, leaf);
  }
  return before;
}

void stream_order_export(struct stream_order *order, struct heap_cursor *cursor, const struct work *work,
                         const struct clock *acquired) {
  while (order->streams.count <= work->stream) VEC_PUSH(&order->streams, (struct stream_exports){0});
  __auto_type exports = &order->streams.items[work->stream].exports;
  const struct work *newest = order->list->works.items[order->list->works.count - 1];
  const struct exported_clock *last = exports->count ? &exports->items[exports->count - 1] : NULL;
  struct exported_clock all = {work->first_group, work->position, newest->first_group + newest->groups,
                               defer_join(cursor, last ? last->clock : NULL, acquired)};
  exports->count -= last && last->position == work->position;
  VEC_PUSH(exports, all);
}

const struct clock *stream_order_inherited(const struct stream_order *order, struct heap_cursor *cursor,
                                           const struct work *work) {
  const struct clock *inherited = NULL;
  for (u32 stream = 0; stream < order->streams.count; stream++) {
    __auto_type exports = &order->streams.items[stream].exports;
    size_t low = 0, high = exports->count;
    while (low < high) {
      size_t middle = (low + high) / 2;
      if (exports->items[middle].position <= stream_clock_at(&work->after, stream)) low = middle + 1;
      else high = middle;
    }
    if (low) inherited = defer_join(cursor, inherited, exports->items[low - 1].clock);
  }
  return inherited;
}

static void forget_settled_losses(struct stream_order *order) {
  size_t kept = 0;
  VEC_EACH (lossy, &order->lossy)
    if (work_of(order->list, lossy->first_group)) order->lossy.items[kept++] = *lossy;
  order->lossy.count = kept;
}

void stream_order_note_loss(struct stream_order *order, const struct work *work) {
  pthread_mutex_lock(&order->lock);
  size_t count = order->lossy.count;
  if (!count || order->lossy.items[count - 1].first_group != work->first_group) {
    if (count > 2 * order->list->works.count) forget_settled_losses(order);
    VEC_PUSH(&order->lossy, (struct lossy_work){work->first_group, false});
  }
  pthread_mutex_unlock(&order->lock);
}

void stream_order_note_read(struct stream_order *order, const struct work *writer) {
  pthread_mutex_lock(&order->lock);
  VEC_EACH (lossy, &order->lossy) lossy->was_read |= lossy->first_group == writer->first_group;
  pthread_mutex_unlock(&order->lock);
}

bool stream_order_may_have_lost(struct stream_order *order, const struct work *earlier) {
  bool may_have = false;
  pthread_mutex_lock(&order->lock);
  VEC_EACH (lossy, &order->lossy) {
    const struct work *writer = lossy->was_read ? work_of(order->list, lossy->first_group) : NULL;
    may_have |= writer && (writer == earlier || work_precedes(earlier, writer));
  }
  pthread_mutex_unlock(&order->lock);
  return may_have;
}

// Every future work follows a settled launch, so of a stream's settled exports only the last is needed.
void stream_order_forget_settled(struct stream_order *order) {
  u64 first_live = order->list->works.count ? order->list->works.items[0]->first_group : UINT64_MAX;
  VEC_EACH (stream, &order->streams) {
    size_t kept = 0;
    VEC_EACH (exported, &stream->exports) {
      if (!work_of(order->list, exported->first_group)) kept = 0;
      if (exported->horizon > first_live) stream->exports.items[kept++] = *exported;
    }
    stream->exports.count = kept;
  }
}

void stream_order_free(struct stream_order *order) {
  VEC_EACH (stream, &order->streams) VEC_FREE(&stream->exports);
  VEC_FREE(&order->streams);
  VEC_FREE(&order->lossy);
  pthread_mutex_destroy(&order->lock);
}
