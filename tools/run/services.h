// What a runtime gives a kernel through its hidden arguments: hostcall, a printf buffer, a heap and a grid barrier.
#pragma once

#include "loader/code_object.h"
#include "support/vec.h"
#include "tools/run/hostcall.h"

// What a launch holds until it ends.
struct served_launch {
  struct consan_mark *end;
  const struct code_object *object;
  u64 printf_buffer, printf_bytes, grid_sync;
};

// Set the first two and zero the rest. Each service is set up when a kernel first declares it.
struct services {
  struct consan_device *device;
  FILE *out;        // the kernels' standard output
  u64 printf_bytes; // each launch's buffer; 0: SERVICES_PRINTF_BYTES
  u64 host_addresses_used;
  struct hostcall *hostcall;
  u32 hostcall_warmth; // advances left in which waves may still be busy with the last answer
  u64 heap;
  VEC(struct served_launch) launches;
};
enum { SERVICES_PRINTF_BYTES = 16 << 20 };

// consan_queue_launch, with the services that `kernel` declares. Its code object must outlive the launch.
bool services_launch(struct services *services, u32 stream, const struct kernel *kernel, struct consan_launch launch,
                     bool is_cooperative);
// consan_advance, and then all that the round asked of the host.
enum consan_state services_advance(struct services *services);
void services_free(struct services *services); // before the device's end
