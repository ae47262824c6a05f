// Checks a kernel's paths with no launch.
#include "checkers/path.h"
#include "emu/machine.h"

bool consan_scan(struct consan_device *machine, struct consan_kernel *kernel) {
  if (!kernel || kernel->module->machine != machine) return fail(&machine->error, "the kernel is not of this device");
  struct program *program =
      program_create(kernel->module->object, kernel->kernel, decode_options(machine), NULL, &machine->error);
  if (!program) return false;
  size_t known = machine->findings.by_identity.count;
  scan_program(program, path_checks_of(&machine->options), machine->scanned.count, &machine->findings);
  if (machine->findings.by_identity.count == known) program_destroy(program);
  else VEC_PUSH(&machine->scanned, program);
  return true;
}
