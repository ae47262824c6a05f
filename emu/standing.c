// Words the findings of a hang or a timeout from where the waves stand.
#include "emu/standing.h"

#include "checkers/race/race.h"
#include "emu/gpu.h"
#include "emu/room.h"

#include <inttypes.h>

enum { MOST_PLACES = 16 };

struct standing_place {
  const struct standing *witness; // the first of its waves, by workgroup and number
  u64 waves;
  bool addresses_differ;
};

struct standing_waves {
  struct consan_device *machine;
  struct arena arena;
  VEC(struct standing_place) places;
  struct finding finding;
};

#define SAY(picture, format, ...)                                                                                      \
  ((picture)->finding.detail = arena_format(&(picture)->arena, "%s%s" format, (picture)->finding.detail,               \
                                            *(picture)->finding.detail ? " " : "" __VA_OPT__(, ) __VA_ARGS__))

static const char *counted(struct standing_waves *picture, u64 count, const char *one, const char *many) {
  return arena_format(&picture->arena, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static bool is_at_barrier(const struct standing *wave) { return !wave->spins && wave->live->status == WAVE_AT_BARRIER; }
static bool polls(const struct standing *wave) { return wave->spins && wave->spin.rank; }
static const struct dispatch *dispatch_of(const struct standing *wave) { return wave->live->group->cluster->dispatch; }

static const struct insn *insn_of(const struct standing *wave) {
  const struct live_wave *live = wave->live;
  if (wave->spins) return wave->spin.insn;
  if (live->status == WAVE_AT_BARRIER) return live->barrier_insn;
  if (live->sleep.repeats) return live->sleep.insn;
  return live->step && *live->step ? *live->step : live->block->insns;
}

static u64 order_of(const struct standing *wave) {
  return wave->live->group->info.serial * MAX_GROUP_WAVES + wave->live->number;
}

// Those who wait on memory first, since the others usually wait for them.
static int compare_places(const void *left, const void *right) {
  const struct standing *a = ((const struct standing_place *)left)->witness,
                        *b = ((const struct standing_place *)right)->witness;
  if (a->spins != b->spins) return b->spins - a->spins;
  if (a->spins && a->spin.rank != b->spin.rank) return b->spin.rank - a->spin.rank;
  return (order_of(a) > order_of(b)) - (order_of(a) < order_of(b));
}

static void begin(struct standing_waves *picture, struct consan_device *machine, const standing_list *waves) {
  *picture = (struct standing_waves){machine, .finding = {.kind = "hang", .detail = ""}};
  struct map known = {0};
  VEC_EACH (wave, waves) {
    u64 key = hash_pair((uintptr_t)insn_of(wave) + wave->spins, dispatch_of(wave)->job->work.number);
    if (!map_get(&known, key)) {
      VEC_PUSH(&picture->places, (struct standing_place){.witness = wave});
      map_put(&known, key, (void *)picture->places.count);
    }
    struct standing_place *place = &picture->places.items[(uintptr_t)map_get(&known, key) - 1];
    place->waves++;
    place->addresses_differ |= wave->spin.address != place->witness->spin.address;
    if (order_of(wave) < order_of(place->witness)) place->witness = wave;
  }
  map_free(&known);
  if (waves->count) qsort(picture->places.items, picture->places.count, sizeof(struct standing_place), compare_places);
}

static const struct barrier *awaited(const struct live_wave *live) {
  const struct group *group = live->group;
  return live->awaited_barrier == BARRIER_OF_CLUSTER ? &group->cluster->barrier
                                                     : &group->barriers[live->awaited_barrier];
}

static const char *memory_name(struct standing_waves *picture, const struct spin *spin) {
  if (!spin->allocation) return arena_format(&picture->arena, "LDS byte %" PRIu64, spin->address);
  return arena_format(&picture->arena, "byte %" PRId64 " of %s", (i64)(spin->address - spin->allocation->address),
                      spin->allocation->name);
}

static const char *role_of(struct standing_waves *picture, const struct standing_place *place) {
  const struct standing *wave = place->witness;
  const struct spin *spin = &wave->spin;
  if (is_at_barrier(wave))
    return arena_format(&picture->arena, "waits at %s, which has %u of %s",
                        barrier_name(wave->live->awaited_barrier, &picture->arena), awaited(wave->live)->signals,
                        counted(picture, awaited(wave->live)->members, "signal", "signals"));
  if (!wave->spins) return spin->reads_host ? "waits for the host" : wave->live->sleep.repeats ? "polls" : "runs";
  if (!spin->rank) return "goes round a loop that nothing can end";
  const char *format = spin->value >> 16 ? "%s %s%s, which holds 0x%" PRIx64 : "%s %s%s, which holds %" PRIu64;
  return arena_format(&picture->arena, format, spin->tries_lock ? "waits for the lock at" : "polls",
                      memory_name(picture, spin), place->addresses_differ ? " (others poll elsewhere)" : "",
                      spin->value);
}

static void finish(struct standing_waves *picture) {
  struct site sites[MOST_PLACES + 1];
  struct finding *finding = &picture->finding;
  u64 hidden = 0;
  VEC_EACH (place, &picture->places) {
    const struct live_wave *live = place->witness->live;
    if (finding->site_count == MOST_PLACES) hidden += place->waves;
    else
      sites[finding->site_count++] = (struct site){
          role_of(picture, place), insn_of(place->witness), live->group->info.serial, live->number, -1, place->waves};
  }
  if (hidden) SAY(picture, "%s elsewhere.", counted(picture, hidden, "more wave stands", "more waves stand"));
  const struct standing *first = finding->site_count ? picture->places.items[0].witness : NULL;
  if (first && polls(first)) {
    const struct allocation *allocation = first->spin.allocation;
    finding->space = space_name(first->spin.space);
    finding->buffer = allocation;
    finding->offset = (i64)(first->spin.address - (allocation ? allocation->address : 0));
    void *detector = picture->machine->engines.detector;
    if (allocation && detector &&
        race_last_write(detector, allocation, first->spin.address, &sites[finding->site_count]))
      finding->site_count++;
  }
  finding->moment = (struct moment){picture->machine->progress.rounds, first ? sites[0].group : 0, ~0ULL, 0};
  finding->sites = sites;
  findings_add(&picture->machine->findings, finding);
  VEC_FREE(&picture->places);
  arena_free(&picture->arena);
}

static u64 groups_in(const struct dispatch *dispatch, u64 clusters) {
  return clusters * dispatch->job->work.cluster_groups;
}

static void say_progress(struct standing_waves *picture) {
  VEC_EACH (entry, &picture->machine->running) {
    const struct dispatch *dispatch = *entry;
    SAY(picture, "Of the %s of %s, %" PRIu64 " finished, %" PRIu64 " resident and %" PRIu64 " not started.",
        counted(picture, dispatch->job->work.groups, "workgroup", "workgroups"), dispatch->job->work.name,
        groups_in(dispatch, dispatch->retired), groups_in(dispatch, dispatch->admitted - dispatch->retired),
        groups_in(dispatch, dispatch->clusters - dispatch->admitted));
  }
}

static void say_queued_work(struct standing_waves *picture) {
  const struct job *next = NULL;
  u64 count = 0;
  VEC_EACH (stream, &picture->machine->streams)
    for (const struct job *job = stream->first; job; job = job->next) {
      if (job->started || job->kind == JOB_PAUSE) continue;
      count++;
      if (!next || job->work.number < next->work.number) next = job;
    }
  if (next)
    SAY(picture, "%s cannot start until this ends; the first is %s.",
        counted(picture, count, "queued launch or copy", "queued launches or copies"), next->work.name);
}

static void explain_occupancy(struct standing_waves *picture, const struct dispatch *dispatch) {
  const struct consan_launch *launch = &dispatch->launch;
  u64 fitting = groups_in(dispatch, dispatch->occupancy);
  struct occupancy each =
      occupancy_of(dispatch->kernel, launch->block[0] * launch->block[1] * launch->block[2], launch->dynamic_lds);
  const struct target *target = dispatch->kernel->hardware.target;
  u32 cap = picture->machine->options.resident;
  picture->finding.cause = "occupancy";
  picture->finding.message = "these waves wait for workgroups that cannot start until they finish";
  if (dispatch->room < dispatch->occupancy) {
    SAY(picture,
        "This seed leaves room for %" PRIu64
        " at once, as a small or a shared GPU does, and starts them out of order. Started in order they would end, and "
        "GPUs usually do that, but none promises it.",
        groups_in(dispatch, dispatch->room));
    picture->finding.fix =
        "let each workgroup take its number from an atomic counter, so that it waits only for those that have started";
    return;
  }
  if (cap && cap < (u64)each.groups * target->units) SAY(picture, "This run allows %u at once.", cap);
  else
    SAY(picture, "%s holds %" PRIu64 " at once: %u on each of its %u %s, limited by %s.", target->name, fitting,
        each.groups, target->units, target->units_name, each.limit);
  picture->finding.fix = arena_format(&picture->arena,
                                      "launch at most %s and loop over the work, or split the kernel at the wait; a "
                                      "workgroup may only wait for one that it knows to have started",
                                      counted(picture, fitting, "workgroup", "workgroups"));
}

// Returns whether a launch is kept from starting only by the lack of room.
static bool explain_full_gpu(struct standing_waves *picture) {
  VEC_EACH (stream, &picture->machine->streams) {
    const struct job *job = stream->first;
    if (!job || job->started || job->kind != JOB_LAUNCH || !stream_is_due(picture->machine, stream)) continue;
    const struct dispatch *filler = launch_in_the_way(job->dispatch);
    if (!filler) continue;
    picture->finding.cause = "occupancy";
    picture->finding.message = "these waves fill the GPU, and wait while another launch cannot start";
    SAY(picture, "%s, in another stream, was launched later, and %s leaves no room for one of its workgroups.",
        job->work.name, filler->job->work.name);
    picture->finding.fix = "launch the kernel that waits after the one that it waits for, or with fewer workgroups";
    return true;
  }
  return false;
}

static void explain_spin(struct standing_waves *picture, const struct standing *wave) {
  const struct spin *spin = &wave->spin;
  const struct group *group = wave->live->group;
  u64 at_barriers = 0;
  VEC_EACH (place, &picture->places) at_barriers += is_at_barrier(place->witness) ? place->waves : 0;
  picture->finding.cause = "spin";
  picture->finding.message = !spin->rank        ? "these waves are in a loop that never ends"
                             : spin->tries_lock ? "these waves wait for a lock that nothing will release"
                                                : "these waves wait for a value that nothing will write";
  if (spin->is_in_cycle) {
    picture->finding.message = "these waves keep changing memory in a cycle that none of them can leave";
    SAY(picture, "Every order of their accesses has been followed, and in none does a wave end.");
    picture->finding.fix = "check that what they wait for is given at all: the item posted, or the count raised";
    return;
  }
  if (!spin->rank) {
    SAY(picture, "The loop's branches depend on nothing that changes.");
    picture->finding.fix = "check the loop's condition; a flag that is read without an atomic load is read only once";
    return;
  }
  if (spin->lanes_contend) {
    SAY(picture, "Lanes of one wave try the same lock. One that gets it cannot go on to release it while the others "
                 "keep the wave in the loop.");
    picture->finding.fix = "let one lane of each wave take the lock";
    return;
  }
  if (spin->space == SPACE_LDS)
    SAY(picture, "Only this workgroup can write its LDS, and %u of its %s ended.",
        group->info.waves - (u32)__builtin_popcount(group->live), counted(picture, group->info.waves, "wave", "waves"));
  SAY(picture, "No wave that can still run changes %s.", memory_name(picture, spin));
  if (at_barriers) SAY(picture, "The waves at a barrier cannot: it needs the waves that poll.");
  if (exec_mask(&wave->live->wave) != wave->live->wave.all_lanes)
    SAY(picture, "Nor can the wave's other lanes, which do not run until the loop ends.");
  if (spin->space == SPACE_GLOBAL) say_queued_work(picture);
  picture->finding.fix = spin->tries_lock ? "release the lock on every path, and clear it before the launch"
                         : at_barriers    ? "write the value before the barrier, or poll after it"
                                          : "check that the writer is reached, and writes this address and this value";
}

// A workgroup that has not started cannot be the holder of a lock, but a gate can look like one.
static const struct dispatch *short_of_room(const struct standing_waves *picture, const standing_list *waves) {
  bool awaits_value = false;
  VEC_EACH (place, &picture->places)
    awaits_value |= polls(place->witness) && place->witness->spin.allocation && !place->witness->spin.tries_lock;
  VEC_EACH (dispatch, &picture->machine->running)
    if ((*dispatch)->admitted < (*dispatch)->clusters &&
        (awaits_value || (*dispatch)->room < (*dispatch)->occupancy || is_helped_by_more_room(*dispatch, waves)))
      return *dispatch;
  return NULL;
}

void report_spin(struct consan_device *machine, const standing_list *waves, const struct standing *alone) {
  struct standing_waves picture;
  begin(&picture, machine, waves);
  say_progress(&picture);
  const struct standing *witness = picture.places.items[0].witness;
  const struct dispatch *crowded = alone ? NULL : short_of_room(&picture, waves);
  bool may_await_launch = !alone && witness->spin.allocation && polls(witness);
  if (!may_await_launch || !explain_full_gpu(&picture)) {
    if (crowded) explain_occupancy(&picture, crowded);
    else explain_spin(&picture, alone ? alone : witness);
  }
  finish(&picture);
}

void report_barrier_hang(struct consan_device *machine, const standing_list *waves) {
  struct standing_waves picture;
  begin(&picture, machine, waves);
  const struct live_wave *live = picture.places.items[0].witness->live;
  u32 number = live->awaited_barrier, elsewhere = 0;
  EACH_GROUP (group, live->group->cluster)
    EACH_LIVE_WAVE (other, group)
      elsewhere += other->awaited_barrier != number && (group == live->group || number == BARRIER_OF_CLUSTER);
  picture.finding.cause = "barrier";
  picture.finding.message = "these waves wait at a barrier that nothing can complete";
  if (!awaited(live)->members) {
    SAY(&picture, "The barrier has not been told how many signals to expect.");
    picture.finding.fix = "initialise the named barrier, then meet at the workgroup barrier before using it";
  } else if (elsewhere) {
    SAY(&picture, "%s signal it, but first %s at another barrier.",
        counted(&picture, elsewhere, "wave could", "waves could"), elsewhere == 1 ? "waits" : "wait");
    picture.finding.fix = "make all waves use their barriers in the same order";
  } else if (number == BARRIER_OF_GROUP) {
    SAY(&picture, "Every wave that has not ended waits here, but not all have signalled, and a wait is no signal.");
    picture.finding.fix = "put an s_barrier_signal before each s_barrier_wait, on every path";
  } else {
    SAY(&picture, "Every wave that could signal it waits here or has ended.");
    picture.finding.fix = number == BARRIER_OF_CLUSTER
                              ? "let one wave of each workgroup signal the cluster barrier before any waits"
                              : "make the member count the number of waves that signal, and join the barrier before "
                                "it can complete; a wave that ends must leave it first";
  }
  finish(&picture);
}

void report_unfinished(struct consan_device *machine, const standing_list *waves, const char *message) {
  struct standing_waves picture;
  begin(&picture, machine, waves);
  picture.finding.kind = "timeout";
  picture.finding.is_warning = true;
  picture.finding.message = message;
  say_progress(&picture);
  SAY(&picture, "This is no proof of a hang: the run might still have ended.");
  finish(&picture);
}
