// The scheduler. The device advances in rounds, over all dispatches that are ready:
//
//   run     in parallel over clusters, each for a quantum, while global memory stands still
//   commit  in parallel over shards of the address space: the logs are applied, and shown to the checkers
//   serve   alone: writes to host-visible memory, then the waves that parked
//
// Nothing here depends on the number of threads but who does what.
#include "emu/explore.h"
#include "emu/hang.h"
#include "emu/priority.h"
#include "emu/rewind.h"
#include "emu/schedules.h"
#include "emu/steps.h"

#include "emu/second_look.h"
#include "emu/sleep.h"

#include <fenv.h>
#include <time.h>

enum {
  QUANTUM = 16384, // instructions
  SERIAL_QUANTUM = 32,
  ROUNDS_AFTER_FAULT = 2,
  SMALL_ROUND = 4096, // one with fewer instructions runs on the caller's thread
  MANY_SLOTS = 8,
  MOST_WAITING = 16,            // clusters of a dispatch; no more are admitted while so many only wait
  INSTRUCTIONS_PER_POLL = 1024, // with fewer, a kernel mostly polls
  PATIENCE = 256,               // rounds in which some wait and none retires, before the window widens
};

struct round {
  struct consan_device *device;
  i32 quantum;
  u32 oldest; // the place in `runnable` of the first slot of the device
};

static void admit(struct consan_device *device, struct dispatch *dispatch) {
  if (dispatch->stepper) dispatch->window = dispatch->room;

  if (dispatch->waiting >= MOST_WAITING && dispatch->stalled_rounds < PATIENCE) return;
  if (dispatch->stalled_rounds >= PATIENCE) {
    dispatch->window = MIN(MAX(dispatch->window, 2 * (dispatch->admitted - dispatch->retired)), dispatch->room);
    dispatch->stalled_rounds = 0;
  } else if ((dispatch->retired || (dispatch->instructions && !dispatch->polls)) && !dispatch->waiting &&
             !dispatch->stepper) {
    // Workgroups that look at each other's flags have the more to look at, the more of them are resident.
    bool mostly_polls =
        dispatch->polls > 2 * dispatch->admitted && dispatch->polls * INSTRUCTIONS_PER_POLL > dispatch->instructions;
    dispatch->window = MIN(mostly_polls ? MOST_WAITING : dispatch->window * 2, dispatch->usual_window);
  }
  while (dispatch->admitted < dispatch->clusters && dispatch->admitted - dispatch->retired < dispatch->window) {
    struct slot *slot = device->spare_slots.count ? device->spare_slots.items[--device->spare_slots.count]
                                                  : allocate_aligned(sizeof *slot);
    slot->dispatch = dispatch;
    slot->place = dispatch->admitted;
    slot->serial = dispatch_admit(dispatch);
    give_priority(slot);

    slot->done = slot->waiting = false;
    slot->can_run = true;
    VEC_PUSH(&device->slots, slot);
  }
}

static void use_cluster(struct consan_device *device, struct cluster *cluster, u32 worker) {
  cluster->worker = &device->workers[worker];
  if (cluster->used_in_round != device->progress.rounds) VEC_PUSH(&cluster->worker->used, cluster);
  cluster->used_in_round = device->progress.rounds;
}

// In the order of admission, which keeps a slot on one worker.
static struct slot *nth_to_run(const struct round *round, size_t item) {
  size_t count = round->device->runnable.count, at = round->oldest + item;
  return round->device->runnable.items[at < count ? at : at - count];
}

static void run_slot(void *context, u32 item, u32 worker) {
  const struct round *round = context;
  struct consan_device *device = round->device;
  struct slot *slot = nth_to_run(round, item);
  // The caller's thread has had every slot since the last round.
  const u8 *next = (const u8 *)nth_to_run(round, MIN(item + 1, device->runnable.count - 1));
  for (size_t at = 0; at < offsetof(struct slot, log.dirty); at += HOST_LINE) __builtin_prefetch(next + at, 1);
  log_clear(&slot->log);
  if (!slot->cluster) cluster_begin(slot, worker);
  use_cluster(device, slot->cluster, worker);
  if (slot->dispatch->stepper) return;
  cluster_run(slot->cluster, round->quantum);

  if (!slot->cluster->live_groups) cluster_end(slot, worker);
  if (device->pool) hand_add_log(&device->workers[worker].hand, &slot->log);
}

static void commit_logs(const struct round *round, u64 shards, bool host_visible) {
  VEC_EACH (slot, &round->device->runnable) log_commit(&(*slot)->log, shards, host_visible);
}

