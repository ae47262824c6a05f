// What a kernel finds when it starts (AMDGPUUsage, "Initial Kernel Execution State").
#include "emu/dispatch.h"

#include "emu/gpu.h"
#include "emu/resident.h"

// Offsets in a launch's one allocation. Compilers load arguments in runs that pass their end.
enum { PACKET_AT = 0, QUEUE_AT = 256, QUEUE_APERTURES = 0x40, ARGUMENTS_AT = 512, ARGUMENT_SLACK = 256 };

// The HSA kernel dispatch packet.
struct packet {
  u16 header, dimensions, block[3], reserved;
  u32 grid_items[3], scratch_bytes, lds_bytes;
  u64 descriptor, arguments;
};
enum { KERNEL_DISPATCH_PACKET = 2 };

static u32 full_groups(const struct consan_launch *launch, u32 axis) {
  return launch->grid[axis] - (launch->last_block[axis] != 0);
}

static u64 hidden_value(const struct dispatch *dispatch, const char *kind) {
  const struct consan_launch *launch = &dispatch->launch;
  u32 axis = MIN((u8)(kind[strlen(kind) - 1] - 'x'), 2U);
  const struct {
    const char *prefix;
    u64 value;
  } values[] = {
      {"hidden_block_count_", full_groups(launch, axis)},
      {"hidden_group_size_", launch->block[axis]},
      {"hidden_remainder_", launch->last_block[axis]},
      {"hidden_global_offset_", launch->global_offset[axis]},
      {"hidden_grid_dims", launch->dimensions},
      {"hidden_dynamic_lds_size", launch->dynamic_lds},
      {"hidden_hostcall_buffer", launch->hostcall_buffer},
      {"hidden_printf_buffer", launch->printf_buffer},
      {"hidden_heap_v1", launch->heap},
      {"hidden_multigrid_sync_arg", launch->grid_sync},
      {"hidden_queue_ptr", dispatch->packet->address + QUEUE_AT},
      {"hidden_private_base", PRIVATE_APERTURE},
      {"hidden_shared_base", SHARED_APERTURE},
  };
  for (size_t i = 0; i < COUNT_OF(values); i++)
    if (starts_with(kind, values[i].prefix)) return values[i].value;
  return 0;
}

static void write_packet(struct dispatch *dispatch, const void *arguments) {
  const struct consan_launch *launch = &dispatch->launch;
  const struct kernel *kernel = dispatch->kernel->kernel;
  u8 *bytes = dispatch->packet->host;
  struct packet packet = {.header = KERNEL_DISPATCH_PACKET,
                          .dimensions = (u16)launch->dimensions,
                          .scratch_bytes = dispatch->kernel->info.scratch_bytes,
                          .lds_bytes = dispatch->kernel->info.lds_bytes + launch->dynamic_lds,
                          .descriptor = dispatch->kernel->module->base + kernel->descriptor_address,
                          .arguments = dispatch->packet->address + ARGUMENTS_AT};
  for (u32 axis = 0; axis < 3; axis++) {
    packet.block[axis] = (u16)launch->block[axis];
    packet.grid_items[axis] = full_groups(launch, axis) * launch->block[axis] + launch->last_block[axis];
  }
  memcpy(bytes + PACKET_AT, &packet, sizeof packet);
  memcpy(bytes + QUEUE_AT + QUEUE_APERTURES, (u32[]){SHARED_APERTURE, PRIVATE_APERTURE}, 2 * sizeof(u32));
  if (launch->argument_bytes) memcpy(bytes + ARGUMENTS_AT, arguments, launch->argument_bytes);
  for (u32 i = kernel->explicit_count; i < kernel->argument_count; i++) {
    const struct kernel_argument *argument = &kernel->arguments[i];
    u64 value = *argument->kind ? hidden_value(dispatch, argument->kind) : 0;
    memcpy(bytes + ARGUMENTS_AT + argument->offset, &value, MIN(argument->size, sizeof value));
  }
  if (!kernel->has_mesa_arguments) return;
  const u64 *offset = launch->global_offset;
  u32 words[] = {launch->dimensions, (u32)offset[0], (u32)offset[1], (u32)offset[2]};
  memcpy(bytes + ARGUMENTS_AT + kernel->arguments[kernel->explicit_count].offset, words, sizeof words);
}

