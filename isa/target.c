// The table of targets. The memory rules are AMDGPUUsage's "Memory Model" for each, read backwards.
#include "isa/target.h"

#include <string.h>

// clang-format off
#define CAPACITIES(lds) {[QUEUE_LOAD] = 63, [QUEUE_STORE] = 63, [QUEUE_LDS] = (lds), [QUEUE_SCALAR] = UINT32_MAX,      \
                         [QUEUE_ASYNC] = 63, [QUEUE_TENSOR] = 63}
#define JOINT_WAITS                                                                                                    \
  .counter = {COUNTER_LOAD, COUNTER_STORE, COUNTER_LDS, COUNTER_LDS, COUNTER_ASYNC, COUNTER_TENSOR},                   \
  .loads_land_in_order = true, .joint_wait = "s_waitcnt", .name = {[COUNTER_LOAD] = "vmcnt", [COUNTER_LDS] = "lgkmcnt"},\
  .drain = {"s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0", "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(0)", "", ""},  \
  .alu_wait = "s_waitcnt_depctr"
#define SPLIT_WAITS                                                                                                    \
  .counter = {COUNTER_LOAD, COUNTER_STORE, COUNTER_LDS, COUNTER_SCALAR, COUNTER_ASYNC, COUNTER_TENSOR},                \
  .capacity = CAPACITIES(63), .store_queue = QUEUE_STORE, .alu_wait = "s_wait_alu", .has_expert_mode = true,           \
  .name = {[COUNTER_LOAD] = "s_wait_loadcnt", [COUNTER_LDS] = "s_wait_dscnt", [COUNTER_SCALAR] = "s_wait_kmcnt",       \
           [COUNTER_ADDRESS] = "s_wait_xcnt"},                                                                         \
  .drain = {"s_wait_loadcnt 0", "s_wait_storecnt 0", "s_wait_dscnt 0", "s_wait_kmcnt 0", "s_wait_asynccnt 0",          \
            "s_wait_tensorcnt 0"}
static const struct wait_rules
  cdna_waits = {JOINT_WAITS, .capacity = CAPACITIES(15), .store_queue = QUEUE_LOAD, .flat_leaves_early = true},
  rdna2_waits = {JOINT_WAITS, .capacity = CAPACITIES(63), .store_queue = QUEUE_STORE},
  rdna3_waits = {JOINT_WAITS, .capacity = CAPACITIES(63), .store_queue = QUEUE_STORE, .half_loads_write_both = true},
  rdna4_waits = {SPLIT_WAITS},
  cdna5_waits = {SPLIT_WAITS, .has_replay_mode = true};

#define UNMARKED(load, store, atomic) .unmarked_scope = {SCOPE_##load, SCOPE_##store, SCOPE_##atomic}

#define CDNA_FAMILY(version, fences)                                                                                   \
  .pipeline = PIPELINE_CDNA##version, .major = 9, .waits = &cdna_waits,                                                \
  .generation = GFX9, .wave_size = 64, .has_agprs = true, .max_vgprs = 512, .simd_vgprs = 512, .has_ecc = true,        \
  .vgpr_descriptor_granule = 8, .vgpr_granule = 8, .sgpr_granule = 16, .simd_waves = 8, .unit_simds = 4,               \
  .unit_barriers = 16, .units_name = "compute units",                                                                  \
  .abi = {.user_sgpr_count_bits = 5, .has_ieee_mode = true, .wave_number_bit = 6, .skips_preload_prologue = true,      \
          .has_tg_split = true, .has_scratch_descriptor = (version) == 2},                                             \
  .memory = {.group_shares_cache = true, .group_keeps_order = true, .release_covers_group = (version) == 2,             \
             fences(GROUP)},                                                                                           \
  .other_mode_memory = {.has_no_lds = true, fences(WAVE)}
#define CDNA(version)                                                                                                  \
  CDNA_FAMILY(version, CDNA3_FENCES), .generic = "gfx9-4-generic", .scope_bits = BITS_SC, .remote_atomics = SCOPE_DEVICE
