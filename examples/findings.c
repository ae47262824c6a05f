// A kernel for each finding of docs/findings.md. -DMENDED=1 mends them all.
#include "../tests/cases/gpu.h"

#ifndef MENDED
#define MENDED 0
#endif

KERNEL no_sync(GLOBAL int *out) {
  SHARED int tile[256];
  tile[TID] = TID;
  if (MENDED) sync();
  else keep_order();
  out[TID] = tile[255 - TID];
}

KERNEL in_flight(GLOBAL int *out) {
  SHARED int tile[256];
  tile[TID] = TID;
  if (MENDED) __builtin_amdgcn_fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(ACQUIRE, "workgroup");
  out[TID] = tile[255 - TID];
}

// The first work-item of workgroup 0 hands a value to that of workgroup 1.
static inline void hand_over(GLOBAL int *data, GLOBAL int *flag, int releases, int acquires) {
  if (TID) return;
  if (GROUP == 0) {
    *data = 7;
    if (releases) release_fence();
    else wait_for_stores();
    store(flag, 1, RELAXED, DEVICE);
  } else {
    while (!load(flag, RELAXED, DEVICE)) keep_order();
    if (acquires) __builtin_amdgcn_fence(ACQUIRE, "agent");
    keep_order();
    data[64] = *data;
  }
}

KERNEL not_written_back(GLOBAL int *data, GLOBAL int *flag) { hand_over(data, flag, MENDED, 1); }

KERNEL not_invalidated(GLOBAL int *data, GLOBAL int *flag) { hand_over(data, flag, 1, MENDED); }

KERNEL narrow_scope(GLOBAL int *counts) { fetch_add(counts + TID, 1, RELAXED, MENDED ? DEVICE : WORKGROUP); }

KERNEL stale_poll(GLOBAL int *flags) {
  if (GROUP == 0) store(flags + TID, 1, RELAXED, DEVICE);
  else
    while (!(MENDED ? load(flags + TID, RELAXED, DEVICE) : flags[TID])) keep_order();
}

KERNEL lane_conflict(GLOBAL int *out) { out[MENDED ? TID : TID / 2] = TID; }

KERNEL lost_update(GLOBAL int *counts) {
  if (MENDED) fetch_add(counts + TID / 4, 1, RELAXED, DEVICE);
  else counts[TID / 4]++;
}

KERNEL unmarked_flag(GLOBAL int *out) {
  SHARED volatile int ready;
  if (TID == 0) ready = 0;
  sync();
  if (TID == 0) ready = 1;
  if (MENDED) sync();
  if (ready) out[TID] = 1;
}

KERNEL spin(GLOBAL int *flag) {
  if (GROUP == 0 && TID == 0) store(flag + !MENDED, 1, RELAXED, DEVICE);
  if (TID < 64)
    while (!load(flag, RELAXED, DEVICE)) keep_order();
  sync();
}

KERNEL occupancy(GLOBAL int *arrived, int workgroups) {
  if (TID == 0) fetch_add(arrived, 1, RELAXED, DEVICE);
  while (load(arrived, RELAXED, DEVICE) < workgroups) keep_order();
}

KERNEL divergent(GLOBAL int *out) {
  if (MENDED) {
    sync();
  } else if (TID < 128) {
    sync();
    __asm__ volatile("; one half");
  } else {
    __asm__ volatile("; the other");
    sync();
  }
  out[TID] = 1;
}

#ifdef __GFX12__
#define signal() __builtin_amdgcn_s_barrier_signal(-1)
#define wait() __builtin_amdgcn_s_barrier_wait(-1)

KERNEL wait_alone(void) {
  if (MENDED) signal();
  wait();
}

KERNEL signal_alone(void) {
  signal();
  if (MENDED) wait();
}

KERNEL signal_twice(void) {
  signal();
  if (MENDED) wait();
  signal();
  wait();
}

#ifdef __gfx1250__
SHARED __amdgpu_named_workgroup_barrier_t named;

KERNEL not_joined(void) {
  if (MENDED) __builtin_amdgcn_s_barrier_join((void *)&named);
  sync();
  __builtin_amdgcn_s_barrier_signal_var((void *)&named, 4);
  __builtin_amdgcn_s_barrier_wait(1);
}

KERNEL not_initialized(void) {
  if (MENDED && TID < 32) __builtin_amdgcn_s_barrier_init((void *)&named, 4);
  __builtin_amdgcn_s_barrier_join((void *)&named);
  sync();
  __builtin_amdgcn_s_barrier_signal_var((void *)&named, 0);
  __builtin_amdgcn_s_barrier_wait(1);
}

KERNEL not_allocated(void) {
  if (MENDED) __builtin_amdgcn_s_barrier_signal_var((void *)&named, 4);
  else __asm__ volatile("s_barrier_signal 1");
}
#endif
#else
KERNEL missing_wait(GLOBAL int *data) {
  int value;
  __asm__ volatile("global_load_dword %0, %1, off" : "=&v"(value) : "v"(data + TID));
  if (MENDED) __asm__ volatile("s_waitcnt vmcnt(0)" : "+v"(value));
  data[TID] = value + 1;
}

KERNEL hazard(GLOBAL float *data) {
  if (MENDED) __asm__("v_rcp_f32 %0, %0\n s_nop 0\n v_add_f32 %0, 1.0, %0" : "+v"(data[TID]));
  else __asm__("v_rcp_f32 %0, %0\n v_add_f32 %0, 1.0, %0" : "+v"(data[TID]));
}

KERNEL illegal(void) {
  if (MENDED) __asm__ volatile("s_nop 0");
  else __asm__ volatile(".long 0xffffffff");
}

KERNEL unsupported(void) {
  if (MENDED) sync();
  else __asm__ volatile("ds_gws_barrier %0 gds" : : "v"(0));
}
#endif

KERNEL out_of_bounds(GLOBAL int *out, int count) {
  if (!MENDED || TID < count) out[TID] = 1;
}

KERNEL misaligned(GLOBAL char *bytes) { fetch_add((GLOBAL int *)(bytes + (MENDED ? 4 : 2)), 1, RELAXED, DEVICE); }

KERNEL uninitialized(GLOBAL int *out) {
  SHARED int tile[256];
  if (MENDED || TID < 128) tile[TID] = 1;
  sync();
  out[TID] = tile[255 - TID];
}

KERNEL inactive_lane(GLOBAL int *data) {
  int own = data[TID], left = MENDED ? __builtin_amdgcn_ds_bpermute(4 * (TID ^ 1), own) : 0;
  if (TID & 1) data[TID] = own + (MENDED ? left : __builtin_amdgcn_ds_bpermute(4 * (TID ^ 1), own));
}

KERNEL trap(GLOBAL int *out, int count) {
  if (!MENDED && count % 256) __builtin_trap();
  if (TID < count) out[TID] = 1;
}
