// What a report holds. Each member has its name in the JSON, and docs/reference.md says what it means. All of a
// report lies in its arena; layouts.c lists the members for tools/common/layout.h.
#pragma once

#include "tools/common/layout.h"

// In rising order of precedence. From OUTCOME_TIMEOUT on, the run did not finish.
enum outcome {
  OUTCOME_CLEAN,
  OUTCOME_WRONG_OUTPUT,
  OUTCOME_DIAGNOSED,
  OUTCOME_TIMEOUT,
  OUTCOME_FAULT,
  OUTCOME_HANG,
  OUTCOME_DEVICE_LOST,
  OUTCOME_UNSUPPORTED,
};
enum report_source { SOURCE_EMULATED, SOURCE_EMULATED_HIP, SOURCE_HARDWARE, SOURCE_CONSAN_LOG };
enum output_verdict { OUTPUT_UNCHECKED, OUTPUT_CORRECT, OUTPUT_WRONG };
enum severity { SEVERITY_WARNING, SEVERITY_ERROR };
// Of a run through a HIP runtime.
enum ending {
  NO_ENDING,
  ENDING_FINISHED,
  ENDING_MEMORY_FAULT,
  ENDING_TRAP,
  ENDING_FAULT,
  ENDING_TIMEOUT,
  ENDING_DEVICE_LOST,
  ENDING_CRASHED,
};
extern const char *const outcome_names[], *const source_names[], *const output_names[], *const severity_names[],
                                                                                            *const ending_names[];

struct report_frame {
  const char *function, *file, *directory;
  i64 line, column;
  bool nearest_line;
  const char *source; // the line's text, in a copy for display
};
typedef VEC(struct report_frame) frame_list;

typedef VEC(struct report_site) site_list;

// Instructions in the order of their addresses: those around a site, and the barriers, waits and cache operations
// before and after it, as far as the nearest barrier.
struct site_listing {
  site_list around, before, after;
};

struct report_site {
  const char *role, *kernel;
  struct optional dispatch, stream, argument, device;
  const char *argument_name, *tensor, *configuration;
  const char *code_object;
  struct optional pc;
  const char *instruction;
  struct report_frame frame;
  frame_list inlined_into, host;
  struct triple workgroup;
  struct optional wave, lane;
  i64 waves;
  struct site_listing *listing; // for the HTML page
  frame_list excerpt;           // the source lines around its own, in a copy for display
};

typedef VEC(struct report_finding) finding_list;

struct report_finding {
  const char *id, *kind, *cause;
  enum severity severity;
  const char *message, *detail, *fix, *compiler, *target;
  i64 count;
  struct optional workgroups, offset;
  const char *space, *buffer, *path, *schedule, *reason;
  site_list sites, chain, steps;
  frame_list allocated_at, freed_at;
  text_list engines, tests;
  finding_list pairs; // of one that stands for several: all of them, itself included
  const char *mend;   // with `leads`, as in struct consan_finding
  bool leads;
  const char *more; // a sentence on the other pairs, in a copy for display
};

struct schedule_count {
  i64 tried;
  bool complete;
};

struct report_dispatch {
  const char *kernel, *target, *code_object;
  struct triple grid, block;
  struct optional launches, instructions;
  i64 unchecked;
  struct schedule_count *schedules;
  text_list approximate, executed;
};

struct report_settings {
  text_list checks;
  const char *memory_model, *registers, *schedule, *numerics;
  i64 seed, devices, resident, workgroup_stride, cell_stride, banks, delay;
  struct optional workgroup_offset, cell_offset;
  bool explore, same_value_races, strict, consan_limits;
};

struct engine_coverage {
  const char *engine;
  bool exact;
  i64 accesses, checked, findings;
  text_list caps;
};

struct report_gap {
  const char *check, *name, *message;
};

struct first_mismatch {
  i64 index;
  const char *value, *expected;
};

struct output_comparison {
  const char *buffer, *largest_error;
  i64 elements, mismatches;
  struct first_mismatch *first;
};
typedef VEC(struct output_comparison) comparison_list;

struct launch_identity {
  const char *code_object, *kernel, *target, *inputs;
  struct triple grid, block, cluster, last_block, global_offset;
  i64 lds;
};

struct report_buffer {
  const char *name, *type, *hash;
  bool started_uninitialized;
  const char *data;              // see bytes_to_text
  struct report_buffer *variant; // as another run left it
};

struct scan_count {
  i64 files, kernels;
};

struct physical_device {
  const char *name, *library;
  i64 runtime_version;
};

struct run_summary {
  enum ending ending;
  enum output_verdict output;
  text_list hashes;
};
typedef VEC(struct run_summary) run_list;

struct consan_analysis {
  bool complete, capped;
  text_list code_objects;
  const char *engine, *problem;
};

struct report {
  struct arena arena;
  enum report_source source;
  enum outcome outcome, stopped_by; // the second is OUTCOME_CLEAN if nothing did
  enum output_verdict output;
  VEC(struct report_dispatch) dispatches;
  finding_list findings, suppressed;
  struct report_settings *settings;
  VEC(struct engine_coverage) coverage;
  VEC(struct report_gap) gaps;
  text_list notes;
  bool interrupted, inconclusive;

  // Of one launch:
  comparison_list expectations;
  const char *wrong_schedule;
  struct launch_identity *launch;
  VEC(struct report_buffer) buffers;

  // Of a program:
  struct optional exit_status;
  text_list held_targets, run_targets; // those that it has code for; those that a process took by default

  struct scan_count *scanned;

  // Of a HIP runtime, and of ConSan's log:
  struct physical_device *device;
  enum ending ending;
  struct optional healthy_afterwards;
  run_list runs;
  const char *log;
  struct consan_analysis *consan;
};

extern const struct layout frame_layout, site_layout, listing_layout, finding_layout, dispatch_layout, settings_layout,
    coverage_layout, gap_layout, comparison_layout, launch_layout, buffer_layout, device_layout, run_layout,
    analysis_layout, report_layout;
