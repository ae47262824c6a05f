// The table of targets. The memory rules are AMDGPUUsage's "Memory Model" for each, read backwards.
#include "isa/target.h"

#include <string.h>

// clang-format off
#define CDNA(version)                                                                                                  \
  .pipeline = PIPELINE_CDNA##version,                                                                                  \
  .generation = GFX9, .wave_size = 64, .has_agprs = true, .max_vgprs = 512, .simd_vgprs = 512, .has_ecc = true,        \
  .vgpr_descriptor_granule = 8, .vgpr_granule = 8, .sgpr_granule = 16, .simd_waves = 8, .unit_simds = 4,               \
  .memory = {.group_shares_cache = true, .group_keeps_order = true, CDNA3_FENCES},                                     \
  .other_mode_memory = {CDNA3_FENCES}
#define CDNA3_FENCES                                                                                                   \
  .write_back = "buffer_wbl2 sc1", .invalidate_group = "buffer_inv sc0", .invalidate_device = "buffer_inv sc1"

#define RDNA(...)                                                                                                      \
  .wave_size = 32, .has_both_wave_sizes = true, .max_vgprs = 256, .vgpr_descriptor_granule = 8, .simd_waves = 16,      \
  .unit_simds = 4, .lds_granule = 1024, .max_lds = 64 << 10, .unit_lds = 128 << 10,                                    \
  .memory = {.writes_through = true, __VA_ARGS__},                                                                     \
  .other_mode_memory = {.group_shares_cache = true, .group_keeps_order = true, .writes_through = true, __VA_ARGS__}
#define RDNA3 .pipeline = PIPELINE_RDNA3, GFX11_FAMILY
#define RDNA3_5 .pipeline = PIPELINE_RDNA3_5, GFX11_FAMILY
#define GFX11_FAMILY                                                                                                   \
  .generation = GFX11, .isa_like = "gfx1100",                                                                          \
  RDNA(.stores_have_no_scope = true, .invalidate_group = "buffer_gl0_inv",                                             \
       .invalidate_device = "buffer_gl1_inv; buffer_gl0_inv")
#define RDNA4                                                                                                          \
  .generation = GFX12, .isa_like = "gfx1201", .pipeline = PIPELINE_RDNA4,                                              \
  RDNA(.invalidate_group = "global_inv scope:SCOPE_SE", .invalidate_device = "global_inv scope:SCOPE_DEV")

#define CDNA5_MEMORY                                                                                                   \
  {.group_shares_cache = true, .write_back = "global_wb scope:SCOPE_DEV",                                              \
   .invalidate_group = "global_inv scope:SCOPE_SE", .invalidate_device = "global_inv scope:SCOPE_DEV"}

#define LDS(granule, bytes) .lds_granule = (granule), .max_lds = (bytes), .unit_lds = (bytes)
#define LARGE_FILE .simd_vgprs = 1536, .vgpr_granule = 24
#define SMALL_FILE .simd_vgprs = 1024, .vgpr_granule = 16

// `units` is that of the largest product with the chip; a generic target takes its smallest member's figures.
static const struct target targets[] = {
  {"gfx942",         CDNA(3), .isa_like = "gfx942", .units = 304, .has_fnuz_fp8 = true, LDS(512, 64 << 10)},
  {"gfx950",         CDNA(4), .isa_like = "gfx950", .units = 256, LDS(1280, 160 << 10)},
  {"gfx9-4-generic", CDNA(3), .isa_like = "gfx942", .units = 256, LDS(512, 64 << 10)},
  {"gfx1100",        RDNA3, LARGE_FILE, .units = 48},
  {"gfx1101",        RDNA3, LARGE_FILE, .units = 30},
  {"gfx1102",        RDNA3, SMALL_FILE, .units = 16},
  {"gfx1103",        RDNA3, SMALL_FILE, .units = 6},
  {"gfx1150",        RDNA3_5, SMALL_FILE, .units = 8},
  {"gfx1151",        RDNA3_5, LARGE_FILE, .units = 20},
  {"gfx11-generic",  RDNA3, SMALL_FILE, .units = 6},
  {"gfx1200",        RDNA4, LARGE_FILE, .units = 16},
  {"gfx1201",        RDNA4, LARGE_FILE, .units = 32},
  {"gfx12-generic",  RDNA4, LARGE_FILE, .units = 16},
  {"gfx1250",        .isa_like = "gfx1250", .generation = GFX12_5, .wave_size = 32, .has_ecc = true,
   .has_clusters = true, .named_barriers = 16, .max_vgprs = 1024, .simd_vgprs = 1024, .vgpr_descriptor_granule = 16,
   .vgpr_granule = 16, .simd_waves = 16, .unit_simds = 4, .units = 256, LDS(2048, 320 << 10),
   .pipeline = PIPELINE_CDNA5, .memory = CDNA5_MEMORY, .other_mode_memory = CDNA5_MEMORY},
};
// clang-format on

const struct target *target_at(size_t index) { return index < COUNT_OF(targets) ? &targets[index] : NULL; }

const struct target *target_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(targets); i++)
    if (!strcmp(targets[i].name, name)) return &targets[i];
  return NULL;
}
