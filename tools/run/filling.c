// Gives a launch's buffers their first values, on several threads where they are large.
#include "tools/run/filling.h"

#include "support/pages.h"
#include "support/pool.h"

#include <stdatomic.h>

enum { WORTH_A_THREAD = 256 << 10 };

// A part is a huge page, since two threads that first touch one together each clear a copy.
struct filling {
  const struct launch_memory *memory;
  const struct launch *launch;
  void (*meanwhile)(void *);
  void *context;
  _Atomic u64 next_part; // counted through all buffers
};

// Two buffers may name one device variable, so those are filled in their order.
static u64 bytes_to_write(const struct buffer *buffer) {
  return !buffer->is_variable && fill_writes(&buffer->fill) ? shape_bytes(&buffer->shape) : 0;
}

static void fill_parts(void *context, u32 worker) {
  struct filling *filling = context;
  if (worker == 0) filling->meanwhile(filling->context);
  u64 part = filling->next_part++, first_part = 0;
  for (u32 i = 0; i < filling->launch->buffers.count; i++) {
    const struct buffer *buffer = &filling->launch->buffers.items[i];
    u64 parts = divide_up(bytes_to_write(buffer), HUGE_PAGE), elements = HUGE_PAGE / buffer->shape.type->size;
    for (; part < first_part + parts; part = filling->next_part++) {
      u64 first = (part - first_part) * elements, end = MIN(first + elements, shape_count(&buffer->shape));
      fill_write_part(&buffer->fill, buffer->shape.type, i, filling->memory->bytes[i], first, end);
    }
    first_part += parts;
  }
}

void fill_buffers(const struct launch_memory *memory, const struct launch *launch, u32 threads,
                  void (*meanwhile)(void *), void *context) {
  u64 bytes = 0;
  VEC_EACH (buffer, &launch->buffers) bytes += bytes_to_write(buffer);
  u64 useful = bytes < WORTH_A_THREAD ? 1 : 1 + divide_up(bytes, HUGE_PAGE);
  struct pool *pool = pool_create((u32)MIN(pool_size_for(threads), useful));
  pool_run(pool, fill_parts, &(struct filling){memory, launch, meanwhile, context, 0});
  pool_destroy(pool);
  for (u32 i = 0; i < launch->buffers.count; i++) {
    const struct buffer *buffer = &launch->buffers.items[i];
    if (!memory->bytes[i]) continue;
    if (buffer->is_variable) launch_memory_fill(memory, launch, i);
    else pointers_store(&buffer->pointers, memory->addresses, memory->bytes[i]);
  }
}
