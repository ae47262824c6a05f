// Holds the proofs of hangs against a plain search of a program's states.
#include "tests/emu/small_program.h"

#include <criterion/criterion.h>

enum { STATES = 1 << (2 * MOST_THREADS + FLAGS), BUDGET = 4 << 20 }; // a flag is 0 or 1

static u32 step_of(u32 state, u32 thread) { return state >> (FLAGS + 2 * thread) & 3; }

// Workgroups start in order, as room comes free. Returns how many can take a step.
static u32 successors(const struct small_program *program, u32 state, u32 next[MOST_THREADS]) {
  u32 count = 0;
  for (u32 thread = 0; thread < program->threads && count < program->resident; thread++) {
    u32 at = step_of(state, thread);
    if (at == program->step_count[thread]) continue;
    struct small_memory memory = {.words = {state & 1, state >> 1 & 1}};
    u32 moved = (at ^ apply_step(program, thread, at, &memory)) << (FLAGS + 2 * thread);
    next[count++] = ((state ^ moved) & ~3U) | memory.words[0] | memory.words[1] << 1;
  }
  return count;
}

// Marks what can be reached, and returns whether the end is among it.
static bool can_end(const struct small_program *program, u32 state, bool reached[STATES]) {
  if (reached[state]) return false;
  reached[state] = true;
  u32 next[MOST_THREADS], count = successors(program, state, next);
  bool ends = !count;
  while (count) ends |= can_end(program, next[--count], reached);
  return ends;
}

static struct {
  u64 programs, must_hang, cannot_hang, most_instructions;
} seen;

static void check(const struct small_program *program) {
  bool reached[STATES] = {0}, must_hang = !can_end(program, 0, reached), may_hang = false;
  for (u32 state = 0; state < STATES; state++)
    may_hang |= reached[state] && !can_end(program, state, (bool[STATES]){0});
  u64 address;
  struct consan_device *device =
      start_small_program(program, (struct consan_options){.max_instructions = BUDGET}, &address);
  consan_run(device);
  const struct consan_report *report = consan_report(device);
  cr_expect(report->outcome == CONSAN_HANG ? may_hang : report->outcome == CONSAN_CLEAN && !must_hang,
            "program %lu ends with outcome %d; it %s hang", program->seed, report->outcome,
            must_hang  ? "must"
            : may_hang ? "may"
                       : "cannot");
  seen.programs++;
  seen.must_hang += must_hang;
  seen.cannot_hang += !may_hang;
  seen.most_instructions = MAX(seen.most_instructions, consan_progress(device).instructions);
  consan_device_destroy(device);
}

Test(progress, every_hang_is_proved_and_none_is_invented) {
  each_small_program(true, 600, check);
  cr_log_info("%lu programs: %lu must hang, %lu cannot; the longest took %lu instructions", seen.programs,
              seen.must_hang, seen.cannot_hang, seen.most_instructions);
  cr_assert(MIN(seen.must_hang, seen.cannot_hang) > seen.programs / 10, "both kinds must occur");
}
