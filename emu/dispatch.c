// Checks a launch against its kernel and target, and settles how much of it is resident.
#include "emu/dispatch.h"

#include "checkers/guesses/guesses.h"
#include "emu/resident.h"
#include "emu/rewind.h"
#include "emu/schedules.h"
#include "emu/steps.h"

#include <inttypes.h>

enum {
  DEFAULT_STACK = 64 << 10,
  LARGEST_SCRATCH = 16 << 20,
  // The window is a constant of the kernel, never a function of the thread count.
  FIRST_WINDOW = 16,
  LARGEST_USUAL_WINDOW = 128,
  WINDOW_BYTES = 32 << 20,
};
#define MOST_GROUPS (1ULL << 40)

static u64 volume(const u32 size[3]) {
  u64 product;
  return __builtin_mul_overflow((u64)size[0] * size[1], size[2], &product) ? ~0ULL : product;
}

static void fill_defaults(struct consan_launch *launch) {
  const struct kernel *kernel = launch->kernel->kernel;
  bool has_cluster = launch->cluster[0] || launch->cluster[1] || launch->cluster[2];
  u32 used = 1;
  for (u32 axis = 0; axis < 3; axis++) {
    launch->grid[axis] = MAX(launch->grid[axis], 1);
    launch->block[axis] = MAX(launch->block[axis], 1);
    launch->cluster[axis] = MAX(has_cluster ? launch->cluster[axis] : kernel->required_cluster[axis], 1);
    if (launch->last_block[axis] == launch->block[axis]) launch->last_block[axis] = 0;
    if (launch->grid[axis] > 1 || launch->block[axis] > 1) used = axis + 1;
  }
  if (!launch->dimensions) launch->dimensions = used;
  if (!launch->stack_bytes) launch->stack_bytes = DEFAULT_STACK;
}

static bool differs_from_required(const u32 size[3], const u32 required[3]) {
  return required[0] && memcmp(size, required, 3 * sizeof(u32)) != 0;
}

static bool check_shape(const struct consan_launch *launch, struct error *error) {
  const struct consan_kernel *kernel = launch->kernel;
  const char *name = kernel->info.name, *target = kernel->info.target;
  const u32 *block = kernel->kernel->required_block, *cluster = kernel->kernel->required_cluster;
  u64 items = volume(launch->block);
  if (items > MAX_BLOCK)
    return fail(error, "a block of %" PRIu64 " work-items is too large: %s allows %u", items, target, MAX_BLOCK);
  if (differs_from_required(launch->block, block))
    return fail(error, "%s requires a block of %u,%u,%u", name, block[0], block[1], block[2]);
  if (items > kernel->info.max_block)
    return fail(error, "a block of %" PRIu64 " work-items is too large: %s was compiled for at most %u", items, name,
                kernel->info.max_block);
  if (volume(launch->cluster) > 1 && !kernel->hardware.target->has_clusters)
    return fail(error, "%s has no clusters", target);
  if (volume(launch->cluster) > MAX_CLUSTER) return fail(error, "a cluster has at most %u workgroups", MAX_CLUSTER);
  if (differs_from_required(launch->cluster, cluster))
    return fail(error, "%s requires a cluster of %u,%u,%u", name, cluster[0], cluster[1], cluster[2]);
  if (volume(launch->grid) > MOST_GROUPS) return fail(error, "the grid is too large: the limit is 2^40 workgroups");
  for (u32 axis = 0; axis < 3; axis++) {
    char letter = "xyz"[axis];
    u32 last = launch->last_block[axis] ? launch->last_block[axis] : launch->block[axis];
    if ((u64)(launch->grid[axis] - 1) * launch->block[axis] + last > UINT32_MAX)
      return fail(error, "the grid is too large: it has 2^32 work-items or more in %c", letter);
    if (axis && kernel->hardware.target->abi.has_ids_in_ttmp && launch->grid[axis] / launch->cluster[axis] > 1 << 16)
      return fail(error, "the grid is too large: %s allows 65536 workgroups in %c", target, letter);
    if (launch->grid[axis] % launch->cluster[axis])
      return fail(error, "the grid is no multiple of the cluster in %c", letter);
    if (launch->last_block[axis] > launch->block[axis])
      return fail(error, "the last block is larger than the others in %c", letter);
  }
  return true;
}

