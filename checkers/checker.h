// A checker takes events in and puts findings out. It never changes what a kernel computes, and one that is off is
// never called. A new one is a file with a `struct checker`, and a line in emu/watch.c.
//
// Hooks that take a workgroup's state run on the thread that runs the workgroup, while others run elsewhere; so does
// a note's on_piece, for its own shard. Hooks that take `self` run alone.
#pragma once

#include "checkers/findings.h"
#include "checkers/suspects.h"
#include "isa/access.h"
#include "isa/gang.h"
#include "memmodel/log.h"

// How many accesses to LDS and global memory an engine was shown, and how many of them it checked.
struct coverage {
  u64 accesses, checked;
};

static inline void coverage_move(struct coverage *total, struct coverage *part) {
  *total = (struct coverage){total->accesses + part->accesses, total->checked + part->checked};
  *part = (struct coverage){0};
}

struct check_context {
  struct findings *findings;
  const struct work_list *works;
  u32 slot; // the index in allocation->shadow that is this checker's
  u64 seed;
  bool same_value_races;
  bool loads_may_be_stale;              // see access_event
  struct suspects *suspects;            // set only while a launch is run again to ask what its races reach
  void *owner;                          // of a checker that is part of something else
  u32 path_checks;                      // enum path_check bits
  const struct engine_settings *engine; // for the race check only, like the next
  struct coverage *coverage;            // added to in on_committed, which runs alone
};

// A place where one workgroup of a dispatch after another is resident.
struct group_info {
  const struct work *work;
  u64 serial;
  u32 waves;
  u32 index_in_cluster;
  const u8 *lds;
  u64 round, sequence;
};

static inline struct moment group_now(struct group_info *group) {
  return (struct moment){group->round, group->serial, group->sequence++, 0};
}

struct event {
  struct group_info *group;
  u32 wave;
  const struct insn *insn;
  const struct progress *progress; // an access is not yet counted in it; a cache operation is
};

static inline struct site event_site(const struct event *event, const char *role, i32 lane) {
  return (struct site){role, event->insn, event->group->serial, (i32)event->wave, lane, 0};
}

// An access within bounds, just before it happens. Global memory changes only at the commit, so a checker that wants
// to see that pins a note, which lives in `arena` until then.
struct access_event {
  struct event event;
  const struct access *access;
  struct allocation *allocation; // global memory only, like the rest
  struct arena *arena;
  struct note *notes;
  const struct log *forwarding; // if a load gets some bytes from its workgroup's stores of this round, which are there
  u64 stale_lanes; // reads-from: these lanes get the value that their bytes had before the newest write to them
  bool is_muted;   // the race detector takes note of it, but reports nothing about it
};

static inline void pin_note(struct note **notes, struct note *note) {
  note->next = *notes;
  *notes = note;
}

// The waves of a gang, in their order, at one instruction.
struct gang_event {
  struct group_info *group;
  const struct gang *gang;
  const struct insn *insn;
};

static inline struct event event_in_gang(const struct gang_event *event, const struct wave *wave) {
  return (struct event){event->group, wave->identity.wave_in_group, event->insn, &wave->progress};
}

// As access_event. A note is shown pieces whose lanes are counted through the gang's waves.
struct gang_access_event {
  struct gang_event event;
  const struct gang_access *access;
  struct allocation *allocation;
  struct arena *arena;
  struct note *notes;
};

// Lanes that were out of bounds.
struct stray_event {
  struct event event;
  const struct access *access;
  u64 lanes;
  const struct allocation *near;  // for global memory: the one that the first of them missed, or NULL
  const struct allocation *meant; // or else the one that it would be in, but for the high half of its address
  u64 meant_offset;
  u32 limit;              // for LDS and scratch: the declared size
  bool is_misaligned;     // or else out of bounds: a scalar access whose address has lost its low bits
  bool is_outside_views;  // but within its buffer; see consan_launch
  bool is_outside_blocks; // within a slab of a kernel's malloc
  bool is_lost_atomic;    // within bounds, but the link to the host cannot carry it out
  bool still_happens;     // past the declared LDS, but within the granule that the hardware allocates
};

// Named barriers keep their numbers, 1 to 16.
enum { BARRIER_OF_GROUP = 0, BARRIER_OF_CLUSTER = 17, BARRIER_COUNT };

enum barrier_stage {
  BARRIER_SIGNALLED,
  BARRIER_COMPLETED, // by this wave's signal or end
  BARRIER_PASSED,    // this wave's wait is over
};

struct barrier_event {
  struct event event;
  enum barrier_stage stage;
  u32 barrier;
  void *leader; // for the cluster's barrier: this checker's state for its first workgroup. Otherwise it may be NULL
};

// An instruction that names a named barrier or the null one, just before it takes effect.
struct named_barrier_event {
  struct event event;
  const struct barrier_request *request;
  bool exists;
  u32 members;
};

// One instruction that has a `run`. To watch these is slow, and puts the device on one thread.
struct step_event {
  struct event event;
  const struct wave *wave;
};

struct checker {
  const char *name;
  void *(*create)(const struct check_context *context); // NULL: `self` is the context
  void (*destroy)(void *self);
  void (*on_allocate)(void *self, struct allocation *allocation);
  void (*on_free)(void *self, struct allocation *allocation);
  // A copy or a fill reads or writes these bytes, in this round; piece->after is NULL for a read.
  void (*on_copy)(void *self, const struct work *work, u64 round, const struct piece *piece);
  void (*before_commit)(void *self); // notes are about to be shown pieces of the accesses so far
  void (*on_round)(void *self);      // it is over, and every workgroup has had its on_committed

  void *(*create_group)(void *self, struct group_info *group); // NULL: the state is `self`
  void (*destroy_group)(void *state);
  void (*begin_group)(void *state);
  void (*on_committed)(void *state); // no note of this workgroup is in use any more
  void (*on_block)(void *state, const struct gang *gang, struct block *block);
  // Before each instruction of a wave whose `is_stepped` the checker has set; again, if the instruction parks.
  void (*on_step)(void *state, const struct event *event);
  void (*on_inactive_source)(void *state, const struct event *event, u64 lanes);            // see wave->reads_inactive
  void (*on_indexed)(void *state, const struct event *event, const struct operand *chosen); // by M0
  void (*on_access)(void *state, struct access_event *event);
  void (*on_stray)(void *state, const struct stray_event *event);
  void (*on_cache)(void *state, const struct event *event);
  void (*on_barrier)(void *state, const struct barrier_event *event);
  void (*on_named_barrier)(void *state, const struct named_barrier_event *event);
  void (*before_step)(void *state, const struct step_event *event); // again, if the instruction parks
  void (*after_step)(void *state, const struct step_event *event);
  void (*on_wave_end)(void *state, const struct event *event);

  // Each of these stands for the hook above for every wave of a gang, and must leave the same findings. They are used
  // only if no checker lacks one that it needs.
  bool (*takes_gang_access)(void *state, const struct gang_access_event *event); // or else on_access is called
  void (*on_gang_access)(void *state, struct gang_access_event *event);
  // A signal of the workgroup's barrier, which then has none yet, by all the waves that are left; a wait that is over
  // at once; or both.
  void (*on_gang_barrier)(void *state, const struct gang_event *event, enum barrier_action action);
  void (*on_gang_end)(void *state, const struct gang_event *event); // of all the waves that are left
};

const char *space_name(enum space space);                   // "lds", as reports spell it
const char *access_role(enum access_kind kind);             // "read", "write" or "atomic"
const char *barrier_name(u32 barrier, struct arena *arena); // "the workgroup barrier", "named barrier 3"