#define CDNA2_FENCES(plain_load)                                                                                       \
  UNMARKED(plain_load, SYSTEM, SYSTEM), .writes_through = true, .stores_have_no_scope = true,                          \
  .device_scope_bits = "glc", .system_scope_bits = "glc", .write_back_system = "buffer_wbl2",                          \
  .invalidate_group = "buffer_wbinvl1_vol", .invalidate_device = "buffer_wbinvl1_vol",                                 \
  .invalidate_system = "buffer_invl2; buffer_wbinvl1_vol"
#define CDNA3_FENCES(plain_load)                                                                                       \
  UNMARKED(WAVE, WAVE, DEVICE), .device_scope_bits = "sc1", .system_scope_bits = "sc0 sc1",                            \
  .write_back_system = "buffer_wbl2 sc0 sc1", .invalidate_system = "buffer_inv sc0 sc1",                               \
  .write_back = "buffer_wbl2 sc1", .invalidate_group = "buffer_inv sc0", .invalidate_device = "buffer_inv sc1"

// RDNA3 2.3, CDNA5 2.2.
#define WGPS .unit_simds = 4, .simd_waves = 16, .unit_barriers = 32, .units_name = "WGPs"
#define RDNA(in_wgp_mode, in_cu_mode, ...)                                                                             \
  .wave_size = 32, .has_both_wave_sizes = true, .max_vgprs = 256, .vgpr_descriptor_granule = 8, WGPS,                  \
  .lds_granule = 1024, .max_lds = 64 << 10, .unit_lds = 128 << 10,                                                     \
  .memory = {.writes_through = true, in_wgp_mode, __VA_ARGS__},                                                        \
  .other_mode_memory = {.group_shares_cache = true, .group_keeps_order = true, .barrier_overtakes = true,             \
                        .writes_through = true, in_cu_mode, __VA_ARGS__}
#define RDNA3 .pipeline = PIPELINE_RDNA3, .sums = SUMS_RDNA3, GFX11_FAMILY
#define RDNA3_5 .pipeline = PIPELINE_RDNA3_5, .sums = SUMS_RDNA3, .minor = 5, GFX11_FAMILY
#define GL1_FAMILY(coherent_bits, has_bit)                                                                             \
  RDNA(UNMARKED(WAVE, SYSTEM, SYSTEM), UNMARKED(GROUP, SYSTEM, SYSTEM), .stores_have_no_scope = true,                  \
       .marks_volatile = (has_bit),                                                                                    \
       .device_scope_bits = (coherent_bits), .system_scope_bits = (coherent_bits), .invalidate_group = "buffer_gl0_inv",\
       .invalidate_device = "buffer_gl1_inv; buffer_gl0_inv", .invalidate_system = "buffer_gl1_inv; buffer_gl0_inv")
#define RDNA2                                                                                                          \
  .generation = GFX10, .isa_like = "gfx1030", .generic = "gfx10-3-generic", .major = 10, .minor = 3,                   \
  .pipeline = PIPELINE_RDNA2, .waits = &rdna2_waits, .scope_bits = BITS_GLC_DLC, GL1_FAMILY("glc dlc", false), SMALL_FILE,    \
  .abi = {.user_sgpr_count_bits = 5, .has_ieee_mode = true, .wave_number_bit = 20, .has_scratch_descriptor = true,     \
          .has_separate_item_ids = true}
#define GFX11_FAMILY                                                                                                   \
  .generation = GFX11, .isa_like = "gfx1100", .generic = "gfx11-generic", .major = 11, .waits = &rdna3_waits,          \
  .abi = {.user_sgpr_count_bits = 5, .has_ieee_mode = true, .wave_number_bit = 20}, GL1_FAMILY("glc", true)
#define GFX12_FENCES                                                                                                   \
  .device_scope_bits = "scope:SCOPE_DEV", .invalidate_group = "global_inv scope:SCOPE_SE",                             \
  .invalidate_device = "global_inv scope:SCOPE_DEV", .system_scope_bits = "scope:SCOPE_SYS",                           \
  .write_back_system = "global_wb scope:SCOPE_SYS", .invalidate_system = "global_inv scope:SCOPE_SYS"
