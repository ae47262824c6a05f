// What a runtime gives a kernel through its hidden arguments.
#include "tools/run/services.h"

#include "tools/common/text.h"
#include "tools/run/device_printf.h"

#include <string.h>

enum { HOSTCALL_WARMTH = 8 };
enum { HEAP_BYTES = 128 << 10 }; // the device library's table of slabs, for which zeros mean an empty heap

// ockl's mg_info.
struct grid_sync {
  u64 barrier_of_grids;
  u32 grid, grid_count;
  u64 items_before, items;
  u32 barrier[2];
  u32 workgroups;
  u32 own_barrier_of_grids[2]; // ours, for the first member to point at
};

// Clang's -mprintf-kind=buffered. Records follow this head. Each opens with 32 bits: the flags, under its size.
struct printf_head {
  u32 used, room;
};
enum { RECORD_TO_STDERR = 1, RECORD_HAS_HASH = 2, RECORD_SIZE_AT = 2 };
#define HASHED_FORMAT "0:0:" // then the hash, a comma and the format

static bool declares(const struct kernel *kernel, const char *kind) {
  for (u32 i = kernel->explicit_count; i < kernel->argument_count; i++)
    if (!strcmp(kernel->arguments[i].kind, kind)) return true;
  return false;
}

static u64 allocate_with(struct services *services, u64 bytes, const char *name, u32 flags, const void *head,
                         size_t head_size) {
  u64 address = consan_allocate(services->device, bytes, name, flags);
  if (!address) out_of_memory();
  memcpy(consan_bytes(services->device, address, head_size), head, head_size);
  return address;
}

static u64 create_grid_sync(struct services *services, const struct consan_launch *launch) {
  struct grid_sync sync = {.grid_count = 1, .items = 1, .workgroups = 1};
  for (int i = 0; i < 3; i++) {
    sync.workgroups *= MAX(launch->grid[i], 1);
    sync.items *= (u64)MAX(launch->grid[i], 1) * MAX(launch->block[i], 1);
  }
  u64 address = allocate_with(services, sizeof sync, "the grid barrier", 0, &sync, sizeof sync);
  *(u64 *)consan_bytes(services->device, address, sizeof(u64)) =
      address + offsetof(struct grid_sync, own_barrier_of_grids);
  return address;
}

static void release(struct services *services, const struct served_launch *served) {
  if (served->printf_buffer) consan_free(services->device, served->printf_buffer);
  if (served->grid_sync) consan_free(services->device, served->grid_sync);
  if (served->end) consan_mark_destroy(served->end);
}

bool services_launch(struct services *services, u32 stream, const struct kernel *kernel, struct consan_launch launch,
                     bool is_cooperative) {
  struct consan_device *device = services->device;
  struct served_launch served = {.object = kernel->object};
  if (!services->hostcall && declares(kernel, "hidden_hostcall_buffer") &&
      !(services->hostcall = hostcall_create(device, &services->host_addresses_used, services->out)))
    out_of_memory();
  if (!services->heap && declares(kernel, "hidden_heap_v1"))
    services->heap = allocate_with(services, HEAP_BYTES, "the heap's table", CONSAN_MEMORY_UNCHECKED, "", 1);
  if (declares(kernel, "hidden_printf_buffer")) {
    served.printf_bytes = services->printf_bytes ? services->printf_bytes : SERVICES_PRINTF_BYTES;
    struct printf_head head = {.room = (u32)served.printf_bytes};
    served.printf_buffer = allocate_with(services, sizeof head + head.room, "the printf buffer",
                                         CONSAN_MEMORY_UNCHECKED, &head, sizeof head);
  }
  if (is_cooperative && declares(kernel, "hidden_multigrid_sync_arg"))
    served.grid_sync = create_grid_sync(services, &launch);
  launch.hostcall_buffer = services->hostcall ? hostcall_buffer(services->hostcall) : 0;

  launch.heap = services->heap;
  launch.printf_buffer = served.printf_buffer;
  launch.grid_sync = served.grid_sync;
  if (!consan_queue_launch(device, stream, &launch)) return release(services, &served), false;
  if (!served.printf_buffer && !served.grid_sync) return true;
  served.end = consan_mark_create(device, stream);
  VEC_PUSH(&services->launches, served);
  return true;
}

static const char *format_with_hash(const struct code_object *object, u64 hash) {
  for (u32 i = 0; i < object->printf_count; i++) {
    const char *entry = object->printf_formats[i];
    char *end;
    if (starts_with(entry, HASHED_FORMAT) && strtoull(entry + strlen(HASHED_FORMAT), &end, 16) == hash && *end == ',')
      return end + 1;
  }
  return "";
}

static void print_records(struct services *services, const struct served_launch *served) {
  struct printf_head head;
  const u8 *next = consan_bytes(services->device, served->printf_buffer, sizeof head + served->printf_bytes);
  memcpy(&head, next, sizeof head);
  next += sizeof head;
  const u8 *end = next + MIN(head.used, served->printf_bytes);
  for (u32 control; end - next >= (ptrdiff_t)(sizeof control + sizeof(u64)); next += control >> RECORD_SIZE_AT) {
    u64 hash;
    memcpy(&control, next, sizeof control);
    memcpy(&hash, next + sizeof control, sizeof hash);
    ptrdiff_t size = control >> RECORD_SIZE_AT,
              skipped = sizeof control + (control & RECORD_HAS_HASH ? sizeof hash : 0);
    if (size < skipped || size > end - next) break;
    device_printf(control & RECORD_TO_STDERR ? stderr : services->out,
                  control & RECORD_HAS_HASH ? format_with_hash(served->object, hash) : NULL, next + skipped,
                  (size_t)(size - skipped));
  }
  fflush(services->out);
}

enum consan_state services_advance(struct services *services) {
  enum consan_state state = consan_advance(services->device);
  if (services->hostcall && hostcall_serve(services->hostcall)) services->hostcall_warmth = HOSTCALL_WARMTH;
  if (state == CONSAN_WAITING && services->hostcall_warmth) services->hostcall_warmth--, state = CONSAN_BUSY;
  size_t kept = 0;
  VEC_EACH (served, &services->launches) {
    if (state != CONSAN_STOPPED && !consan_mark_reached(services->device, served->end)) {
      services->launches.items[kept++] = *served;
      continue;
    }
    if (served->printf_buffer) print_records(services, served);
    release(services, served);
  }
  services->launches.count = kept;
  return state;
}

void services_free(struct services *services) {
  VEC_EACH (served, &services->launches) release(services, served);
  VEC_FREE(&services->launches);
  hostcall_destroy(services->hostcall);
  services->hostcall = NULL;
}
