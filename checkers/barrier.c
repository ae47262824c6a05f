// The hardware only counts signals, and keeps one bit in each wave for "it has completed" (CDNA5 ISA, 5.6). So a
// second signal stands in for another wave's, and a second completion is lost. What is undefined follows LLVM's
// "AMDGPU Execution Synchronization".
#include "checkers/barrier.h"

struct mark {
  const struct insn *insn; // NULL for none
  u32 wave;
  u64 phase;
};

struct wave_barriers {
  struct mark signal;             // of the workgroup barrier, until the wave has passed it
  struct mark named_signal;       // of the barrier that it has joined, likewise
  u64 named_phase, cluster_phase; // how often each had completed when the wave last joined or passed it
  bool has_joined;
  u32 joined;
};

struct group_barriers {
  struct findings *findings;
  struct group_info *group;
  struct mark first_signal;   // of the workgroup barrier's present phase
  struct mark cluster_signal; // the workgroup's last, until one of its waves has passed that phase
  u32 ended;
  u32 signalling;            // a bit for each wave whose `signal` holds
  u64 phases[BARRIER_COUNT]; // completions; the first workgroup counts the cluster's
  struct wave_barriers waves[MAX_GROUP_WAVES];
};

struct misuse {
  const char *cause, *message; // the message may have a %s for the barrier's name
  const char *earlier_role, *role, *detail, *fix;
  bool is_warning;
};

static const struct misuse signalled_twice = {
    "double-signal",
    "this wave signals %s twice with no wait between",
    "first signal",
    "second signal",
    .detail = "The barrier only counts signals, so it can complete before every wave has arrived.",
    .fix = "follow each s_barrier_signal with one s_barrier_wait, on every path"};
static const struct misuse group_signalled_twice = {
    "double-signal",
    "this workgroup signals %s twice",
    "first signal",
    "second signal",
    .detail = "It expects one signal from each workgroup, so it can complete before all have arrived.",
    .fix = "meet at the workgroup barrier, then let one wave signal"};
static const struct misuse completion_lost = {
    "double-signal",
    "%s has completed twice since this wave last waited for it",
    NULL,
    "wait",
    .detail = "A wave remembers only one completion, so its waits are now out of step with the signals.",
    .fix = "wait for every completion, and let no wave signal again before all have passed"};
static const struct misuse ended_after_signal = {
    "signal-without-wait",
    "this wave signals %s and ends without waiting",
    "signal",
    "end",
    .detail = "Its end counts as well as its signal, so the barrier can release the others early or stay unusable.",
    .fix = "wait before the exit, or exit before the signal"};
static const struct misuse left_after_signal = {
    "signal-without-wait",
    "this wave signals %s and leaves it before it completes",
    "signal",
    "leave",
    .detail = "Leaving counts as well as the signal, so the barrier can release the others early.",
    .fix = "wait before s_barrier_leave, or leave without signalling"};
static const struct misuse met_elsewhere = {
    "divergent",
    "these waves meet at %s from different places",
    "arrival",
    "arrival",
    .detail = "The hardware allows it, but in source it is usually a barrier under a condition that differs "
              "between waves.",
    .fix = "move the barrier out of the condition",
    .is_warning = true};
static const struct misuse not_allocated = {"not-allocated",
                                            "this uses a named barrier that the kernel does not have",
                                            NULL,
                                            "use",
                                            .detail = "The instruction does nothing.",
                                            .fix = "declare the barrier, so that the kernel descriptor asks for it"};
static const struct misuse not_initialized = {
    "not-initialized",
    "this signals %s before it has a member count",
    NULL,
    "signal",
    .detail = "A later s_barrier_init forgets the signal.",
    .fix = "initialise it, then meet at the workgroup barrier; or give the count with the signal"};
static const struct misuse not_joined = {"not-joined",
                                         "this wave waits for a named barrier but has joined none",
                                         NULL,
                                         "wait",
                                         .detail = "The wait does nothing.",
                                         .fix = "use s_barrier_join before any wave can complete the barrier"};

