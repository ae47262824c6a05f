// The scheduler. The machine advances in rounds, over all dispatches that are ready:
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
  struct consan_device *machine;
  u64 share;  // of the budget that is left, for each cluster
  u32 oldest; // the place in `runnable` of the first slot of the machine
};

static void admit(struct consan_device *machine, struct dispatch *dispatch) {
  if (dispatch->stepper) {
    dispatch->window = dispatch->room;
  } else if (dispatch->waiting >= MOST_WAITING && dispatch->usual_window > MOST_WAITING) {
    // More would only lengthen the queue.
    dispatch->window = dispatch->usual_window = MOST_WAITING;
  }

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
    struct slot *slot = machine->spare_slots.count ? machine->spare_slots.items[--machine->spare_slots.count]
                                                   : allocate_aligned(sizeof *slot);
    slot->dispatch = dispatch;
    slot->place = dispatch->admitted;
    slot->serial = dispatch_admit(dispatch);
    give_priority(slot);

    slot->done = slot->waiting = false;
    slot->can_run = true;
    VEC_PUSH(&machine->slots, slot);
  }
}

static void use_cluster(struct consan_device *machine, struct cluster *cluster, u32 worker) {
  cluster->worker = &machine->workers[worker];
  if (cluster->used_in_round != machine->progress.rounds) VEC_PUSH(&cluster->worker->used, cluster);
  cluster->used_in_round = machine->progress.rounds;
}

// In the order of admission, which keeps a slot on one worker.
static struct slot *nth_to_run(const struct round *round, size_t item) {
  size_t count = round->machine->runnable.count, at = round->oldest + item;
  return round->machine->runnable.items[at < count ? at : at - count];
}

static void run_slot(void *context, u32 item, u32 worker) {
  const struct round *round = context;
  struct consan_device *machine = round->machine;
  struct slot *slot = nth_to_run(round, item);
  // The caller's thread has had every slot since the last round.
  const u8 *next = (const u8 *)nth_to_run(round, MIN(item + 1, machine->runnable.count - 1));
  for (size_t at = 0; at < offsetof(struct slot, log.dirty); at += HOST_LINE) __builtin_prefetch(next + at, 1);
  log_clear(&slot->log);
  if (!slot->cluster) cluster_begin(slot, worker);
  use_cluster(machine, slot->cluster, worker);
  if (slot->dispatch->stepper) return;
  u64 quantum = machine->model->serial ? SERIAL_QUANTUM : (u64)QUANTUM << slot->stretch;
  cluster_run(slot->cluster, (i32)MIN(quantum, round->share));

  if (!slot->cluster->live_groups) cluster_end(slot, worker);
  if (machine->pool) hand_add_log(&machine->workers[worker].hand, &slot->log);
}

static void commit_logs(const struct round *round, u64 shards, bool host_visible) {
  VEC_EACH (slot, &round->machine->runnable) log_commit(&(*slot)->log, shards, host_visible);
}

static void commit_all(void *context, UNUSED u32 item, UNUSED u32 worker) { commit_logs(context, ~0ULL, false); }

static void commit_hand(void *context, u32 hand, UNUSED u32 worker) {
  const struct round *round = context;
  u64 shards = round->machine->workers[hand].hand.shards;
  if (shards) commit_logs(round, shards, false);
}

static u64 nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as launches are run again
struct pool *machine_pool(struct consan_device *machine) {
  return machine->pool = machine->pool
                             ?: machine->lender ? machine_pool(machine->lender)
                                                : pool_create(machine->options.threads);
}

static void run_step(struct round *round, pool_item *each, u32 count, bool is_large) {
  struct consan_device *machine = round->machine;
  bool in_parallel = is_large && count > 1 && machine->options.threads > 1;
  u64 start = is_large ? nanoseconds() : 0;
  if (in_parallel) pool_share(machine_pool(machine), count, each, round);
  else
    for (u32 item = 0; item < count; item++) each(round, item, 0);
  if (is_large) machine->progress.parallel_nanoseconds += nanoseconds() - start;
}

