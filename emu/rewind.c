// Which launches can be rewound, and the machine that runs one again.
#include "emu/rewind.h"

// A launch with no question to ask of it yet keeps only a short journal.
enum { SHORT_JOURNAL = 4 << 20, MOST_BYTES = 256 << 20 };

void rewind_begin(struct dispatch *dispatch) {
  struct consan_device *device = dispatch->device;
  dispatch->first_round = device->progress.rounds;
  bool is_first = !device->running.count;
  if (is_first && device->engines.set) journal_begin(&device->memory);
  // The journal is of use to another launch only if nothing has run since it began.
  dispatch->has_journal = is_first || (device->running.items[0]->has_journal &&
                                       device->running.items[0]->first_round == dispatch->first_round);
  VEC_EACH (other, &device->running) (*other)->had_company = dispatch->had_company = true;
}

void rewind_after_round(struct consan_device *device, bool is_wanted) {
  if (journal_bytes(&device->memory) > (is_wanted ? MOST_BYTES : SHORT_JOURNAL)) journal_end(&device->memory);
}

static bool can_rewind(const struct dispatch *dispatch) {
  const struct journal *journal = &dispatch->device->memory.journal;
  u64 bytes = 0;
  VEC_EACH (used, &journal->used) {
    if (!((*used)->uses & MEMORY_WRITTEN)) continue;
    if ((*used)->unchecked && (*used)->host_visible) return false; // it has called the host
    bytes += (*used)->bytes;
  }
  return journal->is_kept && dispatch->has_journal && bytes <= MOST_BYTES &&
         !(dispatch->had_company && dispatch->kernel->program->uses.acquires_global);
}

bool rerun_create(struct rerun *rerun, const struct dispatch *dispatch) {
  enum { SPARE_INSTRUCTIONS = 1 << 16 };
  *rerun = (struct rerun){0};
  if (!can_rewind(dispatch)) return false;
  const struct consan_device *original = dispatch->device;
  const struct consan_options *options = &original->options;
  struct consan_device *device = rerun->device = consan_device_create(
      &(struct consan_options){.memory_model = options->memory_model,
                               .seed = options->seed,
                               .threads = 1,
                               .resident = options->resident,
                               .max_instructions = 4 * dispatch->instructions + SPARE_INSTRUCTIONS});
  device->next_work = dispatch->job->work.number;
  device->next_group = dispatch->job->work.first_group;
  device->progress.rounds = dispatch->first_round;
  return true;
}

bool rerun_start(struct rerun *rerun, const struct dispatch *dispatch) {
  struct consan_device *device = rerun->device;
  VEC_EACH (entry, &dispatch->device->memory.table) {
    const struct allocation *original = *entry;
    if (!original->host) continue;
    u8 *copy = original->uses & MEMORY_WRITTEN ? malloc(round_up(original->bytes, 4)) : NULL;
    if (copy) journal_rewind(original, copy);
    if (copy) VEC_PUSH(&rerun->copies, copy);
    struct allocation *allocation = memory_borrow(&device->memory, original, copy ?: original->host);
    allocation->writable_from = copy ? original->writable_from : UINT64_MAX;
    device_adopt(device, allocation, original->unchecked || !copy ? CONSAN_MEMORY_UNCHECKED : 0);
  }
  device->memory.next_address = dispatch->device->memory.next_address;
  struct consan_launch launch = dispatch->launch;
  launch.arguments = abi_arguments(dispatch);
  return dispatch_queue(device, 0, &launch);
}

void rerun_destroy(struct rerun *rerun) {
  consan_device_destroy(rerun->device);
  VEC_EACH (copy, &rerun->copies) free(*copy);
  VEC_FREE(&rerun->copies);
}
