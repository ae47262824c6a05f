// A device's life, and its memory as the host sees it.
#include "emu/device.h"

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
  struct consan_device *device = allocate_aligned(sizeof *device);
  device->named_policy.seed = options->seed;
  if (options->schedule) schedule_parse(options->schedule, &device->named_policy, &device->named_launch);

  device->options = *options;
  device->budget_end = options->max_instructions;
  device->policy.seed = options->seed;

  device->model = models[options->memory_model];
  device->options.threads = device->model->serial ? 1 : pool_size_for(options->threads);
  if (device->model->create) device->model_state = device->model->create(options->seed);
  device->next_group = 1;
  pthread_mutex_init(&device->memory.journal.lock, NULL);
  garbage_init(&device->garbage, options->seed);
  findings_init(&device->findings, &device->works);
  watch_init(&device->watch, &device->no_watch, &device->options, &device->findings);
  engines_start(device);
  if (device->watch.after_step) device->options.threads = 1;
  return device;
}

void consan_device_destroy(struct consan_device *device) {
  if (!device) return;
  rounds_free(device);
  streams_free(device);
  VEC_EACH (allocation, &device->memory.table)
    if ((*allocation)->host) device_disown(device, *allocation);
  watch_free(&device->watch);
  engines_free(&device->engines);
  memory_destroy(&device->memory);
  if (device->model->destroy) device->model->destroy(device->model_state);
  findings_free(&device->findings);
  VEC_EACH (program, &device->scanned) program_destroy(*program);
  VEC_FREE(&device->scanned);
  VEC_EACH (module, &device->modules) module_destroy(*module);
  VEC_FREE(&device->modules);
  VEC_EACH (total, &device->totals) free(*total);
  VEC_FREE(&device->totals);
  map_free(&device->total_by_shape);
  arena_free(&device->report_arena);
  VEC_FREE(&device->named_policy.steps);
  free(device->wrong_schedule);

  free(device);
}

const char *consan_last_error(const struct consan_device *device) { return device->error.message; }

struct consan_progress consan_progress(const struct consan_device *device) {
  struct consan_progress progress = device->progress;
  progress.findings = device->findings.by_identity.count;
  EACH_BIT (engine, device->engines.set) progress.findings += device->engines.each[engine].findings.by_identity.count;
  return progress;
}

void consan_set_origin(struct consan_device *device, uint64_t origin) { device->origin = origin; }

void device_stop(struct consan_device *device, enum consan_outcome outcome) {
  enum consan_outcome known = device->stop;
  while (known < outcome && !atomic_compare_exchange_weak(&device->stop, &known, outcome)) continue;
}

void device_adopt(struct consan_device *device, struct allocation *allocation, u32 flags) {
  allocation->allocated_at = device->origin;
  allocation->unchecked = flags & CONSAN_MEMORY_UNCHECKED;
  allocation->uninitialized = flags & CONSAN_MEMORY_UNINITIALIZED;
  allocation->is_slab = flags & CONSAN_MEMORY_SLAB;
  allocation->is_fine_grained = flags & CONSAN_MEMORY_FINE_GRAINED;
  if (allocation->uninitialized) unfilled_create(allocation);
  WATCH_DEVICE(&device->watch, on_allocate, allocation);
}

void device_disown(struct consan_device *device, struct allocation *allocation) {
  WATCH_DEVICE(&device->watch, on_free, allocation);
  lifetime_destroy(allocation);
}

uint64_t consan_allocate(struct consan_device *device, uint64_t bytes, const char *name, uint32_t flags) {
  struct allocation *allocation = memory_allocate(&device->memory, bytes, name,
                                                  flags & CONSAN_MEMORY_UNCHECKED   ? FOR_RUNTIME
                                                  : flags & CONSAN_MEMORY_REACHABLE ? FOR_USER_TO_REACH
                                                                                    : FOR_USER,
                                                  &device->error);
  if (!allocation) return 0;
  device_adopt(device, allocation, flags);
  return allocation->address;
}

bool consan_map_host(struct consan_device *device, void *memory, uint64_t bytes, const char *name, uint32_t flags) {
  struct allocation *allocation = memory_map_host(&device->memory, memory, bytes, name, &device->error);
  if (allocation) device_adopt(device, allocation, flags);
  return allocation;
}

bool consan_free(struct consan_device *device, uint64_t address) {
  struct allocation *allocation = memory_find(&device->memory, address, 0);
  if (!allocation || allocation->address != address || allocation->writable_from)
    return fail(&device->error, "0x%" PRIx64 " is not the start of a live allocation", address);
  allocation->freed_at = device->origin;
  wake_all(device); // a sleeper may be watching these bytes
  device_disown(device, allocation);
  memory_free(&device->memory, allocation);
  return true;
}

bool consan_set_access(struct consan_device *device, uint64_t address, uint64_t bytes, uint64_t readers,
                       uint64_t writers) {
  struct allocation *allocation = memory_find(&device->memory, address, bytes);
  if (!allocation) return fail(&device->error, "no allocation holds %" PRIu64 " bytes at 0x%" PRIx64, bytes, address);
  if (bytes) rights_set(allocation, address, bytes, readers, writers);
  return true;
}

void consan_advise_coarse_grain(struct consan_device *device, uint64_t address, bool is_coarse) {
  struct allocation *allocation = memory_find(&device->memory, address, 0);
  if (allocation) allocation->is_advised_coarse = is_coarse;
}

static bool describe(struct consan_device *device, u64 address, const struct allocation *allocation,
                     struct consan_allocation *found) {
  if (!allocation) return fail(&device->error, "0x%" PRIx64 " lies in no allocation", address);
  *found = (struct consan_allocation){allocation->address,      allocation->bytes,        allocation->name,
                                      allocation->host_visible, allocation->allocated_at, allocation->freed_at};
  return true;
}

bool consan_find_allocation(struct consan_device *device, uint64_t address, struct consan_allocation *found) {
  const struct allocation *allocation = memory_find(&device->memory, address, 0);
  bool is_past = allocation && allocation->bytes && !allocation_holds(allocation, address, 1);
  return describe(device, address, is_past ? NULL : allocation, found);
}

bool consan_find_near(struct consan_device *device, uint64_t address, struct consan_allocation *found) {
  return describe(device, address, memory_near(&device->memory, address), found);
}

void consan_log_writes(struct consan_device *device, uint64_t address, uint8_t *written) {
  struct allocation *allocation = memory_find(&device->memory, address, 0);
  if (allocation) allocation->written_bytes = written;
}

void *consan_bytes(struct consan_device *device, uint64_t address, uint64_t bytes) {
  const struct allocation *allocation = memory_find(&device->memory, address, bytes);
  device->suspicion.stuck_until = 0; // the caller may write what waves wait for
  rewind_note_outside_write(device);
  if (allocation) fill_range(allocation, address, bytes);
  if (allocation) return allocation_at(allocation, address);
  fail(&device->error, "no allocation holds %" PRIu64 " bytes at 0x%" PRIx64, bytes, address);
  return NULL;
}