static void commit(struct round *round, bool is_large) {
  struct consan_device *machine = round->machine;
  if (!is_large || !machine->pool) {
    run_step(round, commit_all, 1, is_large);
    memset(machine->workers->hand.weights, 0, sizeof machine->workers->hand.weights);
    return;
  }
  struct hand *hands[MOST_THREADS];
  for (u32 i = 0; i < machine->options.threads; i++) hands[i] = &machine->workers[i].hand;
  deal_shards(hands, machine->options.threads);
  run_step(round, commit_hand, machine->options.threads, true);
}

static u32 list_runnable(struct consan_device *machine) {
  size_t count = machine->slots.count,
         first = policy_choose(&machine->policy, CHOOSE_FIRST_COMMIT, &machine->progress.rounds, count);
  u32 oldest = 0;
  machine->runnable.count = 0;
  for (size_t i = first; i < first + count; i++) {
    size_t at = i < count ? i : i - count;
    struct slot *slot = machine->slots.items[at];
    if (at == 0) oldest = (u32)machine->runnable.count;
    if ((slot->can_run && at >= machine->suspicion.resting) || slot->dispatch->stepper)
      VEC_PUSH(&machine->runnable, slot);
  }
  machine->suspicion.resting = 0;
  machine->has_held_back = hold_back(machine);
  return machine->has_held_back ? 0 : oldest;
}

static u64 share_of_budget(const struct consan_device *machine) {
  u64 budget = machine->budget_end;
  return budget ? (budget - machine->progress.instructions) / MAX(machine->runnable.count, 1) + 1 : UINT64_MAX;
}

static void count_instructions(struct consan_device *machine) {
  machine->last_round_instructions = 0;
  VEC_EACH (slot, &machine->runnable) {
    machine->last_round_instructions += (*slot)->instructions;
    (*slot)->dispatch->total->dispatch.instructions += (*slot)->instructions;
    (*slot)->dispatch->instructions += (*slot)->instructions;
    (*slot)->dispatch->polls += (*slot)->polls;
    (*slot)->instructions = (*slot)->polls = 0;
  }
  machine->progress.instructions += machine->last_round_instructions;
}

static void serve(struct round *round) {
  struct consan_device *machine = round->machine;
  commit_logs(round, ~0ULL, true);
  VEC_EACH (slot, &machine->runnable) {
    struct cluster *cluster = (*slot)->cluster;
    if (!cluster || !cluster->parked || cluster->has_stopped) continue;
    cluster->worker = machine->workers;
    cluster_serve_parked(cluster);
  }
  for (struct worker *worker = machine->workers;
       worker < machine->workers + (machine->pool ? machine->options.threads : 1); worker++) {
    VEC_EACH (cluster, &worker->used)
      EACH_GROUP (group, *cluster) WATCH_GROUP(group, on_committed);
    worker->used.count = 0;
    memset(worker->allocations, 0, sizeof worker->allocations); // the host may free them before the next round
  }
}

static void play_round(struct consan_device *machine) {
  u32 oldest = list_runnable(machine);
  // Serial models and the recorder have one thread, and need slots to run in the order in which they are committed.
  struct round round = {machine, share_of_budget(machine), .oldest = machine->options.threads > 1 ? oldest : 0};
  bool are_many = machine->runnable.count > 1 && !machine->model->serial;
  VEC_EACH (dispatch, &machine->running) are_many &= !(*dispatch)->stepper;
  // How much a dispatch's first round holds is anyone's guess.
  bool starts_many =
      machine->runnable.count >= MANY_SLOTS && !machine->running.items[machine->running.count - 1]->instructions;
  run_step(&round, run_slot, (u32)machine->runnable.count,
           are_many && (starts_many || machine->last_round_instructions >= SMALL_ROUND));
  VEC_EACH (dispatch, &machine->running)
    if ((*dispatch)->stepper) stepper_advance((*dispatch)->stepper);
  count_instructions(machine);

  WATCH_DEVICE(&machine->watch, before_commit);
  commit(&round, are_many && machine->last_round_instructions >= SMALL_ROUND);
  serve(&round);
  WATCH_DEVICE(&machine->watch, on_round);
  update_priorities(machine);
}

