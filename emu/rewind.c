// Which launches can be rewound, and the machine that runs one again.
#include "emu/rewind.h"

// A launch with no question to ask of it yet keeps only a short journal.
enum { SHORT_JOURNAL = 4 << 20, MOST_BYTES = 256 << 20 };

void rewind_begin(struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  dispatch->first_round = machine->progress.rounds;
  bool is_first = !machine->running.count;
  if (is_first && (machine->engines.set || dispatch->wants_journal))
    journal_begin(&machine->memory, dispatch->wants_journal);
  // The journal is of use to another launch only if nothing has run since it began.
  dispatch->has_journal = is_first || (machine->running.items[0]->has_journal &&
                                       machine->running.items[0]->first_round == dispatch->first_round);
  VEC_EACH (other, &machine->running) (*other)->had_company = dispatch->had_company = true;
}

void rewind_after_round(struct consan_device *machine, bool is_wanted) {
  if (journal_bytes(&machine->memory) > (is_wanted ? MOST_BYTES : SHORT_JOURNAL)) journal_end(&machine->memory);
}

void rewind_note_outside_write(struct consan_device *machine) {
  VEC_EACH (dispatch, &machine->running)
    (*dispatch)->had_company |= (*dispatch)->instructions > 0 && (*dispatch)->retired < (*dispatch)->clusters;
}

bool can_rewind(const struct dispatch *dispatch) {
  const struct journal *journal = &dispatch->machine->memory.journal;
  VEC_EACH (used, &journal->used)
    if ((*used)->uses & MEMORY_WRITTEN && (*used)->unchecked && (*used)->host_visible)
      return false; // it has called the host
  return journal->is_kept && dispatch->has_journal &&
         !(dispatch->had_company && dispatch->kernel->program->uses.acquires_global);
}

void rerun_create(struct rerun *rerun) {
  const struct dispatch *dispatch = rerun->original;
  const struct consan_options *options = &dispatch->machine->options;
  struct consan_device *machine = rerun->machine =
      consan_device_create(&(struct consan_options){.checks = rerun->checks,
                                                    .memory_model = options->memory_model,
                                                    .same_value_races = options->same_value_races,
                                                    .seed = options->seed,
                                                    .threads = MAX(rerun->threads, 1),
                                                    .resident = rerun->resident ?: options->resident,
                                                    .max_instructions = rerun->budget,
                                                    .gpus = options->gpus,
                                                    .schedule = "rounds"});
  machine->lender = dispatch->machine;
  machine->named_policy = rerun->policy;
  machine->named_policy.steps = (step_list){0};
  VEC_EACH (run, &rerun->policy.steps) VEC_PUSH(&machine->named_policy.steps, *run);
  machine->origin = dispatch->job->work.origin;
  machine->next_work = dispatch->job->work.number;
  machine->next_group = dispatch->job->work.first_group;
  machine->progress.rounds = dispatch->first_round;
}

static bool borrow(struct rerun *rerun, const struct allocation *original) {
  struct memory *memory = &rerun->machine->memory;
  bool copy = original->uses & MEMORY_WRITTEN;
  struct allocation *allocation =
      copy ? memory_borrow_copy(memory, original, rerun->from_now) : memory_borrow(memory, original);
  if (!allocation) return false;
  allocation->writable_from = copy ? original->writable_from : NOT_COPIED;
  allocation->is_image = original->is_image;
  machine_adopt(rerun->machine, allocation, original->unchecked || !copy ? CONSAN_MEMORY_UNCHECKED : 0);
  allocation->allocated_at = original->allocated_at;
  return true;
}

bool rerun_start(struct rerun *rerun) {
  const struct dispatch *dispatch = rerun->original;
  VEC_EACH (original, &dispatch->machine->memory.table)
    if ((*original)->host && !borrow(rerun, *original)) return false;
  rerun->machine->memory.next_address = dispatch->machine->memory.next_address;
  struct consan_launch launch = dispatch->launch;
  launch.arguments = abi_arguments(dispatch);
  return dispatch_queue(rerun->machine, dispatch->job->work.stream, &launch);
}

bool rerun_needs_more_copies(const struct rerun *rerun) {
  struct memory *memory = &rerun->original->machine->memory;
  struct allocation *allocation =
      rerun->machine->borrowed_write ? memory_find(memory, rerun->machine->borrowed_write, 0) : NULL;
  if (allocation) journal_note_use(memory, allocation, MEMORY_STORED);
  return allocation;
}

void rerun_destroy(struct rerun *rerun) {
  consan_device_destroy(rerun->machine);
  rerun->machine = NULL;
}

bool rerun_experiment(struct rerun rerun, bool (*experiment)(struct rerun *rerun, void *context), void *context) {
  bool answer = false;
  for (bool again = true; again && can_rewind(rerun.original);) {
    rerun_create(&rerun);
    answer = rerun_start(&rerun) && experiment(&rerun, context);
    again = rerun_needs_more_copies(&rerun);
    rerun_destroy(&rerun);
  }
  return answer;
}