// The high half of the scratch descriptor: no limit, and each lane's dwords a wave's width apart.
static u64 scratch_layout(const struct dispatch *dispatch) {
  enum { INDEX_STRIDE = 21, ADD_TID = 1 << 23 };
  return (u64)(ADD_TID | (dispatch->kernel->program->config.lanes == 64 ? 3 : 2) << INDEX_STRIDE) << 32 | UINT32_MAX;
}

static void set_user_sgprs(struct dispatch *dispatch) {
  const struct kernel_descriptor *descriptor = &dispatch->kernel->kernel->descriptor;
  u64 base = dispatch->packet->address;
  // In the order of their bits in kernel_code_properties.
  const struct {
    u32 count;
    u64 value, more;
  } offered[] = {{4, SCRATCH_BACKING | 1ULL << 63, scratch_layout(dispatch)},
                 {2, base + PACKET_AT, 0},
                 {2, base + QUEUE_AT, 0},
                 {2, base + ARGUMENTS_AT, 0},
                 {2, dispatch->machine->next_work, 0},
                 {2, SCRATCH_BACKING, 0},
                 {1, descriptor->private_segment_fixed_size, 0}};
  u32 *sgpr = dispatch->first_state.sgpr, next = 0;
  EACH_BIT (i, descriptor->kernel_code_properties & low_bits(COUNT_OF(offered)))
    for (u32 word = 0; word < offered[i].count; word++)
      sgpr[next++] = (u32)((word < 2 ? offered[i].value : offered[i].more) >> 32 * (word % 2));
  u32 count =
      (u32)bit_field(descriptor->compute_pgm_rsrc2, 1, dispatch->kernel->hardware.target->abi.user_sgpr_count_bits);
  u64 from = ARGUMENTS_AT + 4 * bit_field(descriptor->kernarg_preload, 7, 9);
  for (u64 left = bit_field(descriptor->kernarg_preload, 0, 7);
       left && next < count && from + 4 <= dispatch->packet->bytes; left--, from += 4)
    memcpy(&sgpr[next++], dispatch->packet->host + from, 4);
  dispatch->first_system_sgpr = count;
}

static void set_first_state(struct dispatch *dispatch) {
  const struct program *program = dispatch->kernel->program;
  const struct target *target = program->config.target;
  u32 rsrc1 = program->kernel->descriptor.compute_pgm_rsrc1;
  struct wave *wave = &dispatch->first_state;
  garbage_fill(&dispatch->machine->garbage, wave->sgpr, SGPR_EXEC * sizeof(u32), dispatch->machine->next_work);
  set_sgpr_pair(wave, SGPR_SHARED_BASE, (u64)SHARED_APERTURE << 32);
  set_sgpr_pair(wave, SGPR_SHARED_LIMIT, (u64)SHARED_APERTURE << 32 | UINT32_MAX);
  set_sgpr_pair(wave, SGPR_PRIVATE_BASE, (u64)PRIVATE_APERTURE << 32);
  set_sgpr_pair(wave, SGPR_PRIVATE_LIMIT, (u64)PRIVATE_APERTURE << 32 | UINT32_MAX);
  set_sgpr_pair(wave, SGPR_FLAT_SCRATCH_BASE, (u64)PRIVATE_APERTURE << 32);
  set_user_sgprs(dispatch);
  wave->lanes = program->config.lanes;
  wave->all_lanes = low_bits(wave->lanes);
  wave->vgprs = program->used_vgprs;
  wave->code_base = dispatch->kernel->module->base;
  wave->mode = (u32)(bit_field(rsrc1, 12, 8) | bit_field(rsrc1, 26, 1) << MODE_FP16_OVERFLOW);
  if (target->abi.has_ieee_mode)
    wave->mode |= (u32)(bit_field(rsrc1, 21, 1) << MODE_DX10_CLAMP | bit_field(rsrc1, 23, 1) << MODE_IEEE);
  wave->identity.lds_bytes = dispatch->lds_allocated;
  wave->constants = (struct constant_bytes){dispatch->packet->address, dispatch->packet->bytes, dispatch->packet->host};
  wave->access = port_access;
  if (watches_gangs(dispatch->watch) && dispatch->machine->model->gang_access) wave->gang_access = port_gang_access;
  wave->reads_inactive = port_reads_inactive;
  wave->indexed = port_indexed;
}

