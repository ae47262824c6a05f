// Accesses to global memory. Such an access is judged at the commit, from a note of what its wave knew. A read that
// synchronises looks at once, when shadow and memory both stand as the round found them.
#pragma once

#include "checkers/race/read_log.h"
#include "checkers/race/sync.h"

struct buffer_shadow {
  struct shadow shadow;
  struct allocation *allocation;
  struct read_log *log;
  stream_clock writers;              // every work that has written it is among these
  u64 newest_writer, busiest_reader; // their first workgroups; the second has read more rows than its log takes
  // A bit for each GPU that has made an access which is coherent for its device; and one that is so no further.
  _Atomic u64 marking_gpus, narrow_gpus;
};

// What a workgroup leaves for before_commit: a read for the buffer's log; or, with none, news of a launch that writes
// the buffer or finds another's log there.
struct buffer_notice {
  struct buffer_shadow *buffer;
  const struct work *work;
  const struct logged_read *read;
  u64 group;
  bool writes;
};

// The notices among which are one workgroup's reads.
struct reader {
  u64 group;
  const struct buffer_notice *first, *end;
};

struct rows_notice {
  struct buffer_shadow *buffer;
  const struct read_rows *read;
};

struct global_checker {
  struct shadow_writer writers[SHARDS];
  const struct check_context *context;
  struct stream_order order;
  struct map buffers;     // by address
  struct map overwritten; // where loads can be stale: by address, what the write before a byte's newest has released
  pthread_mutex_t lock;   // for the next
  VEC(struct global_group *) with_notices;
  VEC(struct reader) readers;
  u64 logged_rows, moved_rows; // reads; the second had to go into the shadow after all
  struct {
    u64 first_group;
    const struct release *release;
    const struct clock *inherited;
  } copy; // the last
};

struct global_group {
  struct global_checker *checker;
  struct sync_group *sync;
  struct space_rules rules;
  VEC(struct buffer_notice) notices;
  VEC(struct rows_notice) rows;
  VEC(struct buffer_shadow *) written; // by this workgroup, and not yet by its launch as of the last commit
  bool has_lost_release;
};

void global_create(struct global_checker *checker, const struct check_context *context, struct heap *heap);
void global_destroy(struct global_checker *checker);
void global_on_allocate(struct global_checker *checker, struct allocation *allocation);
void global_on_free(struct global_checker *checker, struct allocation *allocation);
void global_on_copy(struct global_checker *checker, const struct work *work, u64 round, const struct piece *piece);
void global_before_commit(struct global_checker *checker);

void global_create_group(struct global_group *group, struct global_checker *checker, struct sync_group *sync,
                         const struct work *work, struct heap_cursor *cursor);
void global_destroy_group(struct global_group *group);
void global_on_access(struct global_group *group, struct access_event *event);
bool global_takes_gang(const struct global_group *group, const struct gang_access_event *event);
void global_on_gang_access(struct global_group *group, struct gang_access_event *event);
