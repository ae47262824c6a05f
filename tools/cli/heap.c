// Registers, logs and LDS are many small blocks, and faulting them in a page at a time took a tenth of a short run.
#include "tools/cli/heap.h"

#include "support/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROOM = 64 << 20, SMALL_RUN = 512 << 10, LARGEST_BLOCK = 4 << 20 };

// The first part stays on small pages, so that a small run clears no huge one. Any step may fail, at no cost but speed.
void put_heap_on_huge_pages(void) {
#ifdef __GLIBC__
  if (!mallopt(M_ARENA_MAX, 1)) return; // a sanitizer's heap
  mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
  mallopt(M_TRIM_THRESHOLD, 2 * ROOM);
  mallopt(M_TOP_PAD, ROOM);
  sbrk((intptr_t)(-((uintptr_t)sbrk(0) + SMALL_RUN) % HUGE_PAGE)); // so that the first part ends at a huge page
  u8 *start = (u8 *)sbrk(0) + SMALL_RUN;
  void *volatile block = malloc(SMALL_RUN / 2); // grows the heap, and touches nothing past its first part
  free(block);
  u8 *end = sbrk(0);
  mallopt(M_TOP_PAD, HUGE_PAGE);
  if (start < end) madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
#endif
}
