// Small seeded programs in which a few waves share a few bytes. Most hand-overs are built as compilers build them,
// with a part left out here and there, so that the verdict often hangs on a single leg.
#pragma once

#include "isa/access.h"

enum { MOST_GROUPS = 4, MOST_WAVES = 3, MOST_STEPS = 160, DATA_BYTES = 128, MEMORY_BYTES = 192 };

enum step_kind { DO_ACCESS, DO_WAIT, DO_WRITE_BACK, DO_INVALIDATE, DO_SIGNAL, DO_PASS };

struct sync_step {
  enum step_kind kind;
  u32 site; // steps that are alike and have the same site are one instruction
  // An access: lane l touches `bytes` at address + l * stride, and writes `value` to each of them, or adds it.
  enum space space;
  enum access_kind access;
  enum scope scope;
  u32 address, stride, bytes, lanes, value;
  bool is_poll, is_flag, is_scalar, is_copy, is_swap, returns;
  u32 awaited; // a poll goes on until its first byte is at least this
  enum queue queue;
  u32 outstanding;    // of a wait
  u32 caches;         // of an invalidation
  bool whole_cluster; // of a barrier
};

struct sync_program {
  const struct target *target;
  const struct memory_rules *rules;
  u32 groups, waves, cluster_groups;
  bool same_value_races;
  struct sync_code {
    struct sync_step steps[MOST_STEPS];
    u32 count;
  } code[MOST_GROUPS][MOST_WAVES];
  u64 random;
};

void generate_sync_program(struct sync_program *program, u64 seed);
u32 draw_below(struct sync_program *program, u32 limit);
