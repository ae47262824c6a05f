// Barriers as the hardware keeps them (CDNA5 ISA, 5.6): a count of members and of signals for each, and in each wave
// a bit that says that the barrier has completed. s_barrier is a signal and a wait.
#include "emu/resident.h"

enum { NO_BARRIER = BARRIER_COUNT };

void barriers_reset(struct cluster *cluster) {
  cluster->barrier = (struct barrier){.members = cluster->group_count};
  EACH_GROUP (group, cluster) {
    memset(group->barriers + 1, 0, cluster->dispatch->named_barriers * sizeof(struct barrier));
    group->barriers[BARRIER_OF_GROUP] = (struct barrier){.members = group->info.waves};
    EACH_LIVE_WAVE (live, group) {
      live->completed_barriers = 0;
      live->joined_barrier = NO_BARRIER;
    }
  }
}

static struct barrier *barrier_at(struct group *group, u32 number) {
  return number == BARRIER_OF_CLUSTER ? &group->cluster->barrier : &group->barriers[number];
}

ALWAYS_INLINE void show(struct live_wave *live, const struct insn *insn, enum barrier_stage stage, u32 number) {
  struct group *group = live->group;
  struct barrier_event event = {event_of(live, insn), stage, number, NULL};
  void *const *leaders = group->cluster->groups[0].states;
  if (number == BARRIER_OF_CLUSTER) WATCH_GROUP(group, on_barrier, (event.leader = leaders[watcher], &event));
  else WATCH_BOUND(group, on_barrier, &event);
}

ALWAYS_INLINE void pass(struct live_wave *live, u32 number) {
  live->completed_barriers &= ~(1U << number);
  set_status(live, WAVE_READY);
  show(live, live->barrier_insn, BARRIER_PASSED, number);
}

static void notify(struct group *group, u32 number) {
  bool is_named = number != BARRIER_OF_GROUP && number != BARRIER_OF_CLUSTER;
  EACH_BIT (index, group->live) {
    struct live_wave *live = &group->waves[index];
    if (is_named && live->joined_barrier != number) continue;
    if (live->status == WAVE_AT_BARRIER && live->awaited_barrier == number) pass(live, number);
    else live->completed_barriers |= 1U << number;
  }
}

static NOINLINE void complete(struct live_wave *live, const struct insn *insn, u32 number) {
  barrier_at(live->group, number)->signals = 0;
  show(live, insn, BARRIER_COMPLETED, number);
  if (number != BARRIER_OF_CLUSTER) notify(live->group, number);
  else
    EACH_GROUP (group, live->group->cluster) notify(group, number);
}

ALWAYS_INLINE void complete_if_due(struct live_wave *live, const struct insn *insn, u32 number) {
  const struct barrier *barrier = barrier_at(live->group, number);
  if (barrier->signals && barrier->members && barrier->signals >= barrier->members) complete(live, insn, number);
}

ALWAYS_INLINE void signal_barrier(struct live_wave *live, const struct insn *insn, u32 number) {
  barrier_at(live->group, number)->signals++;
  show(live, insn, BARRIER_SIGNALLED, number);
  complete_if_due(live, insn, number);
}

ALWAYS_INLINE void wait_at(struct live_wave *live, u32 number) {
  live->awaited_barrier = (u8)number;
  if (live->completed_barriers >> number & 1) pass(live, number);
  else set_status(live, WAVE_AT_BARRIER);
}

// NO_BARRIER for one that the launch does not have, on which every instruction does nothing.
static u32 number_of(const struct live_wave *live, i32 id) {
  const struct group *group = live->group;
  if (id == BARRIER_CLUSTER) return group->cluster->group_count > 1 ? BARRIER_OF_CLUSTER : NO_BARRIER;
  if (group->info.waves == 1) return NO_BARRIER;
  if (id == BARRIER_WORKGROUP) return BARRIER_OF_GROUP;
  return id > 0 && (u32)id <= group->cluster->dispatch->named_barriers ? (u32)id : NO_BARRIER;
}

static void join(struct live_wave *live, u32 number) {
  live->completed_barriers &= 1U << BARRIER_OF_GROUP | 1U << BARRIER_OF_CLUSTER;
  live->joined_barrier = (u8)number;
}

// SCC says whether the wave was the last member.
static void leave(struct live_wave *live, const struct insn *insn) {
  u32 number = live->joined_barrier;
  join(live, NO_BARRIER);
  live->wave.sgpr[SGPR_SCC] = 1;
  if (number == NO_BARRIER) return;
  struct barrier *barrier = barrier_at(live->group, number);
  barrier->members -= barrier->members > 0;
  live->wave.sgpr[SGPR_SCC] = !barrier->members;
  complete_if_due(live, insn, number);
}