static u64 scratch_bytes(const struct consan_launch *launch) {
  return (u64)launch->kernel->info.scratch_bytes + (launch->kernel->kernel->dynamic_stack ? launch->stack_bytes : 0);
}

static bool check_resources(const struct consan_launch *launch, struct error *error) {
  const struct consan_kernel_info *info = &launch->kernel->info;
  u64 lds = (u64)info->lds_bytes + launch->dynamic_lds;
  u32 max_lds = launch->kernel->hardware.target->max_lds, items = (u32)volume(launch->block);
  if (lds > max_lds)
    return fail(error, "%s needs %" PRIu64 " bytes of LDS, and %s has %u for a workgroup", info->name, lds,
                info->target, max_lds);
  if (scratch_bytes(launch) > LARGEST_SCRATCH)
    return fail(error, "%s needs %" PRIu64 " bytes of scratch for each work-item, and the limit is %u", info->name,
                scratch_bytes(launch), LARGEST_SCRATCH);
  if (!consan_kernel_occupancy(launch->kernel, items, launch->dynamic_lds))
    return fail(error, "a block of %u work-items with %u VGPRs each does not fit a compute unit of %s", items,
                info->vgprs, info->target);
  if (launch->argument_bytes < info->argument_bytes && !launch->kernel->kernel->has_unlisted_arguments)
    return fail(error, "%s takes %u bytes of arguments, and got %u", info->name, info->argument_bytes,
                launch->argument_bytes);
  return true;
}

static struct launch_total *total_for(struct consan_device *machine, const struct consan_launch *launch) {
  const struct consan_kernel *kernel = launch->kernel;
  u64 shape = fnv1a_more(fnv1a_more(hash_mix((uintptr_t)kernel), launch->grid, sizeof launch->grid), launch->block,
                         sizeof launch->block);
  struct launch_total *total = map_get(&machine->total_by_shape, shape);
  if (total) return total;
  total = NEW(struct launch_total);
  total->dispatch = (struct consan_dispatch){
      .kernel = kernel->info.name, .target = kernel->info.target, .code_object = kernel->module->object->hash};
  memcpy(total->dispatch.grid, launch->grid, sizeof launch->grid);
  memcpy(total->dispatch.block, launch->block, sizeof launch->block);
  total->program = kernel->program;
  map_put(&machine->total_by_shape, shape, total);
  VEC_PUSH(&machine->totals, total);
  return total;
}

static void describe_work(struct work *work, const struct consan_launch *launch) {
  const struct consan_kernel_info *info = &launch->kernel->info;
  work->name = info->name;
  work->gpu = launch->gpu;
  work->program = launch->kernel->program;
  memcpy(work->grid, launch->grid, sizeof work->grid);
  memcpy(work->cluster, launch->cluster, sizeof work->cluster);
  work->cluster_groups = (u32)volume(launch->cluster);
  work->group_waves = (u32)divide_up(volume(launch->block), info->wave_size);
  work->block_width = launch->block[0];
  work->lds_bytes = info->lds_bytes + launch->dynamic_lds;
  work->scratch_bytes = (u32)scratch_bytes(launch);
}

bool consan_queue_launch(struct consan_device *machine, uint32_t stream, const struct consan_launch *given) {
  struct consan_kernel *kernel = given->kernel;
  if (!kernel || kernel->module->machine != machine)
    return fail(&machine->error, "the launch has no kernel of this device");
  if (given->gpu >= MAX(machine->options.gpus, 1)) return fail(&machine->error, "there is no GPU %u", given->gpu);
  struct consan_launch launch = *given;
  fill_defaults(&launch);
  if (!check_shape(&launch, &machine->error) || !check_resources(&launch, &machine->error)) return false;
  if (!kernel->program)
    kernel->program =
        program_create_with_guesses(kernel->module->object, kernel->kernel, decode_options(machine), &machine->error);
  return kernel->program && dispatch_queue(machine, stream, &launch);
}

