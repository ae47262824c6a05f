// LDS accesses. Between two barriers most are far from anything that another wave does, so they only go into a log,
// with the hull of their addresses. An access whose hull meets a rival's moves the rivals into the exact shadow and is
// judged there. Once every wave has passed a barrier that completes them, log and shadow are emptied.
#include "checkers/race/race.h"

#include "isa/purpose.h"
#include "memmodel/transfer.h"

enum { MOST_COST = 512 << 10 };

void lds_create(struct race_group *group) {
  const struct work *work = group->info->work;
  struct race_lds *lds = &group->lds;
  lds->is_watched = work->group_waves > 1 || work->program->has_copies;
  lds->shadow.line_count = divide_up(round_up(work->lds_bytes, work->program->config.target->lds_granule), LINE_BYTES);
  lds->shadow.lines = allocate((lds->shadow.line_count + 1) * sizeof(cell));
  lds->logging_waves = (u32)low_bits(work->group_waves);
  for (u32 kind = 0; kind < LOGS; kind++) lds->in_shadow[kind] = lds->owned[kind] = NOWHERE;
  lds_clear(group);
}

void lds_destroy(struct race_group *group) {
  for (u32 wave = 0; wave < group->info->work->group_waves; wave++)
    for (u32 kind = 0; kind < LOGS; kind++) VEC_FREE(&group->waves[wave].logs[kind].accesses);
  arena_free(&group->lds.arenas[0]);
  arena_free(&group->lds.arenas[1]);
  free(group->lds.shadow.lines);
  free(group->lds.first_writes);
  for (u32 kind = 0; kind < LOGS; kind++) free(group->lds.owners[kind]);
}

static void clear_logs(struct race_group *group) {
  struct race_lds *lds = &group->lds;
  for (u32 kind = 0; kind < LOGS; kind++)
    if (lds->owned[kind].end) owners_clear(group, kind);
  EACH_BIT (number, lds->logging_waves) {
    struct race_wave *wave = &group->waves[number];
    memset(wave->last_logged, 0, sizeof wave->last_logged);
    for (u32 kind = 0; kind < LOGS; kind++) {
      wave->logs[kind].accesses.count = 0;
      wave->logs[kind].hull = NOWHERE;
    }
  }
  for (u32 kind = 0; kind < LOGS; kind++) lds->logged[kind] = NOWHERE;
  lds->logging_waves = 0;
  lds->written = lds->in_shadow[ACCESS_STORE];
  hull_widen(&lds->written, lds->in_shadow[ACCESS_ATOMIC]);
  lds->cost = 0;
  arena_reset(&lds->arenas[0]);
}

static struct hull shadow_hull(const struct race_lds *lds) {
  struct hull all = NOWHERE;
  for (u32 kind = 0; kind < LOGS; kind++) hull_widen(&all, lds->in_shadow[kind]);
  return all;
}

static void clear_shadow(struct race_group *group) {
  struct race_lds *lds = &group->lds;
  struct hull all = shadow_hull(lds);
  if (!all.end) return;
  for (u64 line = all.start / LINE_BYTES; line < divide_up(all.end, LINE_BYTES); line++)
    shadow_set_line(&group->scribe, &lds->shadow.lines[line], 0);
  for (u32 kind = 0; kind < LOGS; kind++) lds->in_shadow[kind] = NOWHERE;
  for (u32 wave = 0; wave < group->info->work->group_waves; wave++)
    memset(group->waves[wave].last_in_shadow, 0, sizeof group->waves[wave].last_in_shadow);
}

void lds_clear(struct race_group *group) {
  clear_shadow(group);
  clear_logs(group);
  first_values_clear(&group->lds);
}

static size_t quiet_bytes(const struct race_group *group, u64 starts) {
  return sizeof(struct quiet_access) +
         (starts & (starts - 1) ? group->info->work->program->config.lanes * sizeof(u32) : 0);
}

