// Runs a launch on an emulated device, through the public API.
#include "tools/run/emulate.h"

#include "tools/report/from_device.h"
#include "tools/run/filling.h"
#include "tools/run/progress.h"

#include <string.h>

static FILE *kernel_output;

void let_kernels_print_to(FILE *out) { kernel_output = out; }

static bool fail_on(struct consan_device *device, struct error *error) {
  return fail(error, "%s", consan_last_error(device));
}

static bool place_buffer(struct consan_device *device, struct consan_module *module, const struct buffer *buffer,
                         u32 flags, u64 *address, struct error *error) {
  u64 bytes = shape_bytes(&buffer->shape), declared;
  if (!buffer->is_variable) {
    flags |= buffer->fill.kind == FILL_UNINITIALIZED ? CONSAN_MEMORY_UNINITIALIZED : 0;
    *address = consan_allocate(device, bytes, buffer->name, flags);
    return *address || fail_on(device, error);
  }
  if (!consan_module_global(module, buffer->name, address, &declared)) return fail_on(device, error);
  return check_variable_size(buffer, declared, error);
}

static bool place_buffers(struct emulation *emulation, struct consan_module *module, const struct launch *launch,
                          struct error *error) {
  struct launch_memory *memory = &emulation->memory;
  for (u32 i = 0; i < launch->buffers.count; i++) {
    const struct buffer *buffer = &launch->buffers.items[i];
    if (!place_buffer(emulation->device, module, buffer, launch->devices > 1 ? CONSAN_MEMORY_FINE_GRAINED : 0,
                      &memory->addresses[i], error))
      return fail_within(error, "%s", buffer->name);
  }
  for (u32 i = 0; i < launch->buffers.count; i++) {
    const struct buffer *buffer = &launch->buffers.items[i];
    u64 bytes = shape_bytes(&buffer->shape);
    if (!bytes) continue;
    memory->bytes[i] = consan_bytes(emulation->device, memory->addresses[i], bytes);
    if (!memory->bytes[i]) return fail_on(emulation->device, error);
  }
  return true;
}

struct submission {
  struct services *services;
  const struct launch *launch;
  struct consan_launch *request;
  u8 *arguments;
  bool ok;
};

// This decodes the kernel, which takes about as long as filling a few buffers.
static void submit(void *context) {
  struct submission *submission = context;
  const struct launch *launch = submission->launch;
  for (u32 gpu = 0; gpu < MAX(launch->devices, 1) && submission->ok; gpu++) {
    if (launch->rank_argument)
      memcpy(submission->arguments + launch->kernel->arguments[launch->rank_argument - 1].offset, &gpu, sizeof gpu);
    submission->request->gpu = gpu;
    submission->ok = services_launch(submission->services, gpu, launch->kernel, *submission->request, true);
  }
}

static bool queue(struct emulation *emulation, const struct launch *launch, u32 threads, struct error *error) {
  struct consan_device *device = emulation->device;
  struct consan_module *module = consan_module_load(device, launch->object->bytes, launch->object->size);
  struct consan_launch request = {.kernel = module ? consan_module_kernel(module, launch->kernel->name) : NULL,
                                  .dynamic_lds = launch->dynamic_lds,
                                  .stack_bytes = launch->stack_bytes};
  if (!request.kernel) return fail_on(device, error);
  struct blob arguments;
  if (!place_buffers(emulation, module, launch, error) ||
      !launch_memory_arguments(&emulation->memory, launch, &arguments, error))
    return false;
  memcpy(request.grid, launch->grid, sizeof request.grid);
  memcpy(request.block, launch->block, sizeof request.block);
  memcpy(request.cluster, launch->cluster, sizeof request.cluster);
  memcpy(request.last_block, launch->last_block, sizeof request.last_block);
  for (u32 axis = 0; axis < 3; axis++) request.global_offset[axis] = launch->global_offset[axis];
  request.dimensions = launch->dimensions;
  request.arguments = arguments.bytes;
  request.argument_bytes = (u32)arguments.size;
  struct submission submission = {&emulation->services, launch, &request, arguments.bytes, true};
  fill_buffers(&emulation->memory, launch, threads, submit, &submission);
  blob_free(&arguments);
  return submission.ok || fail_on(device, error);
}

struct output_check {
  const struct launch *launch;
  const struct launch_memory *memory;
  struct report *refused; // of the last schedule that has not met the expectations
};

static bool has_right_output(void *context, struct consan_device *other) {
  struct output_check *check = context;
  const struct launch *launch = check->launch;
  struct launch_memory memory = launch_memory_create(launch);
  for (u32 i = 0; i < launch->buffers.count; i++)
    memory.bytes[i] = consan_bytes(other, check->memory->addresses[i], shape_bytes(&launch->buffers.items[i].shape));
  struct report *report = report_create(SOURCE_EMULATED);
  bool is_right = report_expectations(report, launch, &memory, &(struct error){0}) && report->output == OUTPUT_CORRECT;
  report_destroy(is_right ? report : check->refused);
  if (!is_right) check->refused = report;
  launch_memory_free(&memory);
  return is_right;
}

bool emulate(struct emulation *emulation, const struct launch *launch, const struct consan_options *given,
             struct error *error) {
  struct consan_options settings = *given;
  struct output_check check = {launch, &emulation->memory, NULL};
  settings.gpus = launch->devices;
  settings.is_right = launch->expectations.count ? has_right_output : NULL;
  settings.is_right_context = &check;

  *emulation = (struct emulation){.device = consan_device_create(&settings), .memory = launch_memory_create(launch)};
  if (!emulation->device) return fail(error, "a launch may have at most %d devices", CONSAN_MOST_GPUS);
  emulation->services = (struct services){.device = emulation->device, .out = kernel_output ?: stderr};
  if (!queue(emulation, launch, settings.threads, error)) return false;
  bool was_interrupted = !run_with_progress(&emulation->services);
  const struct consan_report *results = consan_report(emulation->device);
  struct report *report = emulation->report = report_from_device(results, &settings, NULL);
  report->interrupted = was_interrupted;
  bool ok = report_expectations(report, launch, &emulation->memory, error);
  if (results->wrong_schedule && report->output == OUTPUT_CORRECT) {
    report->output = OUTPUT_WRONG;
    report->wrong_schedule = keep_text(&report->arena, results->wrong_schedule);
    report->expectations.count = 0;
    VEC_EACH (comparison, &check.refused->expectations)
      REPORT_ADD(report, &report->expectations, comparison_layout, *comparison);
    report_decide(report);
  }
  report_destroy(check.refused);
  return ok;
}

void emulation_free(struct emulation *emulation) {
  report_destroy(emulation->report);
  launch_memory_free(&emulation->memory);
  services_free(&emulation->services);
  if (emulation->device) consan_device_destroy(emulation->device);
  *emulation = (struct emulation){0};
}
