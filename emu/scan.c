// Checks a kernel's paths with no launch.
#include "checkers/path.h"
#include "emu/device.h"

bool consan_scan(struct consan_device *device, struct consan_kernel *kernel) {
  if (!kernel || kernel->module->device != device) return fail(&device->error, "the kernel is not of this device");
  struct program *program =
      program_create(kernel->module->object, kernel->kernel, decode_options(device), NULL, &device->error);
  if (!program) return false;
  size_t known = device->findings.by_identity.count;
  scan_program(program, path_checks_of(&device->options), device->scanned.count, &device->findings);
  if (device->findings.by_identity.count == known) program_destroy(program);
  else VEC_PUSH(&device->scanned, program);
  return true;
}
