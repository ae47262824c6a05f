// Zeroed memory, from the heap or from the system.
#include "support/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

// Most of a huge page takes far longer to fault in as small ones. Less than that shares the heap's.
enum { SMALLEST_MAPPING = HUGE_PAGE / 4 * 3, PAGE = 4096, LARGEST_ON_HUGE_PAGES = 512 << 20 };

static size_t mapped_size(size_t bytes) {
  return round_up(bytes, bytes % HUGE_PAGE >= SMALLEST_MAPPING ? HUGE_PAGE : PAGE);
}

void *pages_allocate(size_t bytes) {
  if (bytes < SMALLEST_MAPPING) return calloc(1, MAX(bytes, 1));
  size_t size = mapped_size(bytes);
  u8 *mapping =
      mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  size_t before = -(uintptr_t)mapping % HUGE_PAGE;
  if (before) munmap(mapping, before);
  munmap(mapping + before + size, HUGE_PAGE - before);
  // A pool of gigabytes is often touched here and there, and each touch would then cost a huge page.
  if (size <= LARGEST_ON_HUGE_PAGES) madvise(mapping + before, size, MADV_HUGEPAGE);
  return mapping + before;
}

void pages_free(void *pages, size_t bytes) {
  if (bytes < SMALLEST_MAPPING) free(pages);
  else if (pages) munmap(pages, mapped_size(bytes));
}

void *pages_allocate_at(u64 address, size_t bytes) {
  void *wanted = (void *)address; // NOLINT(performance-no-int-to-ptr): the caller lays out this range
  void *pages = mmap(wanted, bytes + 1, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

void pages_free_at(void *pages, size_t bytes) { munmap(pages, bytes + 1); }
