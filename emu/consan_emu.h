// consan-emu's public API: load code objects onto an emulated device, queue work, run it and read the findings.
//
// A device is used by one thread at a time. Work that is queued runs only inside consan_advance and consan_run.
// A function that can fail returns false, NULL or 0, and consan_last_error gives the cause.
// Zero is the default of every field in the structs that callers fill.
#ifndef CONSAN_EMU_H
#define CONSAN_EMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *consan_version(void);

// Devices

enum consan_check {
  CONSAN_CHECK_RACE = 1 << 0,
  CONSAN_CHECK_BOUNDS = 1 << 1,
  CONSAN_CHECK_BARRIER = 1 << 2,
  CONSAN_CHECK_WAIT = 1 << 3,
  CONSAN_CHECK_HAZARD = 1 << 4,
  CONSAN_CHECK_REGISTERS = 1 << 5,
  CONSAN_CHECK_UNINITIALIZED = 1 << 6,
  CONSAN_CHECKS_DEFAULT = CONSAN_CHECK_UNINITIALIZED - 1,
};

enum consan_memory_model { CONSAN_MODEL_COHERENT, CONSAN_MODEL_SC, CONSAN_MODEL_WEAK };

// What the race check runs. Several engines may watch one execution; a set of them has bit 1 << engine for each.
enum consan_engine {
  CONSAN_INLINE_SHADOW, // exact, as the kernel runs
  CONSAN_RECORD_REPLAY, // exact, from a trace; the device then runs on one thread
  CONSAN_SAMPLED,       // all synchronisation, but only chosen accesses
  CONSAN_SUPERCOLLIDER, // watches whether a value changes soon after it is used
  CONSAN_ENGINE_COUNT,
};

// The sampled engine takes the workgroups, and the 4-byte cells, whose number modulo the stride is the offset.
struct consan_sampling {
  uint32_t workgroup_stride, cell_stride; // 0: 256
  uint32_t workgroup_offset, cell_offset; // plus 1; 0: drawn from the seed
  uint32_t banks;                         // how many accesses of one instruction a workgroup keeps; 0: 8
};

struct consan_frame {
  const char *function, *file, *directory; // "" where unknown; a relative `file` is found from `directory`
  uint32_t line, column;
};

// A register that an instruction has changed.
struct consan_change {
  char name[12];          // "s4", "vcc_lo", "v17"
  const uint32_t *values; // of each lane
  uint32_t lane_count;    // 1 for a scalar register
  uint64_t lanes;         // a bit for each that has changed
};

// An instruction that a traced wave has run. Its pointers last until the callback returns.
struct consan_step {
  const char *kernel, *instruction;
  uint64_t dispatch, pc, exec;
  bool is_first; // of the wave
  struct consan_frame source;
  const struct consan_change *changes; // scalar registers first
  uint32_t change_count;
};

// One wave of every launch to follow. It does not change a result, but the device then runs on the caller's thread.
struct consan_trace {
  void (*on_step)(void *context, const struct consan_step *step); // NULL: none; it must not call the device
  void *context;
  uint32_t workgroup[3], wave;
};

struct consan_options {
  uint32_t checks; // consan_check bits; 0 is none, and most callers want CONSAN_CHECKS_DEFAULT
  enum consan_memory_model memory_model;
  bool unlimited_registers; // registers past the kernel's allocation work, as in other emulators
  bool same_value_races;    // unordered writes of one value are races too
  bool strict;              // warnings count as errors
  uint64_t seed;
  uint32_t threads;          // 0: every core. Never changes a result
  uint32_t resident;         // a cap on each dispatch's resident workgroups; 0: the target's occupancy
  uint64_t max_instructions; // the budget in wave instructions, over the device's life; 0: none
  uint32_t engines;          // 0: the inline shadow alone
  bool consan_limits;        // narrows each engine to what ConSan can see on a GPU
  struct consan_sampling sampling;
  uint32_t delay; // for how many of its workgroup's accesses SuperCollider watches a value; 0: 256
  // Is handed the record-replay engine's trace, piece by piece. consan_end_trace hands over the last.
  void (*write_trace)(void *context, const void *bytes, size_t size);
  void *trace_context;
  struct consan_trace trace;
};

struct consan_device;
struct consan_device *consan_device_create(const struct consan_options *options);
void consan_device_destroy(struct consan_device *device);
const char *consan_last_error(const struct consan_device *device);

// Memory. Addresses are the device's; equal sequences of calls give equal addresses.