struct occurrence {
  const struct misuse *misuse;
  u32 barrier;
};

static void describe(struct finding *finding, struct arena *arena, const void *context) {
  const struct occurrence *occurrence = context;
  finding->message = arena_format(arena, occurrence->misuse->message, barrier_name(occurrence->barrier, arena));
}

static void report(struct group_barriers *state, const struct misuse *misuse, u32 barrier, const struct mark *earlier,
                   const struct event *event) {
  struct site sites[] = {{0}, event_site(event, misuse->role, -1)};
  if (earlier)
    sites[0] = (struct site){misuse->earlier_role, earlier->insn, state->group->serial, (i32)earlier->wave, -1, 0};
  findings_add(state->findings, &(struct finding){.kind = "barrier",
                                                  .cause = misuse->cause,
                                                  .is_warning = misuse->is_warning,
                                                  .moment = group_now(state->group),
                                                  .sites = sites + !earlier,
                                                  .site_count = 2 - !earlier,
                                                  .detail = misuse->detail,
                                                  .fix = misuse->fix,
                                                  .describe = describe,
                                                  .context = &(struct occurrence){misuse, barrier}});
}

static void on_signal(struct group_barriers *state, const struct barrier_event *event, u64 phase) {
  struct wave_barriers *wave = &state->waves[event->event.wave];
  struct mark mark = {event->event.insn, event->event.wave, phase};
  if (event->barrier == BARRIER_OF_GROUP) {
    if (state->signalling >> mark.wave & 1)
      report(state, &signalled_twice, event->barrier, &wave->signal, &event->event);
    else if (!state->first_signal.insn) state->first_signal = mark;
    else if (state->first_signal.insn->address != mark.insn->address)
      report(state, &met_elsewhere, event->barrier, &state->first_signal, &event->event);
    wave->signal = mark;
    state->signalling |= 1U << mark.wave;
  } else if (event->barrier == BARRIER_OF_CLUSTER) {
    if (state->cluster_signal.insn && state->cluster_signal.phase == phase)
      report(state, &group_signalled_twice, event->barrier, &state->cluster_signal, &event->event);
    state->cluster_signal = mark;
  } else if (event->barrier == wave->joined) {
    wave->named_signal = mark;
  }
}

static void on_pass(struct group_barriers *state, const struct barrier_event *event, u64 phase) {
  struct wave_barriers *wave = &state->waves[event->event.wave];
  bool is_named = event->barrier != BARRIER_OF_CLUSTER;
  u64 *seen = is_named ? &wave->named_phase : &wave->cluster_phase;
  struct mark *signal = is_named ? &wave->named_signal : &state->cluster_signal;
  if (phase > *seen + 1) report(state, &completion_lost, event->barrier, NULL, &event->event);
  *seen = phase;
  if (signal->phase < phase) signal->insn = NULL;
}

static NOINLINE void on_any_barrier(struct group_barriers *state, const struct barrier_event *event) {
  struct group_barriers *keeper = event->barrier == BARRIER_OF_CLUSTER ? event->leader : state;
  u64 *phase = &keeper->phases[event->barrier];
  if (event->stage == BARRIER_SIGNALLED) on_signal(state, event, *phase);
  if (event->stage == BARRIER_PASSED) on_pass(state, event, *phase);
  if (event->stage != BARRIER_COMPLETED) return;
  ++*phase;
  if (event->barrier == BARRIER_OF_GROUP) state->first_signal.insn = NULL;
}

static void on_barrier(void *opaque, const struct barrier_event *event) {
  struct group_barriers *state = opaque;
  if (event->barrier == BARRIER_OF_GROUP && event->stage == BARRIER_PASSED)
    state->signalling &= ~(1U << event->event.wave);
  else on_any_barrier(state, event);
}

