// Each workgroup reverses 256 numbers through LDS. The barrier is missing unless this is compiled with -DMENDED.
#include <gpuintrin.h>

__gpu_kernel void reverse(int *out, const int *in) {
  static __gpu_local int tile[256] __attribute__((loader_uninitialized));
  unsigned item = __gpu_thread_id_x(), first = __gpu_block_id_x() * 256;

  tile[item] = in[first + item];
#ifdef MENDED
  __gpu_sync_threads();
#endif
  out[first + item] = tile[255 - item];
}