static void commit_all(void *context, UNUSED u32 item, UNUSED u32 worker) { commit_logs(context, ~0ULL, false); }

static void commit_hand(void *context, u32 hand, UNUSED u32 worker) {
  const struct round *round = context;
  u64 shards = round->device->workers[hand].hand.shards;
  if (shards) commit_logs(round, shards, false);
}

static u64 nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as launches are run again
struct pool *device_pool(struct consan_device *device) {
  return device->pool = device->pool
                            ?: device->lender ? device_pool(device->lender)
                                              : pool_create(device->options.threads);
}

static void run_step(struct round *round, pool_item *each, u32 count, bool is_large) {
  struct consan_device *device = round->device;
  bool in_parallel = is_large && count > 1 && device->options.threads > 1;
  u64 start = is_large ? nanoseconds() : 0;
  if (in_parallel) pool_share(device_pool(device), count, each, round);
  else
    for (u32 item = 0; item < count; item++) each(round, item, 0);
  if (is_large) device->progress.parallel_nanoseconds += nanoseconds() - start;
}

static void commit(struct round *round, bool is_large) {
  struct consan_device *device = round->device;
  if (!is_large || !device->pool) {
    run_step(round, commit_all, 1, is_large);
    memset(device->workers->hand.weights, 0, sizeof device->workers->hand.weights);
    return;
  }
  struct hand *hands[MOST_THREADS];
  for (u32 i = 0; i < device->options.threads; i++) hands[i] = &device->workers[i].hand;
  deal_shards(hands, device->options.threads);
  run_step(round, commit_hand, device->options.threads, true);
}

static u32 list_runnable(struct consan_device *device) {
  size_t count = device->slots.count,
         first = policy_choose(&device->policy, CHOOSE_FIRST_COMMIT, &device->progress.rounds, count);
  u32 oldest = 0;
  device->runnable.count = 0;
  for (size_t i = first; i < first + count; i++) {
    size_t at = i < count ? i : i - count;
    struct slot *slot = device->slots.items[at];
    if (at == 0) oldest = (u32)device->runnable.count;
    if ((slot->can_run && at >= device->suspicion.resting) || slot->dispatch->stepper)
      VEC_PUSH(&device->runnable, slot);
  }
  device->suspicion.resting = 0;
  device->has_held_back = hold_back(device);
  return device->has_held_back ? 0 : oldest;
}

static i32 choose_quantum(const struct consan_device *device) {
  u64 quantum = device->model->serial ? SERIAL_QUANTUM : QUANTUM, budget = device->budget_end;
  if (budget) quantum = MIN(quantum, (budget - device->progress.instructions) / MAX(device->runnable.count, 1) + 1);
  return (i32)quantum;
}

static void count_instructions(struct consan_device *device) {
  device->last_round_instructions = 0;
  VEC_EACH (slot, &device->runnable) {
    device->last_round_instructions += (*slot)->instructions;
    (*slot)->dispatch->total->dispatch.instructions += (*slot)->instructions;
    (*slot)->dispatch->instructions += (*slot)->instructions;
    (*slot)->dispatch->polls += (*slot)->polls;
    (*slot)->instructions = (*slot)->polls = 0;
  }
  device->progress.instructions += device->last_round_instructions;
}

static void serve(struct round *round) {
  struct consan_device *device = round->device;
  commit_logs(round, ~0ULL, true);
  VEC_EACH (slot, &device->runnable) {
    struct cluster *cluster = (*slot)->cluster;
    if (!cluster || !cluster->parked || cluster->has_stopped) continue;
    cluster->worker = device->workers;
    cluster_serve_parked(cluster);
  }
  for (struct worker *worker = device->workers; worker < device->workers + (device->pool ? device->options.threads : 1);
       worker++) {
    VEC_EACH (cluster, &worker->used)
      EACH_GROUP (group, *cluster) WATCH_GROUP(group, on_committed);
    worker->used.count = 0;
    memset(worker->allocations, 0, sizeof worker->allocations); // the host may free them before the next round
  }
}

