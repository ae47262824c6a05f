// A hash table with a lock for each bucket.
#include "mix.h"

KERNEL bucket_locks(GLOBAL int *lock, unsigned n, GLOBAL int *value) {
  unsigned h = mix(GROUP * 256 + TID) % n;
  for (int done = 0; !done;) {
    if (exchange(lock + h, 1, ACQUIRE, DEVICE) == 0) {
      value[h] += 1;
      release_fence();
      store(lock + h, 0, RELAXED, DEVICE);
      done = 1;
    }
    __builtin_amdgcn_wave_barrier();
  }
}
