// What is on the machine while it runs: clusters of workgroups of waves. Outside a cluster launch, each workgroup is
// a cluster of its own.
#pragma once

#include "emu/dealing.h"
#include "emu/dispatch.h"
#include "memmodel/scratch.h"

enum wave_status {
  WAVE_READY,
  WAVE_AT_BARRIER,
  WAVE_PARKED,  // its next instruction is carried out after the commit
  WAVE_ASLEEP,  // it has read the same value twice; see sleep.h
  WAVE_STOPPED, // at a fault
  WAVE_ENDED,
};

enum { REMEMBERED_POLLS = 4 };

struct sleep {
  u64 polls[REMEMBERED_POLLS]; // hashes of the instruction, addresses and values of recent reads that could be polls
  const struct insn *insn;     // the last that read nothing new, and where
  enum space space;
  const struct allocation *allocation;
  u64 address;
  u32 bytes;    // 0 if there are too many to watch
  u32 repeats;  // since it last read something new
  u64 contents; // a hash of those bytes
  u64 until;    // the round in which it wakes anyway
};

struct live_wave {
  struct wave wave;
  struct group *group;
  struct access_event local_event; // for its accesses to LDS and scratch, which differ in little
  struct block *block;
  const struct insn **step; // the next in `block`, or NULL before it is entered
  u8 number, status;
  u8 awaited_barrier, joined_barrier;
  u32 completed_barriers;          // a bit for each that has completed since the wave last passed it
  const struct insn *barrier_insn; // its last
  struct sleep sleep;
  struct scratch scratch;
  VEC(struct late_load *) late_loads;
};

struct barrier {
  u32 members, signals;
};

struct group {
  struct group_info info;
  struct cluster *cluster;
  const struct watch *watch;
  struct live_wave *waves;
  u32 ready, live;  // a bit for each wave, like the next two
  u32 yielded;      // those that have ended their turn to let others move
  u32 overdue;      // in lockstep: those that the last quantum has left out
  i32 fuel;         // the turn ends at the next block once this is used up
  bool shows_gangs; // to the checkers, as one event
  u8 *lds;
  u32 lds_bytes;
  struct bound_hooks bound;
  struct barrier barriers[BARRIER_OF_CLUSTER];
  void *states[MAX_CHECKERS];
};

enum { ALLOCATION_CACHE = 16, JUMP_CACHE = 16, LOAD_STREAMS = 61 };

// What one thread keeps for a round.
struct worker {
  _Alignas(64) struct allocation *allocations[ALLOCATION_CACHE];
  VEC(struct cluster *) used;
  struct hand hand;
  struct stream_of_loads {
    u64 address, stride;
  } loads[LOAD_STREAMS]; // by instruction; only for prefetching
};

// The registers and LDS of one resident cluster after another.
struct cluster {
  struct dispatch *dispatch;
  struct slot *slot;
  struct worker *worker;
  const struct memory_model *model;
  struct requester requester;
  struct barrier barrier;
  u32 live_groups;
  u32 parked, asleep; // waves
  bool has_stopped;   // at a fault
  u64 used_in_round;
  u64 random;
  u64 turns; // under priorities
  bool is_in_lockstep;

  struct jump {
    u64 place;
    struct block *block;
  } jumps[JUMP_CACHE];
  u32 group_count;
  struct group groups[];
};

// A cluster's place in the window. Its log outlives it until the commit.
struct slot {
  struct dispatch *dispatch;
  struct cluster *cluster; // NULL before it first runs, and once it is done
  u64 serial;              // of its first workgroup
  u64 place;               // how many of its launch started before it
  u64 priority, turns;     // see priority.h; 0: it runs in every round
  u64 instructions, polls; // in this round; the second counts reads of global memory that could be polls
  // log2 of how much longer its quanta are. One that waits for no other had better finish in its first, and pass its
  // registers on.
  u8 stretch;
  bool done;
  bool waiting; // every wave is asleep, at a barrier, or yields without end
  bool can_run; // some wave is ready
  struct log log;
};