static void play_round(struct consan_device *device) {
  u32 oldest = list_runnable(device);
  // Serial models and the recorder have one thread, and need slots to run in the order in which they are committed.
  struct round round = {device, choose_quantum(device), .oldest = device->options.threads > 1 ? oldest : 0};
  bool are_many = device->runnable.count > 1 && !device->model->serial;
  VEC_EACH (dispatch, &device->running) are_many &= !(*dispatch)->stepper;
  // How much a dispatch's first round holds is anyone's guess.
  bool starts_many =
      device->runnable.count >= MANY_SLOTS && !device->running.items[device->running.count - 1]->instructions;
  run_step(&round, run_slot, (u32)device->runnable.count,
           are_many && (starts_many || device->last_round_instructions >= SMALL_ROUND));
  VEC_EACH (dispatch, &device->running)
    if ((*dispatch)->stepper) stepper_advance((*dispatch)->stepper);
  count_instructions(device);

  WATCH_DEVICE(&device->watch, before_commit);
  commit(&round, are_many && device->last_round_instructions >= SMALL_ROUND);
  serve(&round);
  WATCH_DEVICE(&device->watch, on_round);
  update_priorities(device);
}

// A wild pointer is often a value that was read too early. The waves that have not faulted run on for a moment, as they
// do on a GPU, so that the write can still happen and the race be reported with the fault.
static void play_last_rounds(struct consan_device *device) {
  for (int left = ROUNDS_AFTER_FAULT; left; left--) {
    device->progress.rounds++;
    play_round(device);
  }
  VEC_EACH (slot, &device->slots)
    if ((*slot)->cluster) (*slot)->cluster->has_stopped = true;
}

// Spare slots are taken from the end. Those that have just retired thus come back in their order, each to its worker.
static void reverse_slots(struct slot **slots, size_t first, size_t end) {
  for (; first + 1 < end; first++) {
    struct slot *last = slots[--end];
    slots[end] = slots[first];
    slots[first] = last;
  }
}

// Returns whether every cluster that is left only waits.
static bool retire_slots(struct consan_device *device) {
  bool is_quiet = true, has_deadlock = false;
  size_t kept = 0, spare = device->spare_slots.count;
  VEC_EACH (dispatch, &device->running) {
    (*dispatch)->stalled_rounds += (*dispatch)->waiting > 0 && !device->has_held_back;
    (*dispatch)->waiting = 0;
  }
  VEC_EACH (entry, &device->slots) {
    struct slot *slot = *entry;
    struct dispatch *dispatch = slot->dispatch;
    if (slot->done) {
      dispatch->retired++;
      dispatch->stalled_rounds = 0;
      device->progress.workgroups_done += dispatch->job->work.cluster_groups;
      VEC_PUSH(&device->spare_slots, slot);
      is_quiet = false;
      continue;
    }
    // One that is woken by a change counts as waiting until it has run, or a lock would let the window fill.
    dispatch->waiting += slot->waiting;
    if (slot->cluster && slot->cluster->asleep) wake_due(slot->cluster, device->progress.rounds);
    has_deadlock |= is_deadlocked(slot->cluster);
    is_quiet &= slot->waiting;
    device->slots.items[kept++] = slot;
  }
  device->slots.count = kept;
  reverse_slots(device->spare_slots.items, spare, device->spare_slots.count);
  if (has_deadlock) report_deadlock(device);
  return is_quiet;
}

static bool drain_model(struct consan_device *device) {
  return device->model->drain && device->model->drain(device->model_state);
}

static void retire_dispatches(struct consan_device *device) {
  bool is_wanted = false;

  size_t kept = 0;
  VEC_EACH (dispatch, &device->running) {
    bool has_ended = (*dispatch)->retired == (*dispatch)->clusters && !device->exploration;
    if (has_ended && !(*dispatch)->is_explored) {
      drain_model(device);
      take_second_look(*dispatch);
      try_other_schedules(*dispatch);
    }
    is_wanted |= (*dispatch)->wants_journal;
    if (has_ended && !device->exploration) stream_finish_job(device, (*dispatch)->job);
    else device->running.items[kept++] = *dispatch;
  }
  device->running.count = kept;
  if (kept) rewind_after_round(device, is_wanted || has_provisional_findings(device));
  else journal_end(&device->memory);
}

// Every resident wave only waits. What they wait for may yet come from a hidden store, the host, or more workgroups.
static enum consan_state break_silence(struct consan_device *device) {
  bool needs_host = waits_for_host(device);
  if (!drain_model(device) && !needs_host)
    VEC_EACH (dispatch, &device->running)
      if (device->quiet_rounds > 1 && dispatch_can_admit(*dispatch)) (*dispatch)->stalled_rounds = PATIENCE;
  wake_all(device);
  return needs_host ? CONSAN_WAITING : CONSAN_BUSY;
}

// No resident wave can get anywhere, whether or not it seems to wait.
static enum consan_state seek_help(struct consan_device *device, enum proof proof) {
  VEC_EACH (dispatch, &device->running)
    if (dispatch_can_admit(*dispatch)) (*dispatch)->stalled_rounds = PATIENCE;
  wake_all(device);
  return proof == PROOF_UNLESS_MORE_RUN ? CONSAN_BUSY : CONSAN_WAITING;
}

