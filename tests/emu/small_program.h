// Seeded programs of two or three threads and a few steps each, small enough for a plain search. A step follows the
// "AXB" instruction of Sorensen et al., "Specifying and testing GPU workgroup progress models" (OOPSLA 2021): it reads
// or writes a word, and jumps if it has read a certain value.
#pragma once

#include "emu/consan_emu.h"
#include "isa/target.h"

#include <stdio.h>

enum { MOST_THREADS = 3, MOST_STEPS = 3, FLAGS = 2, WORDS = 4 }; // the words after the flags are plain data

// Those before STEP_LOAD are atomic, with a full fence on either side.
enum step_kind { STEP_EXCHANGE, STEP_ADD, STEP_PEEK, STEP_BLIND_ADD, STEP_SET, STEP_LOAD, STEP_STORE };

struct small_step {
  enum step_kind kind;
  u32 word, value;
  u32 checked, target; // after reading `checked` the thread goes to `target`, and else to the next step
};

struct small_program {
  u64 seed;
  u32 threads, step_count[MOST_THREADS];
  struct small_step steps[MOST_THREADS][MOST_STEPS];
  bool is_one_group; // the threads are waves, and not workgroups
  bool has_loops;    // else it can only poll, and each thread ends by storing a digest of what it has read
  u32 resident;
};

struct small_memory {
  u32 words[WORDS], digests[MOST_THREADS];
};

static inline bool step_reads(const struct small_step *step) {
  return step->kind <= STEP_PEEK || step->kind == STEP_LOAD;
}
static inline bool step_writes(const struct small_step *step) {
  return step->kind != STEP_PEEK && step->kind != STEP_LOAD;
}

// Returns the thread's next step.
u32 apply_step(const struct small_program *program, u32 thread, u32 at, struct small_memory *memory);

// Queues the program on a new device.
struct consan_device *start_small_program(const struct small_program *program, struct consan_options options,
                                          u64 *address);

// Calls `check` with as many programs as CONSAN_SMALL_PROGRAMS says, or else `count`.
void each_small_program(bool has_loops, u64 count, void (*check)(const struct small_program *program));
