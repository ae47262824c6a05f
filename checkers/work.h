// Launches, copies and fills, and the order that streams and the host put them in.
#pragma once

#include "isa/program.h"

// For each stream, how many of its works come before some point.
typedef VEC(u64) stream_clock;

void stream_clock_join(stream_clock *clock, const stream_clock *other);
static inline u64 stream_clock_at(const stream_clock *clock, u32 stream) {
  return stream < clock->count ? clock->items[stream] : 0;
}

struct work {
  u64 number;              // in the order of queueing
  const char *name;        // the kernel's, or "copy" or "fill"
  struct program *program; // NULL for a copy or a fill
  u32 grid[3], cluster[3]; // in workgroups
  u32 cluster_groups, group_waves, block_width;
  u32 lds_bytes, scratch_bytes; // as declared: per workgroup, and per lane
  // Each workgroup has a serial number that is unique over the device's life; those of a cluster are consecutive.
  u64 first_group, groups;
  u32 stream, gpu;
  bool has_peers; // the machine has other GPUs

  u64 origin;    // see consan_set_origin
  u8 *arguments; // the explicit ones; NULL in a replay

  u64 position;                       // in its stream, from 1
  stream_clock after;                 // what it follows
  bool has_company;                   // there were works of other streams when it started
  bool copies_to_host, moves_nothing; // for the second, see consan_queue_access
  VEC(struct view {
    u64 start;
    u64 end;
  }) views;
  bool finished;
  bool is_remembered; // while finished works are swept: some checker still has an access of it
};

// The works that later ones could still race with, in the order of their serial numbers.
struct work_list {
  VEC(struct work *) works;
  bool many_streams; // they are not all in one
};

// NULL for a work that is ordered before all that is yet to run, or of which no access is remembered.
const struct work *work_of(const struct work_list *list, u64 group);

void work_remember(const struct work_list *list, u64 group);

static inline bool work_has(const struct work *work, u64 group) { return group - work->first_group < work->groups; }
// A copy is coherent with every GPU.
static inline bool are_on_different_gpus(const struct work *a, const struct work *b) {
  return a->gpu != b->gpu && a->program && b->program;
}
static inline bool work_precedes(const struct work *first, const struct work *second) {
  return stream_clock_at(&second->after, first->stream) >= first->position;
}

void work_group_id(const struct work *work, u64 group, u32 id[3]);
// The number of the explicit argument that points into these bytes, or -1 unless there is exactly one.
i32 work_argument_into(const struct work *work, u64 address, u64 bytes);
