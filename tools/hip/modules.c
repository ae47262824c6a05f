// Clang's start-up code registers a fat binary for each translation unit, with its kernels and variables. Nothing is
// read from one until a kernel or a variable of its own is used.
#include "tools/hip/modules.h"

#include "tools/hip/device.h"
#include "tools/hip/streams.h"
#include "tools/launch/code_file.h"
#include "tools/report/listing.h"
#include "tools/run/host_memory.h"

#include <string.h>

struct fat_binary_wrapper {
  u32 magic, version;
  const void *bundle;
};

struct fat_binary {
  const void *bundle;
  u64 number;
  bool has_managed_variable, is_in_kpack;
  VEC(const void *) keys; // of its entries in `registered`
};

struct registration {
  struct fat_binary *binary;
  const char *name;
  bool is_function;
  u64 managed_bytes; // where this is not 0, the key is the variable's own memory
};

// These outlive a fork, unlike what is on the device.
static VEC(struct fat_binary *) binaries;
static struct map registered;
static u64 binary_count;
static VEC(struct code_object *) loaded_objects;

static bool open_image(struct code_file *file, const char *name, const void *image, struct error *error) {
  *file = (struct code_file){.path = name, .container = container_open_unsized(image, error)};
  if (file->container) file->entries = container_entries(file->container, &file->entry_count);
  return file->container;
}

// Older targets encode an atomic store like a plain one, and the oldest a volatile one too. RDNA has no write-back to
// forget.
static u32 how_much_shows(const struct target *target) {
  return target ? 1U + target->memory.marks_volatile + 2 * !target->memory.stores_have_no_scope +
                      !target->memory.writes_through
                : 0;
}

static const struct target *best_target(const struct code_file *file) {
  const struct target *best = NULL;
  for (size_t i = 0; i < file->entry_count; i++)
    if (how_much_shows(target_named(file->entries[i].target)) > how_much_shows(best))
      best = target_named(file->entries[i].target);
  return best;
}

// Closes the file.
static const struct target *offer_targets(struct code_file *file) {
  const struct target *target = best_target(file);
  for (size_t i = 0; i < file->entry_count; i++)
    if (target_named(file->entries[i].target))
      process_hold_target(file->entries[i].target, target_named(file->entries[i].target) == target);
  code_file_close(file);
  return target;
}

// The executable has a better say than its libraries. A static initializer can ask before it has registered its code.
const struct target *registered_target(void) {
  struct code_file file;
  struct blob blob;
  struct error error;
  const struct target *target = read_file("/proc/self/exe", &blob, &error) && code_file_adopt(&file, "", blob, &error)
                                    ? offer_targets(&file)
                                    : NULL;
  for (size_t i = binaries.count; i-- && !target;)
    if (!binaries.items[i]->is_in_kpack && open_image(&file, "", binaries.items[i]->bundle, &error))
      target = offer_targets(&file);
  return target;
}

static struct hip_function *function_at(struct module *module, u32 index) {
  struct hip_function *function = map_get(&module->functions, index);
  if (function) return function;
  const struct kernel *kernel = &module->object->kernels[index];
  const char *pattern = runtime.options.kernel;
  function = NEW(struct hip_function);
  *function = (struct hip_function){module, kernel, consan_module_kernel(module->loaded, kernel->name),
                                    new_handle(&runtime.functions, function),
                                    !pattern || kernel_name_matches(pattern, kernel->name, kernel->plain_name)};
  if (!function->loaded) process_end_unsupported("%s", consan_last_error(runtime.device));
  map_put(&module->functions, index, function);
  return function;
}

static struct hip_function *function_named(struct module *module, const char *name) {
  for (u32 i = 0; i < module->object->kernel_count; i++)
    if (!strcmp(module->object->kernels[i].name, name)) return function_at(module, i);
  return NULL;
}

