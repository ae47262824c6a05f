// The GPUs that we model, as data. Code asks for a property, never for a target's name.
#pragma once

#include "support/base.h"

// The instruction set. Only decoding, and the faults that encode instructions, ask for it.
enum generation { GFX9 = 90, GFX10 = 103, GFX11 = 110, GFX12 = 120, GFX12_5 = 125 };

// How far an access is coherent, or a cache operation reaches.
enum scope { SCOPE_WAVE, SCOPE_GROUP, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_SYSTEM };

enum access_kind { ACCESS_LOAD, ACCESS_STORE, ACCESS_ATOMIC };

// The caches that can hold a stale line. NEAR belongs to a compute unit; FAR is shared, but not by the whole device.
// REMOTE stands for the lines of memory that another GPU has written.
enum cache { CACHE_NEAR, CACHE_FAR, CACHE_SCALAR, CACHE_REMOTE, CACHE_COUNT };

// Memory operations that complete in order with each other, scalar ones excepted. GFX9 counts stores in QUEUE_LOAD.
enum queue { QUEUE_LOAD, QUEUE_STORE, QUEUE_LDS, QUEUE_SCALAR, QUEUE_ASYNC, QUEUE_TENSOR, QUEUE_COUNT };

// The hardware's wait counters. Before GFX12, COUNTER_LDS is lgkmcnt and also counts scalar loads and messages.
enum counter {
  COUNTER_LOAD,
  COUNTER_STORE,
  COUNTER_LDS,
  COUNTER_SCALAR,
  COUNTER_ASYNC,
  COUNTER_TENSOR,
  COUNTER_EXPORT,
  COUNTER_ADDRESS, // xcnt
  COUNTER_COUNT
};

// How a target counts the memory operations that are in flight, and how its code waits for them.
struct wait_rules {
  u8 counter[QUEUE_COUNT]; // the enum counter that counts each queue
  // How many operations of each queue can be in flight. A full counter stalls the next issue, which acts as a wait.
  // Scalar operations complete in any order, so that proves nothing about them, and theirs is UINT32_MAX.
  u32 capacity[8];
  enum queue store_queue;         // which a store joins, and a write-back
  bool loads_land_in_order;       // two vector loads write their registers in the order of issue
  bool flat_leaves_early;         // a flat access leaves the counter that it does not need at once (CDNA3 10.2.2)
  bool half_loads_write_both;     // a load into half a register may write the other half back (LLVM's d16-write-vgpr32)
  bool has_expert_mode;           // SCHED_MODE 2, in which the code must order VALU and memory instructions itself
  bool has_replay_mode;           // MODE.REPLAY_MODE, under which xcnt protects an access's registers
  const char *drain[QUEUE_COUNT]; // as assembly, for messages: the wait for all of a queue
  const char *joint_wait;         // "s_waitcnt", where one instruction waits for several counters; else NULL
  const char *name[COUNTER_COUNT]; // each counter's field in the joint wait, or else its own instruction
  const char *alu_wait;            // "s_wait_alu" or "s_waitcnt_depctr"
};

// What the memory system does with no help from the code (AMDGPUUsage, "Memory Model").
struct memory_rules {
  bool group_shares_cache; // a workgroup has one NEAR cache, so plain accesses are coherent within it
  bool group_keeps_order;  // its vector accesses stay in the order of issue, so a barrier needs no wait for them
  // But a barrier can overtake them until they have left the wave, which a wait for vm_vsrc(0) proves. LLVM has always
  // put at least that before a barrier in CU mode (llvm-project 155370; 160501 and 161638 want more only for
  // transitivity).
  bool barrier_overtakes;
  // A releasing write takes along the accesses that other waves of its workgroup issued before a barrier. AMDGPUUsage's
  // sequences for gfx90a rely on that: they have no wait before the barrier, and no write-back after it.
  bool release_covers_group;
  bool writes_through;       // a completed store is visible to the device
  bool stores_have_no_scope; // an atomic store is encoded like a plain one
  bool marks_volatile;       // by a bit of its own
  bool has_no_lds;           // tgsplit, so a flat access is a global one
  // For each enum access_kind: the widest enum scope of a source atomic that LLVM encodes with no scope bits.
  u8 unmarked_scope[3];
  // As assembly, for messages. A write-back is NULL where none is needed.
  const char *write_back, *write_back_system;
  const char *invalidate_group, *invalidate_device, *invalidate_system;
  const char *device_scope_bits, *system_scope_bits; // that make a load coherent so far
};

