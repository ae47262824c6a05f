// A machine, which the public API calls a device: the address space, the streams' work, the checkers and the findings.
// Its GPUs are in gpu.h, and the policy that makes every choice of the schedule in policy.h.
#pragma once

#include "emu/consan_emu.h"
#include "emu/engines.h"
#include "emu/policy.h"
#include "emu/watch.h"
#include "memmodel/garbage.h"
#include "memmodel/journal.h"
#include "memmodel/model.h"
#include "support/pool.h"

struct consan_kernel {
  struct consan_module *module;
  const struct kernel *kernel;
  struct consan_kernel_info info;
  struct isa_config hardware; // with the real register limits, whatever the machine's options say
  struct program *program;    // decoded at the first launch
};

struct consan_module {
  struct consan_device *machine;
  struct code_object *object;
  u64 base;
  struct map kernels; // by their index in the object
  struct arena arena;
};

struct copy {
  struct consan_region to, from;
  u64 row_bytes, rows;
  u32 value, value_bytes; // of a fill
  bool writes;            // of an access that moves nothing
};

enum job_kind { JOB_LAUNCH, JOB_COPY, JOB_ALLOCATE, JOB_FREE, JOB_PAUSE };

struct job {
  struct work work;
  enum job_kind kind;
  bool started;
  struct job *next; // in its stream
  struct dispatch *dispatch;
  union {
    struct copy copy;
    u64 address; // of the allocation that begins or ends
  };
};

struct stream {
  struct job *first, *last; // those that have not finished
  u64 queued, finished;
  u64 resumes;              // that no pause has used yet
  stream_clock follows;     // what the next job will come after
  stream_clock before_last; // what the last one does
};

// What equal launches have added up to.
struct launch_total {
  struct consan_dispatch dispatch;
  const struct program *program;
  u64 retried, complete; // launches that were run under other schedules; that no other schedule could change
};

// When a proof of a hang is next tried.
struct suspicion {
  u64 workgroups_done, since, since_round; // and the instruction count and the round when the last of them finished
  u64 patience, quiet_rounds;
  size_t resting; // the first slots are proved to get nowhere, and sit out the next round while more are admitted
  u32 settling_rounds;
  u64 stuck_until; // a proof holds while the next work's number is below this
};

struct consan_device {
  struct consan_options options;
  struct policy policy;       // the seed's
  struct policy named_policy; // of options.schedule, for this launch or EVERY_LAUNCH
  u64 named_launch;
  struct step_guide *guide;
  struct exploration *exploration; // of the launch that has just ended
  u64 retried_instructions;
  struct {
    u64 launches, instructions;
  } hostile; // what has been run under hostile schedules

  enum consan_outcome other_stop; // the worst end under another schedule
  char *wrong_schedule;
  // Of a machine that runs a launch again:
  struct consan_device *lender;
  _Atomic u64 borrowed_write; // the address of a buffer that it has written, and has no copy of

  struct error error;

  struct garbage garbage;
  struct memory memory;
  const struct memory_model *model;
  void *model_state;
  struct findings findings;
  struct watch watch, no_watch;
  struct engines engines;
  VEC(struct consan_module *) modules;
  VEC(struct program *) scanned; // that findings point into

  VEC(struct stream) streams;
  stream_clock host_clock; // what the host has waited for
  struct work_list works;
  size_t works_before_sweep;

  u64 next_work, next_group;
  u64 origin;

  VEC(struct dispatch *) running;
  VEC(struct slot *) slots, spare_slots, runnable;
  struct pool *pool;
  struct worker *workers;
  u64 last_round_instructions;
  u64 quiet_rounds; // in a row, in which every wave only waited
  struct suspicion suspicion;
  bool host_is_free, has_held_back;
  u64 budget_end; // in instructions; 0: none
  struct consan_progress progress;
  _Atomic enum consan_outcome stop; // CONSAN_CLEAN while nothing has stopped the machine
  atomic_bool has_memory_fault;

  VEC(struct launch_total *) totals;
  struct map total_by_shape;
  struct consan_report report;
  struct arena report_arena;
};

// Ends all work when this round does. Safe from any thread.
void machine_stop(struct consan_device *machine, enum consan_outcome outcome);
// Gives the checkers a new allocation, and takes one away from them.
void machine_adopt(struct consan_device *machine, struct allocation *allocation, u32 flags);
void machine_disown(struct consan_device *machine, struct allocation *allocation);

void module_destroy(struct consan_module *module);

// Puts a job at the end of a stream, with `groups` serial numbers. NULL for a stream number that is too large.
struct job *stream_append(struct consan_device *machine, u32 stream, enum job_kind kind, u64 groups);
// Carries out the copies and starts the launches that wait for nothing any more.
void streams_start_jobs(struct consan_device *machine);
void stream_finish_job(struct consan_device *machine, struct job *job);
bool stream_is_due(const struct consan_device *machine, const struct stream *stream); // its first job follows no other
bool streams_are_empty(const struct consan_device *machine);
void streams_drop_jobs(struct consan_device *machine);
void streams_free(struct consan_device *machine);

void copy_run(struct consan_device *machine, const struct job *job);
struct pool *machine_pool(struct consan_device *machine);
enum consan_state advance_one_round(struct consan_device *machine);
void rounds_free(struct consan_device *machine);

static inline u32 decode_options(const struct consan_device *machine) {
  return (machine->options.unlimited_registers ? UNLIMITED_REGISTERS : 0) |
         (machine->options.fast_sums ? FAST_SUMS : 0);
}
