// Memory for clocks and access histories. They never change once made, so threads and shadow cells share them freely,
// and nobody frees one: between rounds, collect.c copies what is still reachable and hands the rest back.
#pragma once

#include "support/vec.h"

#include <pthread.h>

enum { HEAP_CHUNK = 8 << 10 };

struct heap {
  pthread_mutex_t lock;
  VEC(u8 *) used, spare; // chunks
  VEC(u8 *) slabs;
};

// Where one thread allocates. A zeroed one, with its heap set, is ready.
struct heap_cursor {
  struct heap *heap;
  u8 *next, *end;
};

void cursor_refill(struct heap_cursor *cursor);
void heap_trim(struct heap *heap); // gives the spare chunks' memory back to the system
void heap_free(struct heap *heap);

// `bytes` is a multiple of 8 and fits a chunk. The memory is not zeroed.
static inline void *heap_take(struct heap_cursor *cursor, size_t bytes) {
  if (UNLIKELY(bytes > (uintptr_t)cursor->end - (uintptr_t)cursor->next)) cursor_refill(cursor);
  cursor->next += bytes;
  return cursor->next - bytes;
}

static inline void *heap_copy(struct heap_cursor *cursor, const void *from, size_t bytes) {
  return __builtin_memcpy(heap_take(cursor, bytes), from, bytes);
}
