// The GPUs that we model, as data. Code asks for a property, never for a target's name.
#pragma once

#include "support/base.h"

// The instruction set, for facts that follow the encoding.
enum generation { GFX9 = 90, GFX11 = 110, GFX12 = 120, GFX12_5 = 125 };

// How far an access is coherent, or a cache operation reaches.
enum scope { SCOPE_WAVE, SCOPE_GROUP, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_SYSTEM };

// The caches that can hold a stale line. NEAR belongs to a compute unit; FAR is shared, but not by the whole device.
enum cache { CACHE_NEAR, CACHE_FAR, CACHE_SCALAR, CACHE_COUNT };

// What the memory system does with no help from the code (AMDGPUUsage, "Memory Model").
struct memory_rules {
  bool group_shares_cache;   // a workgroup has one NEAR cache, so plain accesses are coherent within it
  bool group_keeps_order;    // its vector accesses stay in the order of issue, so a barrier needs no wait for them
  bool writes_through;       // a completed store is visible to the device
  bool stores_have_no_scope; // an atomic store is encoded like a plain one
  const char *write_back, *invalidate_group, *invalidate_device; // as assembly, for messages
};

// Which dependencies the hardware leaves to the code; checkers/hazard_rules.c lists them for each.
enum pipeline { PIPELINE_CDNA3, PIPELINE_CDNA4, PIPELINE_RDNA3, PIPELINE_RDNA3_5, PIPELINE_RDNA4, PIPELINE_CDNA5 };

struct target {
  const char *name;
  const char *isa_like; // the target among the five main ones whose instructions this one shares
  enum generation generation;
  enum pipeline pipeline;
  u8 wave_size; // the default
  bool has_both_wave_sizes, has_agprs, has_clusters;
  bool has_fnuz_fp8; // fp8 and bf8 have one zero, one NaN and no infinity, unlike the OCP formats
  bool has_ecc;      // so a load into half a register clears the other half
  u8 named_barriers;
  u16 max_vgprs;                            // per wave, with the AGPRs
  u16 simd_vgprs;                           // in waves of the default size
  u8 vgpr_descriptor_granule, vgpr_granule; // likewise
  u8 sgpr_granule;                          // 0 where every wave gets all of them
  u8 simd_waves, unit_simds;                // a unit is what a workgroup must fit in: a CU, or a WGP
  u16 units, lds_granule;
  u32 max_lds, unit_lds; // per workgroup, and per unit
  // As compiled by default, and in the other mode that a descriptor can ask for: tgsplit, or CU mode.
  struct memory_rules memory, other_mode_memory;
};

const struct target *target_named(const char *name); // NULL if unknown
const struct target *target_at(size_t index);        // NULL past the last