ALWAYS_INLINE void add_to_log(struct race_group *group, struct race_wave *wave, struct quiet_access *quiet, u32 kind,
                              struct hull hull) {
  VEC_PUSH(&wave->logs[kind].accesses, quiet);
  hull_widen(&wave->logs[kind].hull, hull);
  hull_widen(&group->lds.logged[kind], hull);
  wave->last_logged[quiet->record.queue] = MAX(wave->last_logged[quiet->record.queue], quiet->record.number);
  if (kind != ACCESS_LOAD) hull_widen(&group->lds.written, hull);
  group->lds.logging_waves |= 1U << quiet->record.wave;
}

static void note_in_shadow(struct race_group *group, const struct record *record, u32 kind, struct hull hull) {
  hull_widen(&group->lds.in_shadow[kind], hull);
  if (kind != ACCESS_LOAD) hull_widen(&group->lds.written, hull);
  struct race_wave *wave = &group->waves[record->wave];
  wave->last_in_shadow[record->queue] = MAX(wave->last_in_shadow[record->queue], record->number);
}

static void move_to_shadow(struct race_group *group, const struct quiet_access *quiet, u32 kind) {
  static const struct knowledge nothing;
  struct visit visit = {.record = quiet->record,
                        .setting = &group->lds_setting,
                        .known = &nothing,
                        .release = quiet->release,
                        .sequence = quiet->sequence};
  EACH_QUIET_RUN (run, quiet) {
    u64 address = quiet_offset(quiet, run.lane), bytes = quiet->record.bytes;
    shadow_remember(
        &group->lds.shadow, &group->scribe, &visit,
        &(struct span){.address = address, .end = address + run.count * bytes, .origin = address - run.lane * bytes});
  }
  note_in_shadow(group, &quiet->record, kind, quiet->hull);
}

// Writes move all together and in order, so that the shadow knows the newest. Reads move only if they meet `reads`.
static void flush_logs(struct race_group *group, struct hull reads) {
  struct race_lds *lds = &group->lds;
  for (u32 kind = 0; kind < LOGS; kind++) {
    if (kind == ACCESS_LOAD ? !hulls_meet(lds->logged[kind], reads) : !lds->logged[kind].end) continue;
    lds->logged[kind] = NOWHERE;
    owners_clear(group, kind);
    EACH_BIT (wave, lds->logging_waves) {
      struct quiet_log *log = &group->waves[wave].logs[kind];
      size_t kept = 0;
      log->hull = NOWHERE;
      lds->cost += log->accesses.count;
      VEC_EACH (quiet, &log->accesses) {
        if (kind != ACCESS_LOAD || hulls_meet((*quiet)->hull, reads)) {
          move_to_shadow(group, *quiet, kind);
          continue;
        }
        hull_widen(&log->hull, (*quiet)->hull);
        log->accesses.items[kept++] = *quiet;
      }
      log->accesses.count = kept;
      hull_widen(&lds->logged[kind], log->hull);
    }
  }
}

static NOINLINE bool meets_logged(struct race_group *group, const struct access *access, const struct record *record,
                                  u32 kind, struct hull hull) {
  // A wave's own accesses are no rivals, but for its copies. Nor would the logs keep its stores and atomics in order.
  bool mixes_writes =
      kind != ACCESS_LOAD && record->traits & TRAIT_WRITES && is_atomic(record) != (kind == ACCESS_ATOMIC);
  i32 but_wave = mixes_writes ? -1 : record->wave;
  if (hulls_meet(group->lds.owned[kind], hull)) return owners_meet(group, kind, access, but_wave);
  bool own_too = mixes_writes || group->info->work->program->has_copies;
  EACH_BIT (wave, group->lds.logging_waves & ~((u32)!own_too << record->wave)) {
    const struct quiet_log *log = &group->waves[wave].logs[kind];
    if (!hulls_meet(log->hull, hull)) continue;
    group->lds.cost += log->accesses.count;
    VEC_EACH (quiet, &log->accesses)
      if (hulls_meet((*quiet)->hull, hull) &&
          (wave != record->wave || mixes_writes || (*quiet)->record.traits & TRAIT_ASYNC))
        return owners_meet(group, kind, access, but_wave);
  }
  return false;
}