#define RDNA4                                                                                                          \
  .sums = SUMS_RDNA4, .has_split_barriers = true, .remote_atomics = SCOPE_DEVICE, .scope_bits = BITS_SCOPE,            \
  .generation = GFX12, .isa_like = "gfx1201", .pipeline = PIPELINE_RDNA4, .generic = "gfx12-generic", .major = 12,     \
  .waits = &rdna4_waits, .abi = {.user_sgpr_count_bits = 5, .has_ids_in_ttmp = true},                                  \
  RDNA(UNMARKED(WAVE, WAVE, WAVE), UNMARKED(GROUP, GROUP, GROUP), GFX12_FENCES)

#define CDNA5_MEMORY                                                                                                   \
  {.group_shares_cache = true, UNMARKED(GROUP, GROUP, GROUP), .write_back = "global_wb scope:SCOPE_DEV", GFX12_FENCES}

#define LDS(granule, bytes) .lds_granule = (granule), .max_lds = (bytes), .unit_lds = (bytes)
#define LARGE_FILE .simd_vgprs = 1536, .vgpr_granule = 24
#define SMALL_FILE .simd_vgprs = 1024, .vgpr_granule = 16

// `units` is that of the largest product with the chip; a generic target takes its smallest member's figures.
static const struct target targets[] = {
  {"gfx90a",         CDNA_FAMILY(2, CDNA2_FENCES), .isa_like = "gfx90a", .units = 110, .flushes_sums = true,
                     LDS(512, 64 << 10)},
  {"gfx942",         CDNA(3), .minor = 4, .isa_like = "gfx942", .units = 304, .has_fnuz_fp8 = true,
                     .sums = SUMS_CDNA3, LDS(512, 64 << 10)},
  {"gfx950",         CDNA(4), .minor = 5, .isa_like = "gfx950", .units = 256, LDS(1280, 160 << 10)},
  {"gfx9-4-generic", CDNA(3), .minor = 4, .isa_like = "gfx942", .units = 256, LDS(512, 64 << 10)},
  {"gfx1030",        RDNA2, .units = 40},
  {"gfx1031",        RDNA2, .units = 20},
  {"gfx1032",        RDNA2, .units = 16},
  {"gfx1033",        RDNA2, .units = 4},
  {"gfx1034",        RDNA2, .units = 8},
  {"gfx1035",        RDNA2, .units = 6},
  {"gfx1036",        RDNA2, .units = 1},
  {"gfx10-3-generic", RDNA2, .units = 1},
  {"gfx1100",        RDNA3, LARGE_FILE, .units = 48},
  {"gfx1101",        RDNA3, LARGE_FILE, .units = 30},
  {"gfx1102",        RDNA3, SMALL_FILE, .units = 16},
  {"gfx1103",        RDNA3, SMALL_FILE, .units = 6},
  {"gfx1150",        RDNA3_5, SMALL_FILE, .units = 8},
  {"gfx1151",        RDNA3_5, LARGE_FILE, .units = 20},
  {"gfx1152",        RDNA3_5, SMALL_FILE, .units = 4},
  {"gfx1153",        RDNA3_5, SMALL_FILE, .units = 2},
  {"gfx11-generic",  RDNA3, SMALL_FILE, .units = 6},
  {"gfx1200",        RDNA4, LARGE_FILE, .units = 16},
  {"gfx1201",        RDNA4, LARGE_FILE, .units = 32},
  {"gfx12-generic",  RDNA4, LARGE_FILE, .units = 16},
  {"gfx1250",        .isa_like = "gfx1250", .major = 12, .minor = 5, .generation = GFX12_5, .wave_size = 32,
   .has_ecc = true, .has_clusters = true, .has_split_barriers = true, .named_barriers = 16, .max_vgprs = 1024, .simd_vgprs = 1024,
   .vgpr_descriptor_granule = 16, .vgpr_granule = 16, WGPS, .units = 256, LDS(2048, 320 << 10),
   .pipeline = PIPELINE_CDNA5, .memory = CDNA5_MEMORY, .other_mode_memory = CDNA5_MEMORY, .waits = &cdna5_waits,
   .scope_bits = BITS_SCOPE, .remote_atomics = SCOPE_SYSTEM, .abi = {.user_sgpr_count_bits = 6, .has_ids_in_ttmp = true}},
};
// clang-format on

const struct target *target_at(size_t index) { return index < COUNT_OF(targets) ? &targets[index] : NULL; }

const struct target *target_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(targets); i++)
    if (!strcmp(targets[i].name, name)) return &targets[i];
  return NULL;
}