// v0 holds x, y and z in ten bits each. Returns how many work-items there are.
static u32 list_items(const struct dispatch *dispatch, const u32 size[3], u32 *ids) {
  u32 axes = (u32)bit_field(dispatch->kernel->kernel->descriptor.compute_pgm_rsrc2, 11, 2) + 1, count = 0;
  for (u32 z = 0; z < size[2]; z++)
    for (u32 y = 0; y < size[1]; y++)
      for (u32 x = 0; x < size[0]; x++) ids[count++] = (x | y << 10 | z << 20) & (u32)low_bits(10 * axes);
  memset(ids + count, 0, (round_up(count, MAX_LANES) - count) * sizeof *ids);
  return count;
}

bool abi_prepare(struct dispatch *dispatch, const void *arguments) {
  struct consan_device *machine = dispatch->machine;
  const struct consan_kernel *kernel = dispatch->kernel;
  const struct target *target = kernel->hardware.target;
  u64 bytes = ARGUMENTS_AT + (u64)MAX(kernel->kernel->kernarg_size, dispatch->launch.argument_bytes) + ARGUMENT_SLACK;
  dispatch->packet = memory_allocate(&machine->memory, bytes, "the kernel's arguments", FOR_RUNTIME, &machine->error);
  if (!dispatch->packet) return false;
  dispatch->packet->writable_from = bytes;
  machine_adopt(machine, dispatch->packet, CONSAN_MEMORY_UNCHECKED);
  dispatch->lds_allocated =
      (u32)round_up((u64)kernel->info.lds_bytes + dispatch->launch.dynamic_lds, target->lds_granule);
  dispatch->named_barriers = named_barriers_of(kernel);
  write_packet(dispatch, arguments);
  set_first_state(dispatch);
  const u32 *block = dispatch->launch.block;
  dispatch->item_ids = allocate_raw(round_up((u64)block[0] * block[1] * block[2], MAX_LANES) * sizeof(u32));
  list_items(dispatch, block, dispatch->item_ids);
  return true;
}

const void *abi_arguments(const struct dispatch *dispatch) { return dispatch->packet->host + ARGUMENTS_AT; }

static void set_trap_sgprs(const struct dispatch *dispatch, struct wave *wave, const u32 id[3]) {
  enum { GRID_YZ_VALID = 1 << 30 };
  const struct work *work = &dispatch->job->work;
  u32 *ttmp = &wave->sgpr[SGPR_TTMP], cluster[3] = {id[0], id[1], id[2]};
  ttmp[6] = (work->cluster_groups - 1) << 24;
  for (u32 axis = 0; axis < 3 && work->cluster_groups > 1; axis++) {
    cluster[axis] = id[axis] / work->cluster[axis];
    ttmp[6] |= (id[axis] % work->cluster[axis] | (work->cluster[axis] - 1) << 12) << 4 * axis;
  }
  ttmp[7] = cluster[1] | cluster[2] << 16;
  ttmp[8] = wave->identity.wave_in_group << 25 | GRID_YZ_VALID;
  ttmp[9] = cluster[0];
}

// Where a kernel wants its system registers.
struct system_sgprs {
  u32 first, wanted, number_bit;
  bool has_scratch_offset;
};

static struct system_sgprs system_sgprs_of(const struct dispatch *dispatch) {
  const struct abi_rules *abi = &dispatch->kernel->hardware.target->abi;
  u32 rsrc2 = dispatch->kernel->kernel->descriptor.compute_pgm_rsrc2;
  return (struct system_sgprs){dispatch->first_system_sgpr, (u32)bit_field(rsrc2, 7, 4), abi->wave_number_bit,
                               abi->has_scratch_descriptor && rsrc2 & 1};
}