// Most accesses are loads, of a tile that nobody has written since the barrier.
static bool may_have_rivals(const struct race_lds *lds, const struct access *access, struct hull hull) {
  return access->kind != ACCESS_LOAD || hulls_meet(lds->written, hull);
}

static NOINLINE bool has_rivals(struct race_group *group, const struct access *access, const struct record *record,
                                struct hull hull) {
  static const u8 rivals[] = {[ACCESS_LOAD] = 1 << ACCESS_STORE | 1 << ACCESS_ATOMIC,
                              [ACCESS_STORE] = 1 << ACCESS_LOAD | 1 << ACCESS_STORE | 1 << ACCESS_ATOMIC,
                              [ACCESS_ATOMIC] = 1 << ACCESS_LOAD | 1 << ACCESS_STORE};
  const struct race_lds *lds = &group->lds;
  // What a swap touches depends on memory, and an atomic's result can bring what others have sent.
  if (access->kind == ACCESS_ATOMIC && access->insn->memory.is_swap) return true;
  EACH_BIT (kind, rivals[access->kind] | (access->kind == ACCESS_ATOMIC && access->result ? 1 << ACCESS_ATOMIC : 0))
    if (hulls_meet(lds->in_shadow[kind], hull) ||
        (hulls_meet(lds->logged[kind], hull) && meets_logged(group, access, record, (u32)kind, hull)))
      return true;
  return false;
}

static NOINLINE void judge_exactly(struct race_group *group, const struct event *event, const struct access *access,
                                   const struct quiet_access *quiet, bool is_muted) {
  struct race_lds *lds = &group->lds;
  struct hull hull = quiet->hull;
  struct visit *visit = &(struct visit){quiet->record,
                                        &group->lds_setting,
                                        &group->waves[event->wave].known,
                                        quiet->release,
                                        group->info->round,
                                        quiet->sequence,
                                        {0},
                                        NULL,
                                        is_muted};
  memcpy(visit->done, &event->progress->done, sizeof visit->done);
  flush_logs(group, access->kind == ACCESS_LOAD ? NOWHERE : hull);
  if (insn_can_acquire(access->insn, true) && access->kind != ACCESS_STORE)
    sync_acquire(group, event, access, &lds->shadow);
  if (access->kind == ACCESS_LOAD && access->insn->flags & INSN_SEEDS_SWAP) return;
  _Alignas(32) u8 values[MAX_LANES * 16];
  if (access->kind == ACCESS_STORE) pack_lanes(access, values);
  bool by_lane = access->kind == ACCESS_ATOMIC && access->insn->memory.is_swap;
  struct access runs;
  runs.lanes = access->lanes;
  runs.continues = by_lane ? 0 : access->continues;
  EACH_RUN (run, &runs, by_lane ? 0 : access->repeats) {
    u64 address = access->offset[run.lane], skipped = (u64)run.lane * access->bytes, swapped = 0;
    struct span span = {
        address, address + (u64)run.count * access->bytes, address - skipped, group->info->lds + address, NULL, NULL};
    if (access->kind == ACCESS_STORE) span.after = values + skipped;
    if (by_lane) {
      memcpy(&swapped, span.before, access->bytes);
      swapped = atomic_result(access, run.lane, swapped);
      span.after = (const u8 *)&swapped;
    }
    shadow_visit(&lds->shadow, &group->scribe, visit, &span);
  }
  note_in_shadow(group, &visit->record, access->kind, hull);
  if (group->scribe.tally_count) report_tallies(&group->scribe, visit, NULL);
}

