// The state of the HIP library in one process, and the running of its device.
//
// Queued work runs when the host waits for it, on the waiting thread, so a program with one thread gets one schedule.
// All of this is guarded by one lock, which a call holds except between the rounds of a wait.
#pragma once

#include "isa/target.h"
#include "tools/hip/hip.h"
#include "tools/options/options.h"
#include "tools/report/model.h"
#include "tools/run/services.h"
#include "tools/run/session.h"

// Something to do once the device has passed a mark.
struct errand {
  struct consan_mark *mark;
  void (*run)(const struct consan_mark *mark, void *data);
  void *data;
};

struct gpu {
  struct hip_stream *null_stream;
  struct memory_pool *default_pool, *current_pool;
  u64 visitors; // a bit for each GPU that has enabled access to this one's memory
  u64 used_bytes, graph_bytes, most_graph_bytes;
  u32 flags;
};

// A forked child starts again from zeros.
struct runtime {
  struct consan_device *device; // NULL until the first call that needs it
  struct options options;
  const struct target *target; // NULL until runtime_target has chosen
  struct gpu gpus[CONSAN_MOST_GPUS];
  struct services services;

  struct process_state *state;
  VEC(struct errand) errands;
  u64 rounds;
  u64 queued;            // launches, copies, fills, callbacks and event records
  u32 backlog;           // those since the device was last idle, or last relieved
  bool has_work;         // it may not be idle
  u32 callbacks_pending; // queued or running
  u32 callbacks_running;

  struct map blocks; // what the program has allocated, by address
  u64 block_count;
  bool has_reserved; // virtual memory
  u32 host_blocks;   // those that the host can read with no call

  VEC(struct hip_stream *) streams; // by the device's number
  struct map stream_handles, events;
  struct map graphs, nodes, executables, captures, user_objects, pools; // by handle
  struct map physical_memory;                                           // by handle
  u64 handle_count;
  struct map loaded_modules; // by the number of their fat binary, and GPU
  struct map module_handles;
  struct map functions; // by handle; and by host stub and GPU
  VEC(struct module *) unloaded_modules;
  u64 binaries_seen;

  u64 stack_limit, heap_limit;
  u64 captured;
  struct map launch_counts; // by kernel and shape
  bool is_in_test;          // so a stop fails the test, and not the process
  u64 stops;
  VEC(u64) dropped_tensors;
};
extern struct runtime runtime;

extern _Thread_local struct caller {
  const char *call;
  bool has_own_default_stream, holds_lock;
  hip_status last_error;
  u64 origin;         // that a script has given for this thread's calls, or 0
  bool is_chevron;    // the launch to come is from <<<...>>>, which drops its result
  u64 unread_refusal; // see refusals.c
  u32 gpu;            // the current one
} caller;

static inline u32 gpu_count(void) { return MAX(runtime.options.device.gpus, 1); }
static inline bool is_gpu(int number) { return (u32)number < gpu_count(); }
static inline hip_status check_gpu(int number) { return is_gpu(number) ? hipSuccess : hipErrorInvalidDevice; }

void runtime_lock(void);
void runtime_unlock(void);
void runtime_pause(u64 microseconds); // without the lock
void start_thread(void *(*function)(void *), void *data);

// Runs the device until it has passed `mark`, or with NULL until it is idle. It orders nothing: see host_wait.
// If the device stops, or can never get there, the process ends with its report.
void run_until(const struct consan_mark *mark);
// Runs at most so many rounds, and fewer if only the host can move things on. True if `mark` was passed.
bool run_toward(const struct consan_mark *mark, u64 rounds);
// After each launch, copy or fill, so that a program that never waits does not queue without end.
void note_queued(void);
// Before the current call queues, allocates or frees.
void note_place(void);
void add_errand(u32 stream, void (*run)(const struct consan_mark *mark, void *data), void *data);

// watcher.c: a thread that runs work for a host that waits without calling us, and reports when a signal is fatal.
void watcher_start(void);
void watcher_note_activity(void);

// process.c: this process's part in the run.
void process_join(void);
void process_begin_trace(struct consan_options *settings);
void process_write_report(void);
void process_checkpoint(void);        // writes the report often enough that a kill loses no finding
char *process_path(const char *path); // one of the command's paths, from any working folder; the caller frees it
u32 process_number(void);
bool process_claim(const char *name); // true once in the whole run
// An error in the current call. `finding` needs no site.
void process_add_finding(struct consan_finding finding);
struct report *finding_in_call(struct consan_finding finding, u64 origin); // as a report
void process_add_report(struct report *part);                              // takes it
void process_hold_target(const char *name, bool is_run);                   // the program has code for it
// Moves the findings since the last time out of the device, with their places. The caller gives them to process_keep.
struct report *process_take_findings(void);
void process_keep(struct report *report);
void process_recover(void); // from a stop, within a test

_Noreturn void process_end_stopped(void);
_Noreturn void process_end_unsupported(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void process_end_refused(const char *message); // bad usage or input

// refusals.c
void note_refusal(const char *kernel, hip_status status);
void refusals_report(struct report *report);
