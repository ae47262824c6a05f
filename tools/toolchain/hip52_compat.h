/* Lets Debian's HIP 5.2 headers work with clang 22 and device libs 6.4. Use: -include hip52_compat.h */
#if defined(__GFX9__) || !defined(__HIP_DEVICE_COMPILE__)
#define __AMDGCN_WAVEFRONT_SIZE 64 /* clang 22 no longer predefines it */
#else
#define __AMDGCN_WAVEFRONT_SIZE 32
#endif
/* The headers' own name an intrinsic that LLVM has dropped. */
#define atomicInc hip52_atomicInc
#define atomicDec hip52_atomicDec
#include <hip/hip_runtime.h>
#undef atomicInc
#undef atomicDec
__device__ inline unsigned atomicInc(unsigned *address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__device__ inline unsigned atomicDec(unsigned *address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}

/* declared by the 5.2 headers, but does not resolve from hip.bc with clang 22 */
#define FENCE_(S)                                                                                                      \
  (o == __memory_order_acquire   ? __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, S)                                         \
   : o == __memory_order_release ? __builtin_amdgcn_fence(__ATOMIC_RELEASE, S)                                         \
                                 : __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, S))
extern "C" __device__ inline
    __attribute__((always_inline)) void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order o,
                                                                 __memory_scope s) {
  s == __memory_scope_work_group ? FENCE_("workgroup") : s == __memory_scope_device ? FENCE_("agent") : FENCE_("");
}
#undef FENCE_
/* hip_fp16.h of 5.2 expects clang's headers to declare these; clang 22's do not */
__device__ inline _Float16 __llvm_amdgcn_rcp_f16(_Float16 x) { return __builtin_amdgcn_rcph(x); }
typedef _Float16 hip52_h2 __attribute__((ext_vector_type(2)));
__device__ inline hip52_h2 __llvm_amdgcn_rcp_2f16(hip52_h2 x) {
  return {__llvm_amdgcn_rcp_f16(x.x), __llvm_amdgcn_rcp_f16(x.y)};
}

// The old device library's grid barrier is ds_gws_barrier, which gfx950 and gfx12 lack and which we do not emulate.
// This one counts in the words that a runtime provides for a cooperative launch, as newer libraries do.
extern "C" __device__ inline void __ockl_grid_sync() {
  enum { GRID_SYNC_ARGUMENT = 11, COUNTER_WORD = 8 };
  unsigned *counter = ((unsigned *const *)__builtin_amdgcn_implicitarg_ptr())[GRID_SYNC_ARGUMENT] + COUNTER_WORD;
  __syncthreads();
  if (!(threadIdx.x | threadIdx.y | threadIdx.z)) {
    unsigned groups = gridDim.x * gridDim.y * gridDim.z;
    unsigned goal =
        (__hip_atomic_fetch_add(counter, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT) / groups + 1) * groups;
    while (__hip_atomic_load(counter, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < goal) __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
}
