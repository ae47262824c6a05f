// One launch: its shape, the state that its waves start in, and how many of its workgroups are resident.
#pragma once

#include "emu/machine.h"

enum { MAX_BLOCK = 1024, MAX_CLUSTER = 16 };

struct dispatch {
  struct wave first_state; // what is the same in every wave
  struct consan_device *machine;
  struct job *job;
  struct consan_kernel *kernel;
  struct consan_launch launch; // with no 0 left that means 1
  const struct watch *watch;
  struct launch_total *total;
  struct allocation *packet; // the dispatch packet, the queue and the arguments
  u32 *item_ids;             // v0 of a whole workgroup
  u32 lds_allocated, named_barriers;
  u32 first_system_sgpr;

  // In clusters. Outside a cluster launch, each workgroup is one.
  u64 clusters, admitted, retired;
  u64 order_stride, order_offset; // the seed's launch order
  u64 window, usual_window;       // how many may be resident now, and without need
  u64 instructions, polls;        // so far
  u64 occupancy;                  // how many the device holds, or the option's cap
  u64 room;                       // how many the seed lets it hold
  u32 waiting;                    // the resident ones in which every wave only waited, in the last round
  u32 stalled_rounds;             // since one retired, in which some waited

  struct policy policy, usual_policy; // they differ while it is shaken
  u64 shaken_until;                   // a round
  struct stepper *stepper;            // under SCHEDULE_STEPS

  // See rewind.h.

  u64 first_round;
  bool has_journal, had_company;
  bool is_explored;
  bool wants_journal; // it may well be run under other schedules

  pthread_mutex_t lock;
  VEC(struct cluster *) storage, free_storage;
  struct cluster **spare; // for each worker: what it used last, and so is in its cache
};

// The launch has been checked, and has no 0 left that means 1.
bool dispatch_queue(struct consan_device *machine, u32 stream, const struct consan_launch *launch);
void dispatch_start(struct dispatch *dispatch);
void dispatch_destroy(struct dispatch *dispatch);
// The serial number of the first workgroup of the next cluster to run.
u64 dispatch_admit(struct dispatch *dispatch);

static inline bool dispatch_can_admit(const struct dispatch *dispatch) {
  return dispatch->admitted < dispatch->clusters && dispatch->admitted - dispatch->retired < dispatch->room;
}

// Writes the packet and the arguments, and works out `first_state`.
bool abi_prepare(struct dispatch *dispatch, const void *arguments);
const void *abi_arguments(const struct dispatch *dispatch);

struct group;
// Sets the registers of a workgroup's waves as the hardware does at launch, and their number.
void abi_start_waves(const struct dispatch *dispatch, struct group *group);
