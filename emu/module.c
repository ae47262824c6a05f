// Code objects on a machine, and what their kernels need.
#include "emu/machine.h"

#include "emu/dispatch.h"

#include <inttypes.h>

struct consan_module *consan_module_load(struct consan_device *machine, const void *bytes, size_t size) {
  struct code_object *object = code_object_open(bytes, size, &machine->error);
  if (!object) return NULL;
  struct allocation *image = memory_allocate(&machine->memory, object->image_size, "the code object's variables",
                                             FOR_RUNTIME, &machine->error);
  if (!image) {
    code_object_close(object);
    return NULL;
  }
  code_object_load(object, image->host, image->address);
  image->writable_from = MAX(object->writable_address, 1);
  image->is_image = true;
  machine_adopt(machine, image, 0);
  struct consan_module *module = NEW(struct consan_module);
  *module = (struct consan_module){.machine = machine, .object = object, .base = image->address};
  VEC_PUSH(&machine->modules, module);
  return module;
}

void module_destroy(struct consan_module *module) {
  MAP_EACH (entry, &module->kernels) program_destroy(((struct consan_kernel *)entry->value)->program);
  map_free(&module->kernels);
  arena_free(&module->arena);
  code_object_close(module->object);
  free(module);
}

static struct consan_kernel *add_kernel(struct consan_module *module, const struct kernel *kernel) {
  struct consan_kernel *added = ARENA_NEW(&module->arena, struct consan_kernel);
  *added = (struct consan_kernel){.module = module, .kernel = kernel};
  if (!isa_config_of(kernel, 0, &added->hardware, &module->machine->error)) return NULL;
  struct consan_argument *arguments = ARENA_ARRAY(&module->arena, struct consan_argument, kernel->explicit_count);
  u32 bytes = kernel->has_unlisted_arguments ? kernel->kernarg_size : 0;
  for (u32 i = 0; i < kernel->explicit_count; i++) {
    const struct kernel_argument *argument = &kernel->arguments[i];
    arguments[i] = (struct consan_argument){argument->name, argument->kind, argument->offset, argument->size};
    bytes = MAX(bytes, argument->offset + argument->size);
  }
  added->info = (struct consan_kernel_info){
      .symbol = kernel->name,
      .name = kernel->plain_name,
      .target = added->hardware.target->name,
      .arguments = arguments,
      .argument_count = kernel->explicit_count,
      .argument_bytes = bytes,
      .wave_size = added->hardware.lanes,
      .max_block = kernel->max_block ? MIN(kernel->max_block, MAX_BLOCK) : MAX_BLOCK,
      .lds_bytes = kernel->descriptor.group_segment_fixed_size,
      .scratch_bytes = kernel->descriptor.private_segment_fixed_size,
      .vgprs = added->hardware.declared_vgprs,
  };
  return added;
}

struct consan_kernel *consan_module_kernel(struct consan_module *module, const char *symbol) {
  for (u32 index = 0; index < module->object->kernel_count; index++) {
    if (strcmp(module->object->kernels[index].name, symbol) != 0) continue;
    struct consan_kernel *kernel = map_get(&module->kernels, index);
    if (!kernel && (kernel = add_kernel(module, &module->object->kernels[index])))
      map_put(&module->kernels, index, kernel);
    return kernel;
  }
  fail(&module->machine->error, "the code object has no kernel %s", symbol);
  return NULL;
}

bool consan_module_global(struct consan_module *module, const char *symbol, uint64_t *address, uint64_t *bytes) {
  const struct symbol *found = code_object_symbol_named(module->object, symbol);
  if (!found) return fail(&module->machine->error, "the code object has no symbol %s", symbol);
  if (address) *address = module->base + found->address;
  if (bytes) *bytes = found->size;
  return true;
}

bool consan_kernel_acquires(const struct consan_kernel *kernel) {
  return kernel->program && kernel->program->uses.acquires_global;
}

const struct consan_kernel_info *consan_kernel_describe(const struct consan_kernel *kernel) { return &kernel->info; }
