// Sums eight rows. Short of registers, the author keeps four running sums in v64 to v67, which the compiler has left
// free, and does not tell it. So the kernel's descriptor asks for too few registers. -DMENDED names them as clobbers.
#include <gpuintrin.h>

#ifdef MENDED
#define KEPT "v64", "v65", "v66", "v67"
#else
#define KEPT "memory"
#endif

#define START(sum, value) __asm__ volatile("v_mov_b32 " sum ", %0" : : "v"(value) : KEPT)
#define ADD(sum, value) __asm__ volatile("v_add_f32 " sum ", %0, " sum : : "v"(value) : KEPT)

__gpu_kernel void sum_rows(float *out, const float (*rows)[64]) {
  unsigned item = __gpu_thread_id_x();
  START("v64", rows[0][item]);
  START("v65", rows[1][item]);
  START("v66", rows[2][item]);
  START("v67", rows[3][item]);
  ADD("v64", rows[4][item]);
  ADD("v65", rows[5][item]);
  ADD("v66", rows[6][item]);
  ADD("v67", rows[7][item]);
  __asm__ volatile("v_add_f32 %0, v64, v65\n v_add_f32 %0, %0, v66\n v_add_f32 %0, %0, v67" : "=v"(out[item]) : : KEPT);
}
