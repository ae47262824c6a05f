// What a kernel descriptor means on its target (AMDGPUUsage, "Kernel Descriptor").
#include "isa/program.h"

enum {
  PROPERTY_WAVE32 = 10,
  RSRC1_WGP_MODE = 29,
  RSRC3_TG_SPLIT = 16,
  SGPR_DESCRIPTOR_GRANULE = 8,
};

static void count_registers(const struct kernel_descriptor *descriptor, struct isa_config *config) {
  const struct target *target = config->target;
  u32 scale = config->lanes / target->wave_size; // a wave64 register takes the room of two
  u64 declared = (bit_field(descriptor->compute_pgm_rsrc1, 0, 6) + 1) * target->vgpr_descriptor_granule / scale;
  config->declared_vgprs = (u16)MIN(declared, target->max_vgprs);
  config->allocated_vgprs = (u16)MIN(round_up(declared, target->vgpr_granule / scale), target->max_vgprs);
  if (target->has_agprs) config->agpr_base = (u16)(4 * (bit_field(descriptor->compute_pgm_rsrc3, 0, 6) + 1));
  if (!target->sgpr_granule) return;
  config->declared_sgprs = (u16)((bit_field(descriptor->compute_pgm_rsrc1, 6, 4) + 1) * SGPR_DESCRIPTOR_GRANULE);
  config->allocated_sgprs = (u16)round_up(config->declared_sgprs, target->sgpr_granule);
}

bool isa_config_of(const struct kernel *kernel, u32 options, struct isa_config *config, struct error *error) {
  const struct target *target = target_named(kernel->object->target);
  if (!target)
    return fail(error,
                "unknown target %s: this emulator models gfx90a, gfx942, gfx950, gfx103x, gfx11, gfx12 and gfx1250",
                kernel->object->target);
  const struct kernel_descriptor *descriptor = &kernel->descriptor;
  bool unlimited_registers = options & UNLIMITED_REGISTERS;
  bool other_mode = target->abi.has_tg_split ? bit_field(descriptor->compute_pgm_rsrc3, RSRC3_TG_SPLIT, 1)
                                             : !bit_field(descriptor->compute_pgm_rsrc1, RSRC1_WGP_MODE, 1);
  bool wave64 = target->has_both_wave_sizes && !bit_field(descriptor->kernel_code_properties, PROPERTY_WAVE32, 1);
  *config = (struct isa_config){
      .target = target,
      .memory = other_mode ? &target->other_mode_memory : &target->memory,
      .lanes = wave64 ? 64 : target->wave_size,
      .agpr_base = target->has_agprs ? 256 : 0,
      .declared_vgprs = target->max_vgprs,
      .allocated_vgprs = target->max_vgprs,
      .declared_sgprs = SGPR_VCC,
      .allocated_sgprs = SGPR_VCC,
      .has_stack_buffer =
          target->abi.has_scratch_descriptor && descriptor->kernel_code_properties & descriptor->compute_pgm_rsrc2 & 1,
      .id_vgprs =
          target->abi.has_separate_item_ids ? (u8)MIN(bit_field(descriptor->compute_pgm_rsrc2, 11, 2) + 1, 3) : 1,
      .unlimited_registers = unlimited_registers,
      .sums = options & FAST_SUMS ? SUMS_UNMEASURED : target->sums,
  };
  if (!unlimited_registers) count_registers(descriptor, config);
  return true;
}