// In a stream that no program has, so that the wait orders nothing of the program's.
static void run_constructors(struct module *module) {
  for (u32 i = 0; i < module->object->kernel_count; i++) {
    if (!module->object->kernels[i].is_constructor) continue;
    const struct hip_function *function = function_at(module, i);
    struct hip_stream *stream = private_stream();
    if (!services_launch(&runtime.services, stream_for_work(stream), function->kernel,
                         (struct consan_launch){.kernel = function->loaded}, false))
      process_end_unsupported("%s", consan_last_error(runtime.device));
    synchronize_stream(stream);
  }
}

// With no --target, the first code that is loaded decides, and a module for another target still runs.
static const char *choose_target(const struct code_file *file, bool is_registered, struct error *error) {
  const struct target *own = runtime.options.target || is_registered ? NULL : best_target(file);
  if (!runtime.target && own && !registered_target()) runtime.target = own;
  return code_file_target(file, runtime_target()->name, error) ?: own ? own->name : NULL;
}

// Closes the file. NULL if it has no code for the device, or is damaged.
static struct module *load(struct code_file *file, bool is_registered, hip_status *status, struct error *error) {
  if (!best_target(file))
    process_end_unsupported("%s has code only for targets that we do not emulate, such as %s", file->path,
                            file->entries[0].target);
  const char *target = choose_target(file, is_registered, error);
  size_t entry = 0;
  while (target && entry < file->entry_count && !code_file_serves(file, entry, target, runtime.options.features))
    entry++;
  if (entry == file->entry_count)
    fail(error, "%s has no code for %s%s", file->path, target, runtime.options.features), target = NULL;
  struct code_object *object = target ? code_file_object(file, entry, error) : NULL;
  code_file_close(file);
  *status = object ? hipSuccess : target ? hipErrorInvalidImage : hipErrorNoBinaryForGpu;
  if (!object) return NULL;
  struct module *module = NEW(struct module);
  *module =
      (struct module){.object = object, .loaded = consan_module_load(runtime.device, object->bytes, object->size)};
  if (!module->loaded) process_end_unsupported("%s", consan_last_error(runtime.device));
  VEC_PUSH(&loaded_objects, object);
  return module;
}

void add_module_listings(struct report *report) {
  VEC_EACH (object, &loaded_objects) report_add_listings(report, *object);
}

// On the device, a managed variable is a pointer to the host's memory.
static void bind_managed_variables(const struct fat_binary *binary, const struct module *module) {
  VEC_EACH (key, &binary->keys) {
    const struct registration *variable = map_get(&registered, (uintptr_t)*key);
    u64 address, bytes;
    if (!variable || !variable->managed_bytes) continue;
    consan_map_host(runtime.device, (void *)*key, variable->managed_bytes, variable->name, CONSAN_MEMORY_FINE_GRAINED);
    runtime.host_blocks++;
    if (consan_module_global(module->loaded, variable->name, &address, &bytes) && bytes == sizeof *key)
      memcpy(consan_bytes(runtime.device, address, bytes), (const void *)key, bytes);
  }
}

// Each GPU has its own copy of a module, and so of its variables.
static u64 key_on(u64 key, u32 gpu) { return key | (u64)gpu << 56; }

static struct module *module_of(const struct fat_binary *binary, u32 gpu) {
  struct module *module = map_get(&runtime.loaded_modules, key_on(binary->number, gpu));
  if (module) return module;
  if (binary->is_in_kpack)
    process_end_unsupported("the program keeps its device code in a .kpack archive, which we cannot read");
  struct code_file file;
  struct error error;
  hip_status status;
  if (!open_image(&file, "the program", binary->bundle, &error) || !(module = load(&file, true, &status, &error)))
    process_end_refused(error.message);
  map_put(&runtime.loaded_modules, key_on(binary->number, gpu), module);
  bind_managed_variables(binary, module);
  run_constructors(module);
  return module;
}