#define EACH_GROUP(group, cluster)                                                                                     \
  for (struct group *group = (cluster)->groups; group < (cluster)->groups + (cluster)->group_count; group++)
#define EACH_LIVE_WAVE(live, group)                                                                                    \
  for (struct live_wave *live = (group)->waves; live < (group)->waves + (group)->info.waves; live++)                   \
    if (live->status != WAVE_ENDED)

static inline struct live_wave *live_wave_of(struct wave *wave) { return CONTAINER_OF(wave, struct live_wave, wave); }

static inline void set_status(struct live_wave *live, enum wave_status status) {
  // A wave that falls asleep still finishes its block, where it may end, park or meet a barrier.
  live->group->cluster->asleep += (u32)(status == WAVE_ASLEEP) - (live->status == WAVE_ASLEEP);
  live->status = status;
  live->group->ready = (live->group->ready & ~(1U << live->number)) | (u32)(status == WAVE_READY) << live->number;
}

static inline bool has_yielded(const struct live_wave *live) { return live->group->yielded >> live->number & 1; }

static inline struct event event_of(struct live_wave *live, const struct insn *insn) {
  return (struct event){&live->group->info, live->number, insn, &live->wave.progress};
}

static inline struct gang_event gang_event_of(struct group *group, const struct gang *gang, const struct insn *insn) {
  return (struct gang_event){&group->info, gang, insn};
}

// The live allocation that holds all of a range, or NULL.
ALWAYS_INLINE struct allocation *find_allocation(const struct cluster *cluster, u64 address, u64 bytes) {
  struct allocation **cached = &cluster->worker->allocations[allocation_slot(address) % ALLOCATION_CACHE];
  if (UNLIKELY(!*cached || !allocation_holds(*cached, address, bytes)))
    *cached = memory_find(&cluster->dispatch->machine->memory, address, bytes);
  return *cached;
}

// resident.c
size_t cluster_bytes(const struct dispatch *dispatch);
void cluster_begin(struct slot *slot, u32 worker); // gives the slot a cluster, with its waves at the entry
void cluster_end(struct slot *slot, u32 worker);
void cluster_destroy(struct cluster *cluster);

// turns.c
void cluster_run(struct cluster *cluster, i32 quantum);
void cluster_serve_parked(struct cluster *cluster);

// interpret.c
// Runs those of the waves that are ready, or become so, until they block or the workgroup's fuel is used up, or its log
// has `most_log` bytes. Returns the ones that have not had their turn then. Adds those that have run to `*started`.
u32 run_waves(struct group *group, u32 waves, size_t most_log, u32 *started);
enum step run_watched(struct live_wave *live, const struct insn *insn); // for the checkers that see every instruction
void take_step(struct live_wave *live); // one instruction at most, for turns that may end anywhere
void serve_parked_wave(struct live_wave *live);

// gang_port.c
u8 *port_gang_access(const struct gang_access *access);

// port.c
enum step port_access(struct wave *wave, struct access *access);
void port_indexed(struct wave *wave, const struct insn *insn, const struct operand *chosen);
void port_reads_inactive(const struct wave *wave, const struct insn *insn, u64 lanes);

// barrier.c
void barriers_reset(struct cluster *cluster);
void barrier_request(struct live_wave *live, const struct insn *insn);
// The same for a gang of ready waves, if it leaves them all ready. Returns false, having done nothing, if it cannot
// tell.
bool barrier_request_of_gang(struct group *group, const struct gang *gang, const struct insn *insn);
// Likewise, for the end of all the waves that are left.
bool barriers_lose_gang(struct group *group);
void barriers_lose_wave(struct live_wave *live, const struct insn *insn);

// late_loads.c: runs an instruction, but keeps what a load gives from its registers until the wait that covers it.
enum step run_with_late_loads(struct live_wave *live, const struct insn *insn);
void land_late_loads_in(struct wave *copy, const struct live_wave *live);
void forget_late_loads(struct live_wave *live);

// stop.c: reports why a wave cannot go on, and stops the machine.
void stop_at(struct live_wave *live, const struct insn *insn, enum step step);