bool dispatch_queue(struct consan_device *machine, u32 stream, const struct consan_launch *launch) {
  struct dispatch *dispatch = allocate_aligned(sizeof *dispatch);
  pthread_mutex_init(&dispatch->lock, NULL);
  dispatch->machine = machine;
  dispatch->kernel = launch->kernel;
  dispatch->launch = *launch;
  dispatch->watch = launch->unchecked ? &machine->no_watch : &machine->watch;
  if (!abi_prepare(dispatch, launch->arguments) ||
      !(dispatch->job = stream_append(machine, stream, JOB_LAUNCH, volume(launch->grid)))) {
    dispatch_destroy(dispatch);
    return false;
  }
  dispatch->job->dispatch = dispatch;
  describe_work(&dispatch->job->work, launch);
  dispatch->job->work.has_peers = machine->options.gpus > 1;
  u32 bytes = launch->kernel->info.argument_bytes;
  dispatch->job->work.arguments = memcpy(allocate_raw(bytes + 1), abi_arguments(dispatch), bytes);
  dispatch->total = total_for(machine, launch);
  for (u32 i = 0; i < launch->view_count; i++)
    VEC_PUSH(&dispatch->job->work.views, (struct view){launch->views[i].start, launch->views[i].end});
  dispatch->launch.view_count = 0;

  machine->progress.workgroups_queued += volume(launch->grid);
  return true;
}

static u64 greatest_common_divisor(u64 a, u64 b) {
  while (b) {
    u64 rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static void choose_order(struct dispatch *dispatch) {
  const struct policy *policy = &dispatch->policy;

  u64 count = dispatch->clusters, number = dispatch->job->work.number;
  dispatch->order_stride = policy_choose(policy, CHOOSE_CLUSTER_STRIDE, &number, count);
  dispatch->order_offset = policy_choose(policy, CHOOSE_FIRST_CLUSTER, &number, count);
  while (greatest_common_divisor(dispatch->order_stride, count) != 1) dispatch->order_stride++;
  dispatch->room = MIN(dispatch->occupancy, 1 + policy_choose(policy, CHOOSE_ROOM, &number, count));
}

u64 dispatch_admit(struct dispatch *dispatch) {
  u64 cluster = dispatch->order_offset;
  dispatch->order_offset += dispatch->order_stride;
  if (dispatch->order_offset >= dispatch->clusters) dispatch->order_offset -= dispatch->clusters;
  dispatch->admitted++;
  return dispatch->job->work.first_group + cluster * dispatch->job->work.cluster_groups;
}

void dispatch_start(struct dispatch *dispatch) {
  struct consan_device *machine = dispatch->machine;
  const struct work *work = &dispatch->job->work;
  const struct consan_launch *launch = &dispatch->launch;
  u64 fitting = (u64)consan_kernel_occupancy(dispatch->kernel, (u32)volume(launch->block), launch->dynamic_lds) *
                dispatch->kernel->hardware.target->units;
  if (machine->options.resident) fitting = MIN(fitting, machine->options.resident);
  dispatch->clusters = work->groups / work->cluster_groups;
  dispatch->occupancy = MAX(fitting / work->cluster_groups, 1);
  u64 affordable = WINDOW_BYTES / cluster_bytes(dispatch);
  schedules_begin(dispatch);
  choose_order(dispatch);
  dispatch->usual_window = MIN(dispatch->room, MAX(FIRST_WINDOW, MIN(affordable, LARGEST_USUAL_WINDOW)));
  dispatch->window = MIN(dispatch->usual_window, FIRST_WINDOW);
  dispatch->spare = allocate(machine->options.threads * sizeof(void *));
  dispatch->total->dispatch.launches++;
  dispatch->total->dispatch.unchecked += launch->unchecked;
  rewind_begin(dispatch);
  VEC_PUSH(&machine->running, dispatch);
}

void dispatch_destroy(struct dispatch *dispatch) {
  VEC_EACH (cluster, &dispatch->storage) cluster_destroy(*cluster);
  VEC_FREE(&dispatch->storage);
  VEC_FREE(&dispatch->free_storage);
  if (dispatch->packet) {
    machine_disown(dispatch->machine, dispatch->packet);
    memory_forget(&dispatch->machine->memory, dispatch->packet);
  }
  pthread_mutex_destroy(&dispatch->lock);
  stepper_destroy(dispatch->stepper);
  free(dispatch->spare);
  free(dispatch->item_ids);
  free(dispatch);
}