const struct hip_function *find_function_on(const void *stub_or_handle, u32 gpu) {
  u64 stub = key_on((uintptr_t)stub_or_handle, gpu + 1);
  struct hip_function *function =
      map_get(&runtime.functions, stub) ?: map_get(&runtime.functions, (uintptr_t)stub_or_handle);
  const struct registration *entry = function ? NULL : map_get(&registered, (uintptr_t)stub_or_handle);
  if (!entry || !entry->is_function) return function;
  function = function_named(module_of(entry->binary, gpu), entry->name);
  if (function) map_put(&runtime.functions, stub, function);
  return function;
}

hip_status find_symbol(const void *shadow, u64 *address, u64 *bytes) {
  const struct registration *entry = map_get(&registered, (uintptr_t)shadow);
  if (!entry || entry->is_function) return hipErrorInvalidSymbol;
  const struct module *module = module_of(entry->binary, caller.gpu);
  *address = (uintptr_t)shadow;
  *bytes = entry->managed_bytes;
  return *bytes || consan_module_global(module->loaded, entry->name, address, bytes) ? hipSuccess
                                                                                     : hipErrorInvalidSymbol;
}

// A managed variable can reach a kernel of any module, as an argument.
void load_managed_variables(void) {
  for (size_t i = 0; runtime.binaries_seen < binary_count && i < binaries.count; i++)
    if (binaries.items[i]->has_managed_variable) module_of(binaries.items[i], caller.gpu);
  runtime.binaries_seen = binary_count;
}

EXPORTED struct fat_binary *__hipRegisterFatBinary(const struct fat_binary_wrapper *wrapper) {
  runtime_lock();
  struct fat_binary *binary = NEW(struct fat_binary);
  *binary = (struct fat_binary){.bundle = wrapper->bundle,
                                .number = ++binary_count,
                                .is_in_kpack = !memcmp(&wrapper->magic, "HIPK", sizeof wrapper->magic)};
  VEC_PUSH(&binaries, binary);
  runtime_unlock();
  return binary;
}

// A template's kernel is registered by each translation unit that uses it, and the first serves.
static void add_registration(const void *key, struct registration registration) {
  runtime_lock();
  if (!map_get(&registered, (uintptr_t)key)) {
    struct registration *kept = NEW(struct registration);
    *kept = registration;
    map_put(&registered, (uintptr_t)key, kept);
    VEC_PUSH(&registration.binary->keys, key);
    registration.binary->has_managed_variable |= registration.managed_bytes > 0;
  }
  runtime_unlock();
}

// These two take more arguments, which say nothing that the code object does not.
EXPORTED void __hipRegisterFunction(struct fat_binary *binary, const void *stub, const char *name) {
  add_registration(stub, (struct registration){binary, name, .is_function = true});
}

EXPORTED void __hipRegisterVar(struct fat_binary *binary, const void *shadow, const char *name) {
  add_registration(shadow, (struct registration){.binary = binary, .name = name});
}

EXPORTED void __hipRegisterManagedVar(struct fat_binary *binary, void **pointer, const void *initial, const char *name,
                                      size_t bytes) {
  static u64 addresses_used = 1ULL << 43; // apart from those that a device hands out
  if (!(*pointer = host_memory_allocate(&addresses_used, MAX(bytes, 1), false))) out_of_memory();
  memcpy(*pointer, initial, bytes);
  add_registration(*pointer, (struct registration){binary, name, .managed_bytes = MAX(bytes, 1)});
}

// Declaring a texture is harmless. Binding one is among the calls that we lack.
EXPORTED void __hipRegisterTexture(void) {}
EXPORTED void __hipRegisterSurface(void) {}

