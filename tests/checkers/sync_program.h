// Small seeded programs in which a few launches, copies and fills share a few bytes. Ownership of the bytes passes
// along a chain, built as compilers and hosts build one, with a part left out here and there, so that the verdict often
// hangs on a single leg. The kernels are assembly, which goes through the real assembler, loader and decoder.
#pragma once

#include "emu/consan_emu.h"
#include "isa/target.h"
#include "support/vec.h"

#include <stdio.h>

enum { MOST_WORKS = 6, MOST_STREAMS = 3, DATA_BYTES = 128, MEMORY_BYTES = 320 };

struct host_step {
  enum { HOST_LAUNCH, HOST_FILL, HOST_COPY_OUT } kind;
  u32 stream;
  i32 awaited;  // the step whose mark this one waits for, or -1
  bool by_host; // the host waits for it, and not the stream
  bool is_late; // all that can run has run before this is queued
  u32 groups, waves, cluster_groups;
  u32 address, bytes, value;
};

struct sync_program {
  const struct target *target;
  bool in_other_mode; // tgsplit, or CU mode
  bool is_fine_grained;
  struct consan_options options; // a stream belongs to the GPU of its number, modulo options.gpus
  struct host_step steps[MOST_WORKS];
  u32 step_count;
};

// Writes the kernel of step S as `k<seed>_<S>`. It takes one pointer, to MEMORY_BYTES.
void generate_sync_program(struct sync_program *program, const struct target *target, u64 seed, FILE *assembly);
