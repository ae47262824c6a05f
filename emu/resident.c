// The storage of resident clusters. Most finish in their first quantum, and then the next that the same worker runs
// takes over registers that are still in its cache.
#include "emu/resident.h"

enum { LONG_STRETCH = 3 };

static size_t register_bytes(const struct dispatch *dispatch) {
  return (size_t)dispatch->first_state.vgprs * dispatch->first_state.lanes * sizeof(u32);
}

size_t cluster_bytes(const struct dispatch *dispatch) {
  enum { LDS_WITH_SHADOW = 4 };
  const struct work *work = &dispatch->job->work;
  size_t wave = sizeof(struct live_wave) + register_bytes(dispatch) +
                (size_t)dispatch->kernel->info.scratch_bytes * dispatch->first_state.lanes;
  return work->cluster_groups * (work->group_waves * wave + (size_t)dispatch->lds_allocated * LDS_WITH_SHADOW);
}

static void create_group(struct cluster *cluster, struct group *group) {
  const struct dispatch *dispatch = cluster->dispatch;
  const struct work *work = &dispatch->job->work;
  size_t wave_bytes = work->group_waves * sizeof(struct live_wave);
  group->cluster = cluster;
  group->watch = dispatch->watch;
  group->shows_gangs = dispatch->first_state.gang_access;
  group->lds = allocate_aligned_raw(MAX(dispatch->lds_allocated, 1));
  group->lds_bytes = work->lds_bytes;
  group->waves = allocate_aligned(wave_bytes);
  group->info =
      (struct group_info){.work = work, .index_in_cluster = (u32)(group - cluster->groups), .lds = group->lds};
  for (u32 number = 0; number < work->group_waves; number++) {
    struct live_wave *live = &group->waves[number];
    live->group = group;
    live->number = (u8)number;
    live->local_event.event = event_of(live, NULL);
    live->wave = dispatch->first_state;
    live->wave.vgpr = allocate_aligned_raw(register_bytes(dispatch));
  }
  watch_create_group(group->watch, &group->info, group->states, &group->bound);
}

static struct cluster *cluster_create(struct dispatch *dispatch) {
  u32 groups = dispatch->job->work.cluster_groups;
  size_t bytes = sizeof(struct cluster) + groups * sizeof(struct group);
  struct cluster *cluster = allocate_aligned(bytes);
  cluster->dispatch = dispatch;
  cluster->model = dispatch->stepper ? &sc_model : dispatch->machine->model;
  cluster->group_count = groups;
  EACH_GROUP (group, cluster) create_group(cluster, group);
  return cluster;
}

void cluster_destroy(struct cluster *cluster) {
  EACH_GROUP (group, cluster) {
    WATCH_GROUP(group, destroy_group);
    for (struct live_wave *live = group->waves; live < group->waves + group->info.work->group_waves; live++) {
      forget_late_loads(live);
      free(live->wave.vgpr);
      free(live->scratch.words);
    }
    free(group->waves);
    free(group->lds);
  }
  free(cluster);
}

static struct cluster *take_storage(struct dispatch *dispatch, u32 worker) {
  struct cluster *cluster = dispatch->spare[worker];
  dispatch->spare[worker] = NULL;
  if (cluster) return cluster;
  pthread_mutex_lock(&dispatch->lock);
  if (dispatch->free_storage.count) cluster = dispatch->free_storage.items[--dispatch->free_storage.count];
  else VEC_PUSH(&dispatch->storage, cluster = cluster_create(dispatch));
  pthread_mutex_unlock(&dispatch->lock);
  return cluster;
}

static void begin_group(const struct dispatch *dispatch, struct group *group, u64 serial) {
  group->info.serial = serial;
  group->info.sequence = 0;
  group->info.round = dispatch->machine->progress.rounds;
  abi_start_waves(dispatch, group);
  garbage_fill(&dispatch->machine->garbage, group->lds, dispatch->lds_allocated, serial);
  group->overdue = 0;
  group->ready = group->live = (u32)low_bits(group->info.waves);
  for (struct live_wave *live = group->waves; live < group->waves + group->info.waves; live++) {
    live->block = group->info.work->program->entry;
    live->step = NULL;
    live->status = WAVE_READY;
    live->scratch.dwords = 0;
    memset(live->sleep.polls, 0, sizeof live->sleep.polls);
    live->sleep.repeats = 0;
    live->sleep.insn = live->barrier_insn = NULL;
  }
  WATCH_BOUND(group, begin_group);
}

void cluster_begin(struct slot *slot, u32 worker) {
  struct dispatch *dispatch = slot->dispatch;
  struct cluster *cluster = slot->cluster = take_storage(dispatch, worker);
  cluster->slot = slot;
  cluster->requester =
      (struct requester){dispatch->machine->model_state, &slot->log, slot->serial, dispatch->job->work.number, NULL};
  cluster->turns = 0;
  // SuperCollider sees a race only if one wave gets ahead of another, so for it every cluster counts as the first.
  u64 place = dispatch->machine->engines.set >> CONSAN_SUPERCOLLIDER & 1 ? 0 : slot->place;
  cluster->is_in_lockstep = policy_choose(&dispatch->policy, CHOOSE_LOCKSTEP, &place, 2);
  const struct synchronisation *uses = &dispatch->job->work.program->uses;
  slot->stretch = cluster->is_in_lockstep && !uses->acquires_global && !uses->polls_lds ? LONG_STRETCH : 0;
  slot->log.load_discount = slot->stretch;
  cluster->live_groups = cluster->group_count;
  cluster->random = policy_stream(&dispatch->machine->policy, slot->serial);
  EACH_GROUP (group, cluster) begin_group(dispatch, group, slot->serial + group->info.index_in_cluster);
  barriers_reset(cluster);
}

void cluster_end(struct slot *slot, u32 worker) {
  struct dispatch *dispatch = slot->dispatch;
  struct cluster *older = dispatch->spare[worker];
  dispatch->spare[worker] = slot->cluster;
  slot->cluster = NULL;
  slot->done = true;
  if (!older) return;
  pthread_mutex_lock(&dispatch->lock);
  VEC_PUSH(&dispatch->free_storage, older);
  pthread_mutex_unlock(&dispatch->lock);
}
