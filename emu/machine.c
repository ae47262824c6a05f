// A machine's life, and its memory as the host sees it.
#include "emu/machine.h"

#include "emu/dispatch.h"
#include "emu/lifetime.h"
#include "emu/rewind.h"
#include "emu/sleep.h"
#include "memmodel/rights.h"

#include <inttypes.h>

const char *consan_version(void) { return CONSAN_VERSION; }

bool consan_is_schedule(const char *name) {
  struct policy policy = {0};
  bool is_one = schedule_parse(name, &policy, &(u64){0});
  VEC_FREE(&policy.steps);
  return is_one;
}

struct consan_device *consan_device_create(const struct consan_options *options) {
  static const struct memory_model *const models[] = {
      [CONSAN_MODEL_COHERENT] = &coherent_model, [CONSAN_MODEL_SC] = &sc_model, [CONSAN_MODEL_WEAK] = &weak_model};
  if (options->memory_model >= COUNT_OF(models) || options->gpus > CONSAN_MOST_GPUS) return NULL;
  if (options->schedule && !consan_is_schedule(options->schedule)) return NULL;
  struct consan_device *machine = allocate_aligned(sizeof *machine);
  machine->named_policy.seed = options->seed;
  if (options->schedule) schedule_parse(options->schedule, &machine->named_policy, &machine->named_launch);

  machine->options = *options;
  machine->budget_end = options->max_instructions;
  machine->policy.seed = options->seed;

  machine->model = models[options->memory_model];
  machine->options.threads = machine->model->serial ? 1 : pool_size_for(options->threads);
  if (machine->model->create) machine->model_state = machine->model->create(options->seed);
  machine->next_group = 1;
  pthread_mutex_init(&machine->memory.journal.lock, NULL);
  garbage_init(&machine->garbage, options->seed);
  findings_init(&machine->findings, &machine->works);
  watch_init(&machine->watch, &machine->no_watch, &machine->options, &machine->findings);
  engines_start(machine);
  if (machine->watch.after_step) machine->options.threads = 1;
  return machine;
}

void consan_device_destroy(struct consan_device *machine) {
  if (!machine) return;
  rounds_free(machine);
  streams_free(machine);
  VEC_EACH (allocation, &machine->memory.table)
    if ((*allocation)->host) machine_disown(machine, *allocation);
  watch_free(&machine->watch);
  engines_free(&machine->engines);
  memory_destroy(&machine->memory);
  if (machine->model->destroy) machine->model->destroy(machine->model_state);
  findings_free(&machine->findings);
  VEC_EACH (program, &machine->scanned) program_destroy(*program);
  VEC_FREE(&machine->scanned);
  VEC_EACH (module, &machine->modules) module_destroy(*module);
  VEC_FREE(&machine->modules);
  VEC_EACH (total, &machine->totals) free(*total);
  VEC_FREE(&machine->totals);
  map_free(&machine->total_by_shape);
  arena_free(&machine->report_arena);
  VEC_FREE(&machine->named_policy.steps);
  free(machine->wrong_schedule);

  free(machine);
}

const char *consan_last_error(const struct consan_device *machine) { return machine->error.message; }

struct consan_progress consan_progress(const struct consan_device *machine) {
  struct consan_progress progress = machine->progress;
  progress.findings = machine->findings.by_identity.count;
  EACH_BIT (engine, machine->engines.set) progress.findings += machine->engines.each[engine].findings.by_identity.count;
  return progress;
}

void consan_set_origin(struct consan_device *machine, uint64_t origin) { machine->origin = origin; }

void machine_stop(struct consan_device *machine, enum consan_outcome outcome) {
  enum consan_outcome known = machine->stop;
  while (known < outcome && !atomic_compare_exchange_weak(&machine->stop, &known, outcome)) continue;
}

void machine_adopt(struct consan_device *machine, struct allocation *allocation, u32 flags) {
  allocation->allocated_at = machine->origin;
  allocation->unchecked = flags & CONSAN_MEMORY_UNCHECKED;
  allocation->uninitialized = flags & CONSAN_MEMORY_UNINITIALIZED;
  allocation->is_slab = flags & CONSAN_MEMORY_SLAB;
  allocation->is_fine_grained = flags & CONSAN_MEMORY_FINE_GRAINED;
  if (allocation->uninitialized) unfilled_create(allocation);
  WATCH_DEVICE(&machine->watch, on_allocate, allocation);
}

