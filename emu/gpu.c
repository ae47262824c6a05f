// How many workgroups a unit holds, which resource sets that limit, and how launches share a GPU.
#include "emu/gpu.h"

#include "emu/dispatch.h"

enum {
  SIMD_SGPRS = 800,        // on GFX9; later targets have enough for every wave
  NAMED_BARRIER_POOL = 64, // CDNA5 ISA 5.6.2
  RSRC3_NAMED_BARRIERS = 14,
};

u32 named_barriers_of(const struct consan_kernel *kernel) {
  u32 asked = 4 * (u32)bit_field(kernel->kernel->descriptor.compute_pgm_rsrc3, RSRC3_NAMED_BARRIERS, 3);
  return MIN(kernel->hardware.target->named_barriers, asked);
}

static void limit_to(struct occupancy *occupancy, u64 groups, const char *limit) {
  if (groups < occupancy->groups) *occupancy = (struct occupancy){(u32)groups, limit};
}

struct occupancy occupancy_of(const struct consan_kernel *kernel, u32 block, u32 dynamic_lds) {
  const struct isa_config *config = &kernel->hardware;
  const struct target *target = config->target;
  u64 lds = round_up((u64)kernel->info.lds_bytes + dynamic_lds, target->lds_granule);
  if (!block || block > MAX_BLOCK || lds > target->max_lds) return (struct occupancy){0, "the size of a workgroup"};
  // In CU mode a workgroup must fit in half of a WGP (RDNA3 ISA 2.3.1).
  u32 parts = target->has_both_wave_sizes && config->memory == &target->other_mode_memory ? 2 : 1;
  u32 simds = target->unit_simds / parts, waves = (u32)divide_up(block, config->lanes);
  u32 simd_vgprs = (u32)target->simd_vgprs * target->wave_size / config->lanes;
  struct occupancy occupancy = {target->simd_waves * simds / waves, "wave slots"};
  // LDS comes first, since LLVM asks for as many VGPRs as it leaves room for.
  if (lds) limit_to(&occupancy, target->unit_lds / parts / lds, "LDS");
  limit_to(&occupancy, simd_vgprs / config->allocated_vgprs * simds / waves, "VGPRs");
  if (target->sgpr_granule) limit_to(&occupancy, (u32)SIMD_SGPRS / config->allocated_sgprs * simds / waves, "SGPRs");
  if (waves > 1) limit_to(&occupancy, target->unit_barriers / parts, "barriers");
  if (waves > 1 && named_barriers_of(kernel))
    limit_to(&occupancy, NAMED_BARRIER_POOL / named_barriers_of(kernel), "named barriers");
  occupancy.groups *= parts;
  return occupancy;
}

uint32_t consan_kernel_occupancy(const struct consan_kernel *kernel, uint32_t block, uint32_t dynamic_lds) {
  return occupancy_of(kernel, block, dynamic_lds).groups;
}

// What every unit of a GPU has left. SIMDs are added up, so what does not fit here fits nowhere.
struct gpu {
  const struct target *target;
  i64 wave_slots, vgpr_lanes, lds_bytes;
};

static void place_groups(struct gpu *gpu, const struct dispatch *dispatch, u64 groups) {
  const struct isa_config *config = &dispatch->kernel->hardware;
  const struct work *work = &dispatch->job->work;
  gpu->wave_slots -= (i64)(groups * work->group_waves);
  gpu->vgpr_lanes -= (i64)(groups * work->group_waves * config->allocated_vgprs * config->lanes);
  gpu->lds_bytes -= (i64)(groups * round_up(work->lds_bytes, gpu->target->lds_granule));
}

// A real GPU starts all that fit, though the scheduler keeps fewer resident until they wait.
const struct dispatch *launch_in_the_way(const struct dispatch *dispatch) {
  const struct target *target = dispatch->kernel->hardware.target;
  struct gpu gpu = {target, (i64)target->unit_simds * target->simd_waves,
                    (i64)target->unit_simds * target->simd_vgprs * target->wave_size, target->unit_lds};
  place_groups(&gpu, dispatch, 1);
  VEC_EACH (entry, &dispatch->machine->running) {
    const struct dispatch *other = *entry;
    const struct work *work = &other->job->work;
    if (work->gpu != dispatch->launch.gpu || other->kernel->hardware.target != target ||
        work->number > dispatch->job->work.number)
      continue;
    place_groups(&gpu, other,
                 MIN(other->clusters - other->retired, other->occupancy) * work->cluster_groups / target->units);
    if (gpu.wave_slots < 0 || gpu.vgpr_lanes < 0 || gpu.lds_bytes < 0) return other;
  }
  return NULL;
}