EXPORTED void __hipUnregisterFatBinary(struct fat_binary *binary) {
  runtime_lock();
  VEC_EACH (key, &binary->keys) {
    free(map_get(&registered, (uintptr_t)*key));
    map_remove(&registered, (uintptr_t)*key);
    for (u32 gpu = 0; gpu < gpu_count(); gpu++) map_remove(&runtime.functions, key_on((uintptr_t)*key, gpu + 1));
  }
  size_t at = binaries.count - 1;
  while (binaries.items[at] != binary) at--;
  memmove((void *)(binaries.items + at), (void *)(binaries.items + at + 1), (--binaries.count - at) * sizeof binary);
  VEC_FREE(&binary->keys);
  free(binary);
  runtime_unlock();
}

// A program may expect the error, so the cause is only told.
static hip_status load_module(void **handle, const char *path, const void *image) {
  if (!handle || (!path && !image)) return hipErrorInvalidValue;
  struct code_file file;
  struct blob blob = {0};
  struct error error;
  hip_status status = path && !read_file(path, &blob, &error) ? hipErrorFileNotFound : hipErrorInvalidImage;
  bool is_open = status == hipErrorInvalidImage &&
                 (path ? code_file_adopt(&file, path, blob, &error) : open_image(&file, "the module", image, &error));
  struct module *module = is_open ? load(&file, false, &status, &error) : NULL;
  if (!module) return tell("note", "%s: %s", caller.call, error.message), status;
  *handle = new_handle(&runtime.module_handles, module);
  run_constructors(module);
  return hipSuccess;
}

static struct module *find_module(const void *handle) { return map_get(&runtime.module_handles, (uintptr_t)handle); }

static hip_status unload_module(const void *handle) {
  struct module *module = find_module(handle);
  if (!module) return hipErrorInvalidHandle;
  map_remove(&runtime.module_handles, (uintptr_t)handle);
  MAP_EACH (entry, &module->functions)
    map_remove(&runtime.functions, (uintptr_t)((struct hip_function *)entry->value)->handle);
  VEC_PUSH(&runtime.unloaded_modules, module);
  return hipSuccess;
}

static hip_status get_function(void **handle, struct module *module, const char *name) {
  if (!handle || !name || !*name) return hipErrorInvalidValue;
  if (!module) return hipErrorInvalidHandle;
  const struct hip_function *function = function_named(module, name);
  return function ? ANSWER(handle, function->handle) : hipErrorNotFound;
}

static hip_status get_global(u64 *address, u64 *bytes, const struct module *module, const char *name) {
  u64 unwanted;
  if ((!address && !bytes) || !name || !*name) return hipErrorInvalidValue;
  if (!module) return hipErrorInvalidHandle;
  return consan_module_global(module->loaded, name, address ?: &unwanted, bytes ?: &unwanted) ? hipSuccess
                                                                                              : hipErrorNotFound;
}

HIP_CALL(hipModuleLoad, (void **module, const char *path), load_module(module, path, NULL))
HIP_CALL(hipModuleLoadData, (void **module, const void *image), load_module(module, NULL, image))
HIP_CALL(hipModuleLoadDataEx, (void **module, const void *image), load_module(module, NULL, image))
HIP_CALL(hipModuleLoadFatBinary, (void **module, const void *image), load_module(module, NULL, image))
HIP_CALL(hipModuleUnload, (void *module), unload_module(module))
HIP_CALL(hipModuleGetFunction, (void **function, void *module, const char *name),
         get_function(function, find_module(module), name))
HIP_CALL(hipModuleGetGlobal, (u64 * address, u64 *bytes, void *module, const char *name),
         get_global(address, bytes, find_module(module), name))
HIP_CALL(hipGetFuncBySymbol, (void **function, const void *stub),
         find_function(stub) ? ANSWER(function, find_function(stub)->handle) : hipErrorInvalidDeviceFunction)
HIP_CALL(hipGetSymbolAddress, (u64 * address, const void *symbol),
         address ? find_symbol(symbol, address, &(u64){0}) : hipErrorInvalidValue)
HIP_CALL(hipGetSymbolSize, (u64 * bytes, const void *symbol),
         bytes ? find_symbol(symbol, &(u64){0}, bytes) : hipErrorInvalidValue)