enum consan_memory_flag {
  CONSAN_MEMORY_UNINITIALIZED = 1 << 0, // holds seeded garbage and counts as never written; otherwise zeros
  CONSAN_MEMORY_UNCHECKED = 1 << 1,     // a runtime's own buffer, in which no race is reported
};

// `name` is what findings call the buffer; it is copied.
uint64_t consan_allocate(struct consan_device *device, uint64_t bytes, const char *name, uint32_t flags);
// Makes the caller's memory visible to kernels at its own address, as pinned and managed memory is.
bool consan_map_host(struct consan_device *device, void *memory, uint64_t bytes, const char *name, uint32_t flags);
// Ends either kind. Later accesses are reported as use-after-free.
bool consan_free(struct consan_device *device, uint64_t address);

struct consan_allocation {
  uint64_t address, bytes;
  const char *name;
  bool host_visible;
};
// The live allocation that holds `address`.
bool consan_find_allocation(struct consan_device *device, uint64_t address, struct consan_allocation *found);
// The bytes behind a range of one allocation, to fill or read at once, outside any stream and unseen by checkers.
void *consan_bytes(struct consan_device *device, uint64_t address, uint64_t bytes);

// Code

struct consan_module;
struct consan_kernel;

// `bytes` is one linked code object; it is copied. A module lives as long as its device.
struct consan_module *consan_module_load(struct consan_device *device, const void *bytes, size_t size);
struct consan_kernel *consan_module_kernel(struct consan_module *module, const char *symbol);
bool consan_module_global(struct consan_module *module, const char *symbol, uint64_t *address, uint64_t *bytes);

struct consan_argument {
  const char *name, *kind; // kind is the metadata's .value_kind
  uint32_t offset, size;
};

struct consan_kernel_info {
  const char *symbol, *name, *target;
  const struct consan_argument *arguments; // the explicit ones
  uint32_t argument_count, argument_bytes;
  uint32_t wave_size, max_block, lds_bytes, scratch_bytes, vgprs;
};
const struct consan_kernel_info *consan_kernel_describe(const struct consan_kernel *kernel);

// How many such workgroups one compute unit holds at once.
uint32_t consan_kernel_occupancy(const struct consan_kernel *kernel, uint32_t block, uint32_t dynamic_lds);

// Work. A stream is any small number. Its work runs in order; work in different streams is unordered, and is
// checked for races, unless a mark orders it.

struct consan_launch {
  struct consan_kernel *kernel;
  uint32_t grid[3], block[3]; // workgroups, and work-items in each; a 0 is read as 1
  uint32_t cluster[3];        // workgroups in a cluster
  uint32_t last_block[3];     // work-items in the last workgroup of a dimension, where it has fewer
  uint32_t dimensions;        // what get_work_dim() gives; 0: as many as are used
  uint64_t global_offset[3];
  uint32_t dynamic_lds;
  uint32_t stack_bytes;  // per work-item, for a kernel with a dynamic stack
  const void *arguments; // the explicit arguments at their offsets; copied
  uint32_t argument_bytes;
  uint64_t hostcall_buffer, printf_buffer, heap, grid_sync; // for the hidden arguments of these names
  bool unchecked;                                           // run it with no checker
};

bool consan_queue_launch(struct consan_device *device, uint32_t stream, const struct consan_launch *launch);

// One side of a copy: `rows` runs of bytes, `pitch` apart, in device memory or, if `host` is set, the caller's.
// A copy or a fill that does not lie in one live allocation is refused, and is a finding too.
struct consan_region {
  uint64_t address, pitch;
  void *host;
};
bool consan_queue_copy(struct consan_device *device, uint32_t stream, struct consan_region to,
                       struct consan_region from, uint64_t row_bytes, uint64_t rows);
// Repeats the low `value_bytes` bytes of `value`.
bool consan_queue_fill(struct consan_device *device, uint32_t stream, struct consan_region to, uint32_t value,
                       uint32_t value_bytes, uint64_t row_bytes, uint64_t rows);

// A point in a stream: all that was queued there before it, and all that this waited for.
struct consan_mark;
struct consan_mark *consan_mark_create(struct consan_device *device, uint32_t stream);
void consan_mark_destroy(struct consan_mark *mark);
bool consan_mark_reached(const struct consan_device *device, const struct consan_mark *mark);
// Later work in `stream` follows the mark.
void consan_stream_wait(struct consan_device *device, uint32_t stream, const struct consan_mark *mark);
// The host has waited for the mark, so later work in every stream follows it.
void consan_host_wait(struct consan_device *device, const struct consan_mark *mark);
// Holds back later work in `stream` until consan_stream_resume, as a host callback does.
void consan_stream_pause(struct consan_device *device, uint32_t stream);
void consan_stream_resume(struct consan_device *device, uint32_t stream);