static void set_system_sgprs(struct system_sgprs system, struct wave *wave, const u32 id[3], u32 number, u32 waves) {
  u32 *next = &wave->sgpr[system.first];
  EACH_BIT (axis, system.wanted & 7) *next++ = id[axis];
  if (system.wanted >> 3) *next++ = (u32)!number << 31 | number << system.number_bit | waves;
  if (system.has_scratch_offset) *next = number * WAVE_SCRATCH_BYTES;
}

static void separate_item_ids(const struct dispatch *dispatch, const struct wave *wave) {
  for (u32 axis = dispatch->kernel->program->config.id_vgprs; axis--;)
    for (u32 lane = 0; axis < wave->vgprs && lane < wave->lanes; lane++)
      wave->vgpr[axis * wave->lanes + lane] = (u32)bit_field(wave->vgpr[lane], 10 * axis, 10);
}

// The wave began as a copy of `first`, and this puts back all that an instruction of the program could have changed.
static void reset_wave(struct wave *restrict wave, const struct wave *first, size_t used_sgprs) {
  enum { SPECIAL = SGPR_FLAT_SCRATCH - SGPR_FLAT_SCRATCH % CHUNK_LANES };
  for (size_t reg = 0; reg < used_sgprs; reg += CHUNK_LANES)
    *(volatile u32x8 *)&wave->sgpr[reg] = *(const u32x8 *)&first->sgpr[reg];
  memcpy(&wave->sgpr[SPECIAL], &first->sgpr[SPECIAL], (SGPR_REAL - SPECIAL) * sizeof(u32));
  memset(&wave->sgpr[SGPR_SINK], 0, (SGPR_SLOTS - SGPR_SINK) * sizeof(u32));
  wave->progress = first->progress;
  wave->mode = first->mode;
  wave->clock = 0;
  wave->problem = NULL;
  wave->is_stepped = false;
}

void abi_start_waves(const struct dispatch *dispatch, struct group *group) {
  const struct consan_launch *launch = &dispatch->launch;
  const struct work *work = &dispatch->job->work;
  u32 id[3], size[3], fewer_ids[MAX_BLOCK], lanes = dispatch->first_state.lanes;
  work_group_id(work, group->info.serial, id);
  for (u32 axis = 0; axis < 3; axis++)
    size[axis] = id[axis] == full_groups(launch, axis) ? launch->last_block[axis] : launch->block[axis];
  u32 items = size[0] * size[1] * size[2];
  const u32 *ids = dispatch->item_ids;
  if (items != launch->block[0] * launch->block[1] * launch->block[2]) {
    list_items(dispatch, size, fewer_ids);
    ids = fewer_ids;
  }
  group->info.waves = (u32)divide_up(items, lanes);
  struct wave_identity identity = {0,
                                   group->info.waves,
                                   group->info.index_in_cluster,
                                   work->cluster_groups > 1 ? work->cluster_groups : 0,
                                   dispatch->lds_allocated,
                                   group->info.serial - work->first_group};
  const struct abi_rules abi = dispatch->kernel->hardware.target->abi;
  const struct system_sgprs system = system_sgprs_of(dispatch);
  const struct garbage *garbage = &dispatch->machine->garbage;
  const struct wave *first = &dispatch->first_state;
  size_t used_sgprs = work->program->used_sgprs, garbage_bytes = (size_t)(first->vgprs - 1) * lanes * sizeof(u32);
  for (u32 number = 0; number < identity.group_waves; number++, ids += lanes, items -= lanes) {
    struct wave *wave = &group->waves[number].wave;
    reset_wave(wave, first, used_sgprs);
    wave->identity = identity;
    wave->identity.wave_in_group = number;
    set_sgpr_pair(wave, SGPR_EXEC, low_bits(MIN(items, lanes)));
    if (abi.has_ids_in_ttmp) set_trap_sgprs(dispatch, wave, id);
    else set_system_sgprs(system, wave, id, number, identity.group_waves);
    for (size_t half = 0; half < lanes; half += 32) memcpy(wave->vgpr + half, ids + half, 32 * sizeof(u32));
    garbage_fill(garbage, wave->vgpr + lanes, garbage_bytes, group->info.serial + number);
    if (abi.has_separate_item_ids) separate_item_ids(dispatch, wave);
  }
}