void machine_disown(struct consan_device *machine, struct allocation *allocation) {
  WATCH_DEVICE(&machine->watch, on_free, allocation);
  lifetime_destroy(allocation);
}

uint64_t consan_allocate(struct consan_device *machine, uint64_t bytes, const char *name, uint32_t flags) {
  struct allocation *allocation = memory_allocate(&machine->memory, bytes, name,
                                                  flags & CONSAN_MEMORY_UNCHECKED   ? FOR_RUNTIME
                                                  : flags & CONSAN_MEMORY_REACHABLE ? FOR_USER_TO_REACH
                                                                                    : FOR_USER,
                                                  &machine->error);
  if (!allocation) return 0;
  machine_adopt(machine, allocation, flags);
  return allocation->address;
}

bool consan_map_host(struct consan_device *machine, void *memory, uint64_t bytes, const char *name, uint32_t flags) {
  struct allocation *allocation = memory_map_host(&machine->memory, memory, bytes, name, &machine->error);
  if (allocation) machine_adopt(machine, allocation, flags);
  return allocation;
}

bool consan_free(struct consan_device *machine, uint64_t address) {
  struct allocation *allocation = memory_find(&machine->memory, address, 0);
  if (!allocation || allocation->address != address || allocation->writable_from)
    return fail(&machine->error, "0x%" PRIx64 " is not the start of a live allocation", address);
  allocation->freed_at = machine->origin;
  wake_all(machine); // a sleeper may be watching these bytes
  machine_disown(machine, allocation);
  memory_free(&machine->memory, allocation);
  return true;
}

bool consan_set_access(struct consan_device *machine, uint64_t address, uint64_t bytes, uint64_t readers,
                       uint64_t writers) {
  struct allocation *allocation = memory_find(&machine->memory, address, bytes);
  if (!allocation) return fail(&machine->error, "no allocation holds %" PRIu64 " bytes at 0x%" PRIx64, bytes, address);
  if (bytes) rights_set(allocation, address, bytes, readers, writers);
  return true;
}

void consan_advise_coarse_grain(struct consan_device *machine, uint64_t address, bool is_coarse) {
  struct allocation *allocation = memory_find(&machine->memory, address, 0);
  if (allocation) allocation->is_advised_coarse = is_coarse;
}

static bool describe(struct consan_device *machine, u64 address, const struct allocation *allocation,
                     struct consan_allocation *found) {
  if (!allocation) return fail(&machine->error, "0x%" PRIx64 " lies in no allocation", address);
  *found = (struct consan_allocation){allocation->address,      allocation->bytes,        allocation->name,
                                      allocation->host_visible, allocation->allocated_at, allocation->freed_at};
  return true;
}

bool consan_find_allocation(struct consan_device *machine, uint64_t address, struct consan_allocation *found) {
  const struct allocation *allocation = memory_find(&machine->memory, address, 0);
  bool is_past = allocation && allocation->bytes && !allocation_holds(allocation, address, 1);
  return describe(machine, address, is_past ? NULL : allocation, found);
}

bool consan_find_near(struct consan_device *machine, uint64_t address, struct consan_allocation *found) {
  return describe(machine, address, memory_near(&machine->memory, address), found);
}

void consan_log_writes(struct consan_device *machine, uint64_t address, uint8_t *written) {
  struct allocation *allocation = memory_find(&machine->memory, address, 0);
  if (allocation) allocation->written_bytes = written;
}

void *consan_bytes(struct consan_device *machine, uint64_t address, uint64_t bytes) {
  const struct allocation *allocation = memory_find(&machine->memory, address, bytes);
  machine->suspicion.stuck_until = 0; // the caller may write what waves wait for
  rewind_note_outside_write(machine);
  if (allocation) fill_range(allocation, address, bytes);
  if (allocation) return allocation_at(allocation, address);
  fail(&machine->error, "no allocation holds %" PRIu64 " bytes at 0x%" PRIx64, bytes, address);
  return NULL;
}
