// --capture and --save-launch: a launch with a copy of all the memory that its arguments and its module's variables
// reach, taken when the earlier work of its stream has run.
#include "tools/hip/modules.h"
#include "tools/launch/launch_file.h"
#include "tools/launch/signature.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct capture {
  struct launch launch;
  const struct module *module;
  u64 base; // of the module's image
  VEC(u64) addresses;
  struct map taken; // by address
};

static bool take(struct capture *capture, u64 address, u64 bytes, const char *name, bool is_variable,
                 struct error *error) {
  if (!bytes || map_get(&capture->taken, address)) return true;
  struct buffer buffer = {.is_variable = is_variable, .shape = shape_of_bytes(bytes), .fill.kind = FILL_BYTES};
  if (!blob_copy(&buffer.fill.blob, consan_bytes(runtime.device, address, bytes), bytes, error)) return false;
  buffer.name = copy_text(name);
  launch_add_buffer(&capture->launch, buffer);
  VEC_PUSH(&capture->addresses, address);
  map_put(&capture->taken, address, capture);
  return true;
}

static bool is_variable(const struct symbol *symbol) {
  return symbol && !symbol->is_function && symbol->size && !ends_with(symbol->name, ".kd");
}

static bool take_variable(struct capture *capture, const struct symbol *symbol, struct error *error) {
  return take(capture, capture->base + symbol->address, symbol->size, symbol->name, true, error);
}

// Those that still hold what the code object gives them are left to it, with any pointers to code that they hold.
static bool take_changed_variables(struct capture *capture, struct error *error) {
  const struct code_object *object = capture->module->object;
  struct blob image = {0};
  bool ok = true;
  for (const struct symbol *symbol = object->symbols; ok && symbol < object->symbols + object->symbol_count; symbol++) {
    u64 address, bytes;
    if (!is_variable(symbol) || !consan_module_global(capture->module->loaded, symbol->name, &address, &bytes))
      continue;
    if (!image.bytes) {
      if (!blob_allocate(&image, object->image_size, error)) return false;
      capture->base = address - symbol->address;
      code_object_load(object, image.bytes, capture->base);
    }
    if (memcmp(image.bytes + symbol->address, consan_bytes(runtime.device, address, bytes), bytes) != 0)
      ok = take_variable(capture, symbol, error);
  }
  blob_free(&image);
  return ok;
}

static bool take_what_it_points_at(struct capture *capture, struct blob blob, struct error *error) {
  const struct code_object *object = capture->module->object;
  for (u64 at = 0, word; at + sizeof word <= blob.size; at += sizeof word) {
    memcpy(&word, blob.bytes + at, sizeof word);
    struct consan_allocation found;
    if (word <= UINT32_MAX) continue;
    if (capture->base && word - capture->base < object->image_size) {
      const struct symbol *symbol = code_object_symbol_at(object, word - capture->base);
      if (is_variable(symbol) && !take_variable(capture, symbol, error)) return false;
    } else if (consan_find_allocation(runtime.device, word, &found) ||
               consan_find_allocation(runtime.device, word - 1, &found)) {
      if (!take(capture, found.address, found.bytes, found.name, false, error)) return false;
    }
  }
  return true;
}

static bool take_launch(struct capture *capture, const struct kernel *kernel, const struct consan_launch *from,
                        struct error *error) {
  struct launch *launch = &capture->launch;
  *launch = (struct launch){.dynamic_lds = from->dynamic_lds, .stack_bytes = from->stack_bytes};
  memcpy(launch->grid, from->grid, sizeof launch->grid);
  memcpy(launch->block, from->block, sizeof launch->block);
  memcpy(launch->cluster, from->cluster, sizeof launch->cluster);
  memcpy(launch->last_block, from->last_block, sizeof launch->last_block);
  bool ok = launch_set_code(launch, kernel->object->bytes, kernel->object->size, kernel->name, error) &&
            blob_copy(&launch->arguments, from->arguments, from->argument_bytes, error) &&
            take_changed_variables(capture, error) && take_what_it_points_at(capture, launch->arguments, error);
  for (size_t i = 0; ok && i < launch->buffers.count; i++)
    ok = take_what_it_points_at(capture, launch->buffers.items[i].fill.blob, error);
  if (ok) launch_find_pointers(launch, capture->addresses.items);
  return ok;
}

// DIR/000001-NAME.json, with the process's number first from the second process on.
static char *capture_path(const struct kernel *kernel) {
  char *name = short_kernel_name(kernel->plain_name, false), *folder = process_path(runtime.options.capture);
  for (char *c = name; *c; c++) *c = isalnum((u8)*c) ? *c : '_';
  struct short_text process = process_number() ? short_format("p%u-", process_number() + 1) : (struct short_text){""};
  char *path = format_text("%s/%s%06" PRIu64 "-%.100s.json", folder, process.text, ++runtime.captured, name);
  free(name);
  free(folder);
  return path;
}

static void save(const struct launch *launch, char *path) {
  struct error error;
  if (!launch_save(launch, path, &error)) process_end_refused(error.message);
  free(path);
}

void capture_launch(const struct hip_function *function, const struct consan_launch *launch, u32 stream) {
  bool saves_this = runtime.options.save_launch && process_claim("saved-launch");
  if (!saves_this && !runtime.options.capture) return;
  struct consan_mark *before = consan_mark_create(runtime.device, stream);
  run_toward(before, UINT64_MAX);
  if (!consan_mark_reached(runtime.device, before))
    tell("note", "%s is captured before the earlier work of its stream, which waits for the host",
         function->kernel->plain_name);
  consan_mark_destroy(before);
  struct capture capture = {.module = function->module};
  struct error error;
  if (!take_launch(&capture, function->kernel, launch, &error)) process_end_refused(error.message);
  if (saves_this) save(&capture.launch, process_path(runtime.options.save_launch));
  if (runtime.options.capture) save(&capture.launch, capture_path(function->kernel));
  launch_free(&capture.launch);
  VEC_FREE(&capture.addresses);
  map_free(&capture.taken);
}