// The bits with which a vector access says how far it is coherent.
enum scope_bits {
  BITS_GLC,     // a load with glc passes every cache that is not coherent. Any dlc means volatile
  BITS_GLC_DLC, // glc passes the NEAR cache, and dlc the FAR one
  BITS_SC,
  BITS_SCOPE,
};

// What a wave finds when it starts, and where the descriptor says so (AMDGPUUsage, "Initial Kernel Execution State").
struct abi_rules {
  u8 user_sgpr_count_bits;     // the width of that field in compute_pgm_rsrc2
  bool has_ieee_mode;          // and DX10_CLAMP, in the descriptor and in MODE
  bool has_ids_in_ttmp;        // the workgroup's and the wave's, with 16 bits each for y and z; else in system SGPRs
  u8 wave_number_bit;          // where the wave's number lies in the workgroup's info SGPR
  bool skips_preload_prologue; // with preloaded arguments a kernel starts 256 bytes in
  bool has_scratch_descriptor; // scratch memory is a buffer, and the wave is told its offset in it
  bool has_separate_item_ids;  // in v0, v1 and v2
  bool has_tg_split;           // the other mode is tgsplit, not CU mode
};

// Which dependencies the hardware leaves to the code; checkers/hazard_rules.c lists them for each.
enum pipeline {
  PIPELINE_CDNA2,
  PIPELINE_CDNA3,
  PIPELINE_CDNA4,
  PIPELINE_RDNA2,
  PIPELINE_RDNA3,
  PIPELINE_RDNA3_5,
  PIPELINE_RDNA4,
  PIPELINE_CDNA5
};

// How matrix and dot products sum, where that has been measured on a chip; see isa/ops/chip_sum.h.
enum chip_sums { SUMS_UNMEASURED, SUMS_CDNA3, SUMS_RDNA3, SUMS_RDNA4 };

struct target {
  const char *name;
  const char *isa_like; // the target among the main ones whose instructions this one shares
  const char *generic;  // the generic target whose code it runs, or NULL
  u8 major, minor;      // its version, as HIP reports it
  enum generation generation;
  enum pipeline pipeline;
  enum scope_bits scope_bits;
  enum chip_sums sums;
  u8 wave_size; // the default
  bool has_both_wave_sizes, has_agprs, has_clusters, has_split_barriers;
  bool has_fnuz_fp8; // fp8 and bf8 have one zero, one NaN and no infinity, unlike the OCP formats
  bool flushes_sums; // no denormals in f32 atomic sums outside LDS, or in MFMA on 16-bit floats (CDNA2 7.1 and 9.1)
  bool has_ecc;      // so a load into half a register clears the other half
                // enum scope: up to which an atomic that PCIe lacks works on the host's fine-grained memory (LLVM's
                // features
  // agent-scope-fine-grained-remote-memory-atomics and emulated-system-scope-atomics).
  u8 remote_atomics;
  u8 named_barriers;

  u16 max_vgprs;                            // per wave, with the AGPRs
  u16 simd_vgprs;                           // in waves of the default size
  u8 vgpr_descriptor_granule, vgpr_granule; // likewise
  u8 sgpr_granule;                          // 0 where every wave gets all of them
  u8 simd_waves, unit_simds;                // a unit is what a workgroup must fit in: a CU, or a WGP
  u8 unit_barriers;                         // for workgroups of more than one wave
  const char *units_name;                   // "compute units" or "WGPs"
  u16 units, lds_granule;
  u32 max_lds, unit_lds; // per workgroup, and per unit
  // As compiled by default, and in the other mode that a descriptor can ask for: tgsplit, or CU mode.
  struct memory_rules memory, other_mode_memory;
  const struct wait_rules *waits;
  struct abi_rules abi;
};

const struct target *target_named(const char *name); // NULL if unknown
const struct target *target_at(size_t index);        // NULL past the last