static u32 state_of(struct live_wave *live, u32 number) {
  if (number == NO_BARRIER) return 0;
  const struct barrier *barrier = barrier_at(live->group, number);
  return live->group->cluster->dispatch->named_barriers / 4 << 24 | (barrier->signals & 0x7f) << 16 |
         barrier->members << 4 | 1;
}

static void show_named(struct live_wave *live, const struct insn *insn, u32 number) {
  bool exists = number != NO_BARRIER;
  WATCH_GROUP(live->group, on_named_barrier,
              &(struct named_barrier_event){event_of(live, insn), &live->wave.barrier, exists,
                                            exists ? barrier_at(live->group, number)->members : 0});
}

static NOINLINE void serve_any_request(struct live_wave *live, const struct insn *insn) {
  const struct barrier_request *request = &live->wave.barrier;
  bool is_named = request->id >= 0;
  if (is_named && live->group->info.waves > 1) show_named(live, insn, number_of(live, request->id));
  // A wait on any named barrier is one on the barrier that the wave has joined.
  u32 number = is_named && request->action == BARRIER_WAIT ? live->joined_barrier : number_of(live, request->id);
  live->barrier_insn = insn;
  if (is_named && number != NO_BARRIER && request->members && request->action <= BARRIER_INIT &&
      request->action != BARRIER_WAIT)
    barrier_at(live->group, number)->members = request->members;
  switch (request->action) {
  case BARRIER_JOIN:
    if (is_named && (number != NO_BARRIER || !request->id) && number != live->joined_barrier) join(live, number);
    return;
  case BARRIER_LEAVE: leave(live, insn); return;
  case BARRIER_GET_STATE: live->wave.sgpr[insn->operand[0].reg] = state_of(live, number); return;
  case BARRIER_SIGNAL_IS_FIRST:
    // Where it does nothing it leaves SCC alone, which is why compilers set SCC first.
    if (number != NO_BARRIER) live->wave.sgpr[SGPR_SCC] = !barrier_at(live->group, number)->signals;
    break;
  default: break;
  }
  if (number == NO_BARRIER) return;
  if (request->action == BARRIER_INIT && is_named) barrier_at(live->group, number)->signals = 0;
  if (request->action <= BARRIER_SIGNAL_IS_FIRST) signal_barrier(live, insn, number);
  if (request->action == BARRIER_SIGNAL_AND_WAIT || request->action == BARRIER_WAIT) wait_at(live, number);
}

void barrier_request(struct live_wave *live, const struct insn *insn) {
  const struct barrier_request *request = &live->wave.barrier;
  if (request->id != BARRIER_WORKGROUP || request->action != BARRIER_SIGNAL_AND_WAIT || live->group->info.waves == 1)
    return serve_any_request(live, insn);
  live->barrier_insn = insn;
  signal_barrier(live, insn, BARRIER_OF_GROUP);
  wait_at(live, BARRIER_OF_GROUP);
}

bool barrier_request_of_gang(struct group *group, const struct gang *gang, const struct insn *insn) {
  enum { OF_GROUP = 1 << BARRIER_OF_GROUP };
  const struct barrier_request *request = &gang->waves[0]->barrier;
  bool waits = request->action == BARRIER_SIGNAL_AND_WAIT || request->action == BARRIER_WAIT;
  bool signals = request->action == BARRIER_SIGNAL_AND_WAIT || request->action == BARRIER_SIGNAL;
  // Only an instruction with a handler for gangs is sure to ask the same for all.
  if (!insn->run_gang || request->id != BARRIER_WORKGROUP || group->info.waves == 1 || !(waits || signals) ||
      (signals && (gang->numbers != group->live || group->barriers[BARRIER_OF_GROUP].signals)))
    return false;
  u32 unexpected = 0, expected = signals ? 0 : OF_GROUP;
  EACH_WAVE(wave, gang) {
    unexpected |= live_wave_of(wave)->completed_barriers ^ expected;
    live_wave_of(wave)->barrier_insn = insn;
  }
  if (unexpected & OF_GROUP) return false;
  if (signals != waits) EACH_WAVE(wave, gang) live_wave_of(wave)->completed_barriers ^= OF_GROUP;
  WATCH_BOUND(group, on_gang_barrier, (struct gang_event[]){gang_event_of(group, gang, insn)}, request->action);
  return true;
}

bool barriers_lose_gang(struct group *group) {
  if (group->barriers[BARRIER_OF_GROUP].signals || group->cluster->group_count > 1) return false;
  group->barriers[BARRIER_OF_GROUP].members = group->cluster->barrier.members = 0;
  return true;
}

void barriers_lose_wave(struct live_wave *live, const struct insn *insn) {
  live->group->barriers[BARRIER_OF_GROUP].members--;
  complete_if_due(live, insn, BARRIER_OF_GROUP);
  if (live->group->live) return;
  live->group->cluster->barrier.members--;
  complete_if_due(live, insn, BARRIER_OF_CLUSTER);
}