static void on_gang_barrier(void *opaque, const struct gang_event *event, enum barrier_action action) {
  struct group_barriers *state = opaque;
  u32 waves = event->gang->numbers;
  // What a wait follows at once need not be noted.
  EACH_BIT (wave, action == BARRIER_WAIT ? 0 : action == BARRIER_SIGNAL ? waves : waves & state->signalling)
    on_signal(state,
              &(struct barrier_event){
                  {event->group, (u32)wave, event->insn, NULL}, BARRIER_SIGNALLED, BARRIER_OF_GROUP, NULL},
              state->phases[BARRIER_OF_GROUP]);
  if (action != BARRIER_SIGNAL) state->signalling &= ~waves;
  state->phases[BARRIER_OF_GROUP] += action != BARRIER_WAIT;
  if (action != BARRIER_WAIT) state->first_signal.insn = NULL;
}

static void on_named_barrier(void *opaque, const struct named_barrier_event *event) {
  struct group_barriers *state = opaque;
  struct wave_barriers *wave = &state->waves[event->event.wave];
  enum barrier_action action = event->request->action;
  u32 number = (u32)event->request->id;
  if (action == BARRIER_WAIT) {
    if (number && !wave->has_joined) report(state, &not_joined, number, NULL, &event->event);
  } else if (action == BARRIER_LEAVE) {
    if (wave->named_signal.insn && wave->named_signal.phase == state->phases[wave->joined])
      report(state, &left_after_signal, wave->joined, &wave->named_signal, &event->event);
    wave->named_signal.insn = NULL;
    wave->has_joined = false;
    wave->joined = 0;
  } else if (number && !event->exists) {
    report(state, &not_allocated, number, NULL, &event->event);
    wave->has_joined |= action == BARRIER_JOIN;
  } else if (action == BARRIER_JOIN) {
    if (number != wave->joined) {
      wave->named_phase = state->phases[number];
      wave->named_signal.insn = NULL;
    }
    wave->has_joined = true;
    wave->joined = number;
  } else if (number && action <= BARRIER_SIGNAL_IS_FIRST && !event->members && !event->request->members) {
    report(state, &not_initialized, number, NULL, &event->event);
  }
}

static void on_wave_end(void *opaque, const struct event *event) {
  struct group_barriers *state = opaque;
  const struct mark *signal = &state->waves[event->wave].signal;
  if (state->signalling >> event->wave & 1) report(state, &ended_after_signal, BARRIER_OF_GROUP, signal, event);
  if (++state->ended == state->group->waves && state->cluster_signal.insn)
    report(state, &ended_after_signal, BARRIER_OF_CLUSTER, &state->cluster_signal, event);
}

static void on_gang_end(void *opaque, const struct gang_event *event) {
  const struct group_barriers *state = opaque;
  EACH_BIT (wave, state->signalling || state->cluster_signal.insn ? event->gang->numbers : 0)
    on_wave_end(opaque, &(struct event){event->group, (u32)wave, event->insn, NULL});
}

static void *create_group(void *self, struct group_info *group) {
  struct group_barriers *state = NEW(struct group_barriers);
  state->findings = ((const struct check_context *)self)->findings;
  state->group = group;
  return state;
}

static void begin_group(void *opaque) {
  struct group_barriers *state = opaque;
  size_t start = offsetof(struct group_barriers, first_signal), end = offsetof(struct group_barriers, waves);
  memset((char *)state + start, 0, end - start + state->group->waves * sizeof *state->waves);
}

const struct checker barrier_checker = {.name = "barrier",
                                        .create_group = create_group,
                                        .destroy_group = free,
                                        .begin_group = begin_group,
                                        .on_barrier = on_barrier,
                                        .on_named_barrier = on_named_barrier,
                                        .on_wave_end = on_wave_end,
                                        .on_gang_barrier = on_gang_barrier,
                                        .on_gang_end = on_gang_end};