void lds_on_access(struct race_group *group, const struct event *event, const struct access *access, bool is_muted) {
  struct race_lds *lds = &group->lds;
  caught_up(group, event);
  u64 starts = run_starts(access, access->repeats);
  size_t bytes = quiet_bytes(group, starts);
  struct quiet_access *quiet = arena_raw(&lds->arenas[0], bytes);
  struct hull hull = {access->lowest, access->highest + access->bytes};
  quiet->hull = hull;
  fill_record(&quiet->record, group, event, access);
  quiet->release =
      access->kind != ACCESS_LOAD && group->lds_setting.has_atomics ? sync_release(group, event, access, false) : NULL;
  if (UNLIKELY(group->lds_setting.has_atomics)) first_values_on_access(group, access, &quiet->record);
  quiet->sequence = group->info->sequence++;
  lds->cost += bytes;
  if (UNLIKELY(may_have_rivals(lds, access, hull)) && has_rivals(group, access, &quiet->record, hull)) {
    judge_exactly(group, event, access, quiet, is_muted);
  } else if (access->kind != ACCESS_LOAD || !(access->insn->flags & INSN_SEEDS_SWAP)) {
    quiet->starts = starts;
    quiet->continues = access->continues;
    for (u32 lane = 0; lane < (bytes - sizeof *quiet) / sizeof(u32); lane += 32)
      memcpy(&quiet->offsets[lane], &access->offset[lane], 32 * sizeof(u32));
    add_to_log(group, &group->waves[event->wave], quiet, access->kind, hull);
  }
  if (LIKELY(lds->cost < MOST_COST)) return;
  flush_logs(group, (struct hull){0, UINT32_MAX});
  clear_logs(group);
}

static bool is_complete(const u32 *numbers, const struct frontier *frontier) {
  return !bits_from_chunk((u32x8)(*(const u32x8_unaligned *)numbers > frontier->done));
}

// Copies are meant to stay in flight across a barrier.
static NOINLINE void keep_incomplete(struct race_group *group, const struct clock *known) {
  struct race_lds *lds = &group->lds;
  struct kept {
    struct quiet_access *quiet;
    u32 kind;
  };
  VEC(struct kept) kept = {0};
  EACH_BIT (wave, lds->logging_waves)
    for (u32 kind = 0; kind < LOGS; kind++)
      VEC_EACH (at, &group->waves[wave].logs[kind].accesses) {
        const struct quiet_access *quiet = *at;
        if (frontiers_of(known)[wave].done[quiet->record.queue] >= quiet->record.number) continue;
        size_t bytes = quiet_bytes(group, quiet->starts);
        VEC_PUSH(&kept, (struct kept){arena_copy(&lds->arenas[1], quiet, bytes), kind});
      }
  clear_logs(group);
  struct arena emptied = lds->arenas[0];
  lds->arenas[0] = lds->arenas[1];
  lds->arenas[1] = emptied;
  VEC_EACH (one, &kept)
    add_to_log(group, &group->waves[one->quiet->record.wave], one->quiet, one->kind, one->quiet->hull);
  VEC_FREE(&kept);
}

void lds_forget(struct race_group *group, const struct clock *known) {
  bool logs_are_complete = true, shadow_is_complete = shadow_hull(&group->lds).end;
  EACH_BIT (wave, group->lds.logging_waves)
    logs_are_complete &= is_complete(group->waves[wave].last_logged, &frontiers_of(known)[wave]);
  for (u32 wave = 0; wave < known->waves && shadow_is_complete; wave++)
    shadow_is_complete = is_complete(group->waves[wave].last_in_shadow, &frontiers_of(known)[wave]);
  if (shadow_is_complete) clear_shadow(group);
  if (!logs_are_complete) keep_incomplete(group, known);
  else if (group->lds.logging_waves || group->lds.cost) clear_logs(group);
}

void lds_move_releases(struct race_group *group, const struct release *(*move)(void *context, const struct release *),
                       void *context) {
  EACH_BIT (wave, group->lds.logging_waves)
    for (u32 kind = ACCESS_STORE; kind < LOGS; kind++)
      VEC_EACH (quiet, &group->waves[wave].logs[kind].accesses) (*quiet)->release = move(context, (*quiet)->release);
}
