// What the workloads share. Every workgroup has 256 work-items: four waves of 64 lanes, or eight of 32.
#pragma once

#include "gpu.h"

#define SYSTEM __MEMORY_SCOPE_SYSTEM
#define BLOCK 256
#define WORKLOAD __attribute__((amdgpu_flat_work_group_size(BLOCK, BLOCK))) KERNEL
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

#if defined(__GFX9__) || defined(WAVE64)
#define LANES 64
#else
#define LANES 32
#endif
#define WAVES (BLOCK / LANES)
#define LANE (TID % LANES)
#define WAVE (TID / LANES)

#define INFINITY __builtin_inff()
#define larger __builtin_fmaxf

INLINE float exponential(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504F); }

#define from_lane(value, lane)                                                                                         \
  __builtin_bit_cast(__typeof__(value), __builtin_amdgcn_ds_bpermute(4 * (lane), __builtin_bit_cast(int, value)))

// Over each aligned run of `lanes` lanes, which all get the result.
INLINE float sum_across(float value, int lanes) {
  for (int step = 1; step < lanes; step *= 2) value += from_lane(value, LANE ^ step);
  return value;
}

INLINE float max_across(float value, int lanes) {
  for (int step = 1; step < lanes; step *= 2) value = larger(value, from_lane(value, LANE ^ step));
  return value;
}

// For one work-item: publishes what its workgroup wrote before the last barrier.
INLINE void raise_flag(GLOBAL int *flag, int value) {
  release_fence();
  store(flag, value, RELAXED, DEVICE);
}

// For one work-item, with a barrier afterwards if others are to read what was published.
INLINE int await_flag(GLOBAL int *flag) {
  int value;
  while (!(value = load(flag, RELAXED, DEVICE))) __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_fence(ACQUIRE, "agent");
  return value;
}

// For a few work-items, between two barriers: tells another device of this step, and waits until `own` tells of it.
INLINE void meet_device(GLOBAL int *others, GLOBAL int *own, int step) {
  __builtin_amdgcn_fence(RELEASE, "");
  wait_for_stores();

  store(others, step, RELAXED, SYSTEM);
  while (load(own, RELAXED, SYSTEM) < step) __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_fence(ACQUIRE, "");
}