// A wild pointer is often a value that was read too early. The waves that have not faulted run on for a moment, as they
// do on a GPU, so that the write can still happen and the race be reported with the fault.
static void play_last_rounds(struct consan_device *machine) {
  for (int left = ROUNDS_AFTER_FAULT; left; left--) {
    machine->progress.rounds++;
    play_round(machine);
  }
  VEC_EACH (slot, &machine->slots)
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
static bool retire_slots(struct consan_device *machine) {
  bool is_quiet = true, has_deadlock = false;
  size_t kept = 0, spare = machine->spare_slots.count;
  VEC_EACH (dispatch, &machine->running) {
    (*dispatch)->stalled_rounds += (*dispatch)->waiting > 0 && !machine->has_held_back;
    (*dispatch)->waiting = 0;
  }
  VEC_EACH (entry, &machine->slots) {
    struct slot *slot = *entry;
    struct dispatch *dispatch = slot->dispatch;
    if (slot->done) {
      dispatch->retired++;
      dispatch->stalled_rounds = 0;
      machine->progress.workgroups_done += dispatch->job->work.cluster_groups;
      VEC_PUSH(&machine->spare_slots, slot);
      is_quiet = false;
      continue;
    }
    // One that is woken by a change counts as waiting until it has run, or a lock would let the window fill.
    dispatch->waiting += slot->waiting;

    if (slot->cluster && slot->cluster->asleep) wake_due(slot->cluster, machine->progress.rounds);
    has_deadlock |= is_deadlocked(slot->cluster);
    is_quiet &= slot->waiting;
    machine->slots.items[kept++] = slot;
  }
  machine->slots.count = kept;
  reverse_slots(machine->spare_slots.items, spare, machine->spare_slots.count);
  if (has_deadlock) report_deadlock(machine);
  return is_quiet;
}

static bool drain_model(struct consan_device *machine) {
  return machine->model->drain && machine->model->drain(machine->model_state);
}

static void retire_dispatches(struct consan_device *machine) {
  bool is_wanted = false;

  size_t kept = 0;
  VEC_EACH (dispatch, &machine->running) {
    bool has_ended = (*dispatch)->retired == (*dispatch)->clusters && !machine->exploration;
    if (has_ended && !(*dispatch)->is_explored) {
      drain_model(machine);
      take_second_look(*dispatch);
      try_other_schedules(*dispatch);
    }
    is_wanted |= (*dispatch)->wants_journal;
    if (has_ended && !machine->exploration) stream_finish_job(machine, (*dispatch)->job);
    else machine->running.items[kept++] = *dispatch;
  }
  machine->running.count = kept;
  if (kept) rewind_after_round(machine, is_wanted || has_provisional_findings(machine));
  else journal_end(&machine->memory);
}

// Every resident wave only waits. What they wait for may yet come from a hidden store, the host, or more workgroups.
static enum consan_state break_silence(struct consan_device *machine) {
  bool needs_host = waits_for_host(machine);
  if (!drain_model(machine) && !needs_host)
    VEC_EACH (dispatch, &machine->running)
      if (machine->quiet_rounds > 1 && dispatch_can_admit(*dispatch)) (*dispatch)->stalled_rounds = PATIENCE;
  wake_all(machine);
  return needs_host ? CONSAN_WAITING : CONSAN_BUSY;
}

// No resident wave can get anywhere, whether or not it seems to wait.
static enum consan_state seek_help(struct consan_device *machine, enum proof proof) {
  VEC_EACH (dispatch, &machine->running)
    if (dispatch_can_admit(*dispatch)) (*dispatch)->stalled_rounds = PATIENCE;
  wake_all(machine);
  return proof == PROOF_UNLESS_MORE_RUN ? CONSAN_BUSY : CONSAN_WAITING;
}

static enum consan_state state_between_rounds(struct consan_device *machine) {
  if (machine->stop) return CONSAN_STOPPED;
  streams_start_jobs(machine);
  if (!machine->running.count) return streams_are_empty(machine) ? CONSAN_IDLE : CONSAN_WAITING;
  if (!machine->budget_end || machine->progress.instructions < machine->budget_end) return CONSAN_BUSY;
  report_timeout(machine, "the instruction budget ran out");
  return CONSAN_STOPPED;
}

// Nothing else runs meanwhile.
static enum consan_state go_on_exploring(struct consan_device *machine) {
  machine->last_round_instructions = SMALL_ROUND;
  explore_some(machine);
  if (machine->exploration) return CONSAN_BUSY;
  retire_dispatches(machine);
  return state_between_rounds(machine);
}

enum consan_state advance_one_round(struct consan_device *machine) {
  if (machine->exploration) return go_on_exploring(machine);

  enum consan_state state = state_between_rounds(machine);
  if (state != CONSAN_BUSY) return state;
  if (machine->next_work < machine->suspicion.stuck_until) return CONSAN_WAITING;
  size_t worker_bytes = machine->options.threads * sizeof(struct worker);
  if (!machine->workers) machine->workers = allocate_aligned(worker_bytes);
  machine->progress.rounds++;
  VEC_EACH (dispatch, &machine->running) admit(machine, *dispatch);
  play_round(machine);
  if (machine->has_memory_fault) play_last_rounds(machine);
  machine->quiet_rounds = retire_slots(machine) ? machine->quiet_rounds + 1 : 0;
  retire_dispatches(machine);
  if (machine->exploration) return CONSAN_BUSY;
  if (!machine->stop) streams_start_jobs(machine);
  enum proof proof = look_for_hang(machine);
  state = state_between_rounds(machine);
  if (state == CONSAN_BUSY && proof != PROOF_NONE) return seek_help(machine, proof);
  return state == CONSAN_BUSY && machine->quiet_rounds ? break_silence(machine) : state;
}

// A program that was built with fast math has told the CPU to flush denormals.
static enum consan_state with_plain_floats(struct consan_device *machine, bool once) {
  u64 start = nanoseconds();
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  enum consan_state state;
  do state = advance_one_round(machine);
  while (state == CONSAN_BUSY && (!once || machine->last_round_instructions < SMALL_ROUND) &&
         (!once || machine->progress.rounds % 64));
  fesetenv(&callers);
  machine->progress.nanoseconds += nanoseconds() - start;
  return state;
}

enum consan_state consan_advance(struct consan_device *machine) { return with_plain_floats(machine, true); }
enum consan_state consan_run(struct consan_device *machine) { return with_plain_floats(machine, false); }

void consan_set_host_free(struct consan_device *machine, bool is_free) {
  machine->host_is_free = is_free;
  if (!is_free) machine->suspicion.stuck_until = 0;
}

void consan_interrupt(struct consan_device *machine) {
  if (machine->exploration) explore_stop(machine, "it was interrupted"), machine_stop(machine, CONSAN_TIMEOUT);

  if (!machine->stop && !streams_are_empty(machine)) report_timeout(machine, "the run was interrupted");
}

void consan_recover(struct consan_device *machine) {
  drain_model(machine);
  VEC_EACH (slot, &machine->slots) {
    (*slot)->cluster = NULL;
    VEC_PUSH(&machine->spare_slots, *slot);
  }
  machine->slots.count = machine->running.count = 0;
  streams_drop_jobs(machine);
  journal_end(&machine->memory);
  machine->suspicion = (struct suspicion){0};
  machine->quiet_rounds = 0;
  machine->has_memory_fault = false;
  machine->stop = CONSAN_CLEAN;
  if (machine->budget_end) machine->budget_end = machine->progress.instructions + machine->options.max_instructions;
}

void rounds_free(struct consan_device *machine) {
  if (machine->exploration) explore_stop(machine, "the device was destroyed");
  if (!machine->lender) pool_destroy(machine->pool);
  VEC_EACH (slot, &machine->slots) VEC_PUSH(&machine->spare_slots, *slot);
  VEC_EACH (slot, &machine->spare_slots) {
    log_free(&(*slot)->log);
    free(*slot);
  }
  for (u32 i = 0; machine->workers && i < machine->options.threads; i++) VEC_FREE(&machine->workers[i].used);
  free(machine->workers);
  VEC_FREE(&machine->slots);
  VEC_FREE(&machine->spare_slots);
  VEC_FREE(&machine->runnable);
  VEC_FREE(&machine->running);
}