enum consan_state {
  CONSAN_IDLE,    // nothing is queued
  CONSAN_BUSY,    // there is more to run
  CONSAN_WAITING, // only the host can move things on: a paused stream, or a poll on memory that it can write
  CONSAN_STOPPED, // a fault, a hang, the budget or something unsupported ended all work
};
enum consan_state consan_advance(struct consan_device *device); // a few milliseconds of work
enum consan_state consan_run(struct consan_device *device);     // rounds, while the state is CONSAN_BUSY
// Says whether the host may queue more work before this ends, as when it only asks if a stream is done. While it may,
// a wait on global memory is CONSAN_WAITING and no hang. At first it may not.
void consan_set_host_free(struct consan_device *device, bool is_free);
// Stops all work as if the budget had run out, so that the report shows where the waves are.
void consan_interrupt(struct consan_device *device);

struct consan_progress {
  uint64_t instructions, workgroups_done, workgroups_queued, rounds, findings;
  uint64_t nanoseconds, parallel_nanoseconds; // spent running work; and in the steps that more threads would share
};
struct consan_progress consan_progress(const struct consan_device *device);

// Results

// In rising order of precedence.
enum consan_outcome { CONSAN_CLEAN, CONSAN_DIAGNOSED, CONSAN_TIMEOUT, CONSAN_FAULT, CONSAN_HANG, CONSAN_UNSUPPORTED };

struct consan_site {
  const char *role;        // what happened here: "write", "read", "producer", "waits at the barrier", ...
  const char *kernel;      // or, for a copy or a fill, its name
  const char *instruction; // NULL for a copy or a fill
  uint64_t code_object;    // FNV-1a of the file
  uint64_t pc;             // the offset in .text
  uint64_t dispatch;       // counts launches, copies and fills from 0
  uint32_t workgroup[3];
  int32_t wave, lane;                // -1 where there is none
  uint64_t waves;                    // in a picture of stopped waves, how many stand here; otherwise 0
  const struct consan_frame *frames; // the source position, then each place that it was inlined into
  uint32_t frame_count;
};

struct consan_finding {
  const char *kind, *cause; // cause is NULL for a kind that has none
  bool is_error;            // or a warning
  const char *message;      // one line
  const char *detail, *fix; // sentences, or NULL
  const char *target;
  const char *space;  // "lds", "global", "scratch" or NULL
  const char *buffer; // the allocation's name, or NULL
  int64_t offset;     // in the buffer or the space
  uint64_t count, workgroups;
  const struct consan_site *sites; // the one or two instructions at fault; for a hang, each place where waves stand
  const struct consan_site *chain; // for a race, the synchronisation that was found between the two
  uint32_t site_count, chain_count;
  uint32_t engines; // those that found it; 0 for what another check found
};

struct consan_range {
  uint64_t start, end;
};

struct consan_dispatch {
  const char *kernel, *target;
  uint64_t code_object;
  uint32_t grid[3], block[3];
  uint64_t launches;                 // equal launches share one entry
  uint64_t instructions;             // wave instructions, over all of them
  const char *const *approximate;    // executed mnemonics whose bits may differ from a GPU's
  const char *const *executed;       // all of them
  const struct consan_range *blocks; // the basic blocks that a wave entered, as offsets in .text, in order
  uint32_t approximate_count, executed_count, block_count;
};

struct consan_coverage {
  enum consan_engine engine;
  uint64_t accesses, checked; // by waves, to LDS and global memory
  bool is_exact;              // otherwise a run without findings is inconclusive
};

struct consan_report {
  enum consan_outcome outcome;
  const struct consan_finding *findings; // in the order of their first occurrence
  const struct consan_dispatch *dispatches;
  const struct consan_coverage *coverage; // of each engine that ran
  size_t finding_count, dispatch_count, coverage_count;
};

// Everything so far. It lives until the next call or the device's end. What stopped a run is a finding too, of kind
// "hang", "trap", "out-of-bounds", "illegal-instruction", "unsupported" or "timeout" (a warning).
const struct consan_report *consan_report(struct consan_device *device);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
