// Registers, logs and LDS are many small blocks, and faulting them in a page at a time took a tenth of a short run.
#include "tools/cli/heap.h"

#include "support/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROOM = 64 << 20, FILLER = 256 << 10, LARGEST_BLOCK = 4 << 20 };

// Any step may fail, at no cost but speed.
void put_heap_on_huge_pages(void) {
#ifdef __GLIBC__
  if (!mallopt(M_ARENA_MAX, 1)) return; // a sanitizer's heap
  mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
  mallopt(M_TRIM_THRESHOLD, 2 * ROOM);
  mallopt(M_TOP_PAD, ROOM);
  // A block that is never used makes the heap grow. It ends just below a huge page, which must not be touched yet.
  sbrk((intptr_t)(-((uintptr_t)sbrk(0) + FILLER) % HUGE_PAGE));
  u8 *start = (u8 *)sbrk(0) + FILLER;
  static UNUSED void *volatile filler;
  filler = malloc(FILLER - 4096);
  u8 *end = sbrk(0);
  mallopt(M_TOP_PAD, HUGE_PAGE);
  if (start < end) madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
#endif
}
