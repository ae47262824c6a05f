// Host memory for kernels to see.
#include "tools/run/host_memory.h"

#include <sys/mman.h>

// Above ASan's shadow and below the device's addresses. It is only a hint: where it is taken, Linux picks another.
#define FIRST_ADDRESS 0x110000000000ULL
#define ADDRESS_RANGE 0x0e0000000000ULL
enum { GAP = 2 << 20 };

void *host_memory_allocate(u64 *used, u64 bytes, bool is_shared) {
  void *wanted = (void *)(FIRST_ADDRESS + *used % ADDRESS_RANGE);
  void *memory = mmap(wanted, bytes, PROT_READ | PROT_WRITE,
                      (is_shared ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return NULL;
  *used += round_up(bytes, GAP) + GAP;
  return memory;
}

void host_memory_free(void *memory, u64 bytes) { munmap(memory, bytes); }