static enum consan_state state_between_rounds(struct consan_device *device) {
  if (device->stop) return CONSAN_STOPPED;
  streams_start_jobs(device);
  if (!device->running.count) return streams_are_empty(device) ? CONSAN_IDLE : CONSAN_WAITING;
  if (!device->budget_end || device->progress.instructions < device->budget_end) return CONSAN_BUSY;
  report_timeout(device, "the instruction budget ran out");
  return CONSAN_STOPPED;
}

// Nothing else runs meanwhile.
static enum consan_state go_on_exploring(struct consan_device *device) {
  device->last_round_instructions = SMALL_ROUND;
  explore_some(device);
  if (device->exploration) return CONSAN_BUSY;
  retire_dispatches(device);
  return state_between_rounds(device);
}

enum consan_state advance_one_round(struct consan_device *device) {
  if (device->exploration) return go_on_exploring(device);

  enum consan_state state = state_between_rounds(device);
  if (state != CONSAN_BUSY) return state;
  if (device->next_work < device->suspicion.stuck_until) return CONSAN_WAITING;
  size_t worker_bytes = device->options.threads * sizeof(struct worker);
  if (!device->workers) device->workers = allocate_aligned(worker_bytes);
  device->progress.rounds++;
  VEC_EACH (dispatch, &device->running) admit(device, *dispatch);
  play_round(device);
  if (device->has_memory_fault) play_last_rounds(device);
  device->quiet_rounds = retire_slots(device) ? device->quiet_rounds + 1 : 0;
  retire_dispatches(device);
  if (device->exploration) return CONSAN_BUSY;
  if (!device->stop) streams_start_jobs(device);
  enum proof proof = look_for_hang(device);
  state = state_between_rounds(device);
  if (state == CONSAN_BUSY && proof != PROOF_NONE) return seek_help(device, proof);
  return state == CONSAN_BUSY && device->quiet_rounds ? break_silence(device) : state;
}

// A program that was built with fast math has told the CPU to flush denormals.
static enum consan_state with_plain_floats(struct consan_device *device, bool once) {
  u64 start = nanoseconds();
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  enum consan_state state;
  do state = advance_one_round(device);
  while (state == CONSAN_BUSY && (!once || device->last_round_instructions < SMALL_ROUND) &&
         (!once || device->progress.rounds % 64));
  fesetenv(&callers);
  device->progress.nanoseconds += nanoseconds() - start;
  return state;
}

enum consan_state consan_advance(struct consan_device *device) { return with_plain_floats(device, true); }
enum consan_state consan_run(struct consan_device *device) { return with_plain_floats(device, false); }

void consan_set_host_free(struct consan_device *device, bool is_free) {
  device->host_is_free = is_free;
  if (!is_free) device->suspicion.stuck_until = 0;
}

void consan_interrupt(struct consan_device *device) {
  if (device->exploration) explore_stop(device, "it was interrupted"), device_stop(device, CONSAN_TIMEOUT);

  if (!device->stop && !streams_are_empty(device)) report_timeout(device, "the run was interrupted");
}

void consan_recover(struct consan_device *device) {
  drain_model(device);
  VEC_EACH (slot, &device->slots) {
    (*slot)->cluster = NULL;
    VEC_PUSH(&device->spare_slots, *slot);
  }
  device->slots.count = device->running.count = 0;
  streams_drop_jobs(device);
  journal_end(&device->memory);
  device->suspicion = (struct suspicion){0};
  device->quiet_rounds = 0;
  device->has_memory_fault = false;
  device->stop = CONSAN_CLEAN;
  if (device->budget_end) device->budget_end = device->progress.instructions + device->options.max_instructions;
}

void rounds_free(struct consan_device *device) {
  if (device->exploration) explore_stop(device, "the device was destroyed");
  if (!device->lender) pool_destroy(device->pool);
  VEC_EACH (slot, &device->slots) VEC_PUSH(&device->spare_slots, *slot);
  VEC_EACH (slot, &device->spare_slots) {
    log_free(&(*slot)->log);
    free(*slot);
  }
  for (u32 i = 0; device->workers && i < device->options.threads; i++) VEC_FREE(&device->workers[i].used);
  free(device->workers);
  VEC_FREE(&device->slots);
  VEC_FREE(&device->spare_slots);
  VEC_FREE(&device->runnable);
  VEC_FREE(&device->running);
}
