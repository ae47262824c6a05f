// Stream order: whether streams, marks and the host put one launch, copy or fill before another.
//
// Chains also run through both kinds of edge. A release carries the works that its own work follows, as one leaf for
// each stream. What a launch's waves have acquired outlives it, and every work that follows it starts with that.
#pragma once

#include "checkers/race/deferred.h"
#include "checkers/work.h"

enum relation { SAME_WORK, CONCURRENT, BEFORE, SETTLED }; // SETTLED is before all future work too

// One thread's last answer.
struct relation_cache {
  u64 own_work, first_group, groups;
  enum relation relation;
  const struct work *other;
};

// All that a stream's launches have acquired, up to one of them.
struct exported_clock {
  u64 first_group, position;
  u64 horizon; // it knows nothing of workgroups from this one on
  const struct clock *clock;
};
struct stream_exports {
  VEC(struct exported_clock) exports;
};

// An isolated launch that has made releases which were not kept.
struct lossy_work {
  u64 first_group;
  bool was_read;
};

struct stream_order {
  const struct work_list *list;
  VEC(struct stream_exports) streams;
  pthread_mutex_t lock; // for the next
  VEC(struct lossy_work) lossy;
};

// Nothing can order two of its workgroups, or tell them apart: it acquires nothing, and nobody else was there to.
static inline bool is_isolated(const struct work *work) {
  const struct synchronisation *uses = work->program ? &work->program->uses : NULL;
  return !uses ||
         (!uses->acquires_global && work->cluster_groups == 1 && !(work->has_company && uses->releases_global));
}

// Of a workgroup outside `work`. For CONCURRENT, cache->other is its work.
enum relation relation_to(struct relation_cache *cache, const struct work_list *list, const struct work *work,
                          u64 group);

// Serial numbers never reach these keys.
static inline u64 stream_leaf_of(const struct work *work) { return (1ULL << 47) + work->stream; }
const struct clock *works_before(struct heap_cursor *cursor, const struct work_list *list, const struct work *work);

void stream_order_export(struct stream_order *order, struct heap_cursor *cursor, const struct work *work,
                         const struct clock *acquired);
const struct clock *stream_order_inherited(const struct stream_order *order, struct heap_cursor *cursor,
                                           const struct work *work);

// A work that is queued only after an isolated launch has begun may still read its flags. A race that a release which
// was not kept could have prevented is then no finding, but a gap in the coverage.
void stream_order_note_loss(struct stream_order *order, const struct work *work);
void stream_order_note_read(struct stream_order *order, const struct work *writer);
bool stream_order_may_have_lost(struct stream_order *order, const struct work *earlier);

void stream_order_forget_settled(struct stream_order *order);
void stream_order_free(struct stream_order *order);
