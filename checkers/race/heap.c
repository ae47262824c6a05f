// Hands out chunks of the heap for clocks and histories, from slabs that grow with the run.
#include "checkers/race/heap.h"

#include "support/pages.h"

#include <sys/mman.h>

enum { LEAST_TRIMMED = 16 << 20 };

// Small runs stay clear of huge pages, which take long to zero.
static size_t slab_bytes(size_t index) { return index < 4 ? 256 << 10 : 2 << 20; }

static void add_slab(struct heap *heap) {
  size_t bytes = slab_bytes(heap->slabs.count);
  u8 *slab = pages_allocate(bytes);
  if (!slab) out_of_memory();
  VEC_PUSH(&heap->slabs, slab);
  for (; bytes; bytes -= HEAP_CHUNK) VEC_PUSH(&heap->spare, slab + bytes - HEAP_CHUNK);
}

void cursor_refill(struct heap_cursor *cursor) {
  struct heap *heap = cursor->heap;
  pthread_mutex_lock(&heap->lock);
  if (!heap->spare.count) add_slab(heap);
  cursor->next = heap->spare.items[--heap->spare.count];
  VEC_PUSH(&heap->used, cursor->next);
  pthread_mutex_unlock(&heap->lock);
  cursor->end = cursor->next + HEAP_CHUNK;
}

void heap_free(struct heap *heap) {
  for (size_t i = 0; i < heap->slabs.count; i++) pages_free(heap->slabs.items[i], slab_bytes(i));
  VEC_FREE(&heap->slabs);
  VEC_FREE(&heap->used);
  VEC_FREE(&heap->spare);
  pthread_mutex_destroy(&heap->lock);
}

static int by_address(const void *a, const void *b) {
  return (*(u8 *const *)a < *(u8 *const *)b) - (*(u8 *const *)a > *(u8 *const *)b);
}

void heap_trim(struct heap *heap) {
  u8 **spare = heap->spare.items;
  if (heap->spare.count * HEAP_CHUNK < LEAST_TRIMMED) return;
  qsort((void *)spare, heap->spare.count, sizeof *spare, by_address);
  for (size_t first = 0, last = 0; first < heap->spare.count; first = ++last) {
    while (last + 1 < heap->spare.count && spare[last + 1] + HEAP_CHUNK == spare[last]) last++;
    madvise(spare[last], (last - first + 1) * HEAP_CHUNK, MADV_DONTNEED);
  }
}
