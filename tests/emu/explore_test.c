// Holds exploration, and the claim that one schedule speaks for all, against every interleaving of a program's steps.
#include "support/hash.h"
#include "support/map.h"
#include "tests/emu/small_program.h"

#include <criterion/criterion.h>

struct results {
  struct map outcomes;
  u32 racy_words;
  bool hangs;
};

// A set of steps has a bit for each.
struct world {
  struct small_memory memory;
  u32 at[MOST_THREADS];
  u32 before[MOST_THREADS], released[FLAGS], done;
};

static void add_outcome(struct results *results, const struct small_memory *memory) {
  map_put(&results->outcomes, fnv1a(memory, sizeof *memory), results);
}

static u32 racy_words_of(const struct small_program *program, const struct small_step *step, u32 unordered) {
  EACH_BIT (number, unordered) {
    const struct small_step *other = &program->steps[number / MOST_STEPS][number % MOST_STEPS];
    if (step->word >= FLAGS && other->word == step->word && (step_writes(step) || step_writes(other)))
      return 1U << step->word;
  }
  return 0;
}

static void enumerate(const struct small_program *program, const struct world *world, struct results *results) {
  bool has_ended = true, has_moved = false;
  for (u32 thread = 0; thread < program->threads; thread++) {
    u32 at = world->at[thread], own = 1U << (thread * MOST_STEPS + at);
    if (at == program->step_count[thread]) continue;
    has_ended = false;
    const struct small_step *step = &program->steps[thread][at];
    struct world next = *world;
    next.at[thread] = apply_step(program, thread, at, &next.memory);
    if (next.at[thread] == at) continue;
    has_moved = true;
    results->racy_words |= racy_words_of(program, step, world->done & ~world->before[thread]);
    next.done |= own;
    next.before[thread] |= own | (step->word < FLAGS && step->kind != STEP_SET ? world->released[step->word] : 0);
    if (step->word < FLAGS && step_writes(step)) next.released[step->word] = next.before[thread];
    enumerate(program, &next, results);
  }
  if (has_ended) add_outcome(results, &world->memory);
  else if (!has_moved) results->hangs = true;
}

static u64 address;

static bool note_memory(void *results, struct consan_device *device) {
  add_outcome(results, consan_bytes(device, address, sizeof(struct small_memory)));
  return true;
}

// Returns whether the report says that no schedule is left.
static bool emulate(const struct small_program *program, bool explores, struct results *results) {
  struct consan_device *device = start_small_program(program,
                                                     (struct consan_options){.explores = explores,
                                                                             .is_right = explores ? note_memory : NULL,
                                                                             .is_right_context = results},
                                                     &address);
  bool has_ended = consan_run(device) == CONSAN_IDLE;
  const struct consan_report *report = consan_report(device);
  for (const struct consan_finding *each = report->findings; each < report->findings + report->finding_count; each++) {
    results->hangs |= !strcmp(each->kind, "hang");
    if (!strcmp(each->kind, "race")) results->racy_words |= 1U << each->offset / 4;
  }
  // Under the rounds a racy program may see what no interleaving gives.
  if (has_ended && !results->racy_words) note_memory(results, device);
  bool is_complete = report->dispatches->is_complete;
  consan_device_destroy(device);
  return is_complete;
}

static struct {
  u64 programs, explored, racy, hanging, complete;
} seen;

static void check_explored(const struct small_program *program, const struct results *all) {
  struct results found = {0};
  bool is_complete = emulate(program, true, &found);
  cr_assert_eq(found.hangs, all->hangs, "program %lu", program->seed);
  // A hang under the first schedule ends the run.
  cr_assert(is_complete || found.hangs, "program %lu", program->seed);
  cr_assert_eq(found.racy_words, all->racy_words & (is_complete ? ~0U : found.racy_words), "program %lu",
               program->seed);
  MAP_EACH (outcome, &found.outcomes) cr_assert(map_get(&all->outcomes, outcome->key), "program %lu", program->seed);
  if (is_complete) cr_assert_eq(found.outcomes.count, all->outcomes.count, "program %lu", program->seed);
  seen.explored += is_complete;
  map_free(&found.outcomes);
}

static void check(const struct small_program *program) {
  struct results all = {0}, by_default = {0};
  enumerate(program, &(struct world){0}, &all);
  check_explored(program, &all);
  bool is_complete = emulate(program, false, &by_default);
  cr_assert(!(by_default.racy_words & ~all.racy_words) && by_default.hangs <= all.hangs, "program %lu", program->seed);
  if (is_complete) cr_assert(!all.racy_words && !all.hangs, "program %lu", program->seed);
  seen.programs++;
  seen.racy += all.racy_words != 0;
  seen.hanging += all.hangs;
  seen.complete += is_complete;
  map_free(&all.outcomes);
  map_free(&by_default.outcomes);
}

Test(explore, it_finds_the_outcomes_and_races_of_every_interleaving) {
  each_small_program(false, 1000, check);
  cr_log_info("%lu programs, %lu explored in full: %lu race, %lu can hang, %lu are complete by default", seen.programs,
              seen.explored, seen.racy, seen.hanging, seen.complete);
  cr_assert(MIN(MIN(seen.racy, seen.hanging), seen.complete) > seen.programs / 40, "every kind must occur");
}
