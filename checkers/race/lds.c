// Logs LDS accesses, and judges those that may have rivals.
#include "checkers/race/lds.h"

#include "checkers/guesses/guesses.h"
#include "isa/pattern.h"
#include "memmodel/transfer.h"

enum { MOST_COST = 512 << 10, ENTRY_COST = 200, FLUSH_TOLL = 16, LONG_LOG = 32 };

void lds_create(struct lds_checker *lds, struct sync_group *sync, struct shadow_writer *writer,
                struct clean_phases *clean) {
  const struct work *work = sync->info->work;
  *lds = (struct lds_checker){sync,
                              writer,
                              {work, sync->global->memory, NULL, sync->global->suspects, SPACE_LDS, false,
                               work->program->uses.acquires_lds, sync->global->same_value_races},
                              .phase = {.clean = clean, .of_one_access.hull = NOWHERE},
                              .waves = allocate(work->group_waves * sizeof *lds->waves)};
  lds->is_watched = work->group_waves > 1 || work->program->has_copies;
  lds->shadow.line_count = divide_up(round_up(work->lds_bytes, work->program->config.target->lds_granule), LINE_BYTES);
  lds->shadow.lines = allocate((lds->shadow.line_count + 1) * sizeof(cell));
  lds->logging_waves = (u32)low_bits(work->group_waves);
  for (u32 kind = 0; kind < LOGS; kind++) lds->in_shadow[kind] = lds->owners[kind].hull = NOWHERE;
  lds_clear(lds);
}

void lds_destroy(struct lds_checker *lds) {
  for (u32 wave = 0; wave < lds->rules.work->group_waves; wave++)
    for (u32 kind = 0; kind < LOGS; kind++) VEC_FREE(&lds->waves[wave].logs[kind].accesses);
  arena_free(&lds->arenas[0]);
  arena_free(&lds->arenas[1]);
  free(lds->shadow.lines);
  free(lds->first_values.of_dword);
  for (u32 kind = 0; kind < LOGS; kind++) free(lds->owners[kind].of_byte);
  phase_free(&lds->phase);
  free(lds->waves);
}

static size_t shadowed_bytes(const struct lds_checker *lds) { return lds->shadow.line_count * LINE_BYTES; }

static void forget_owners(struct lds_checker *lds, u32 kind) {
  if (!lds->owners[kind].hull.end) return;
  owners_clear(&lds->owners[kind]);
  EACH_BIT (wave, lds->logging_waves) lds->waves[wave].logs[kind].marked = 0;
}

static bool meets_owner(struct lds_checker *lds, u32 kind, const struct logged_access *entry, i32 but_wave) {
  EACH_BIT (wave, lds->logging_waves)
    for (struct lds_log *log = &lds->waves[wave].logs[kind]; log->marked < log->accesses.count; log->marked++)
      owners_mark(&lds->owners[kind], &log->accesses.items[log->marked], shadowed_bytes(lds));
  return owners_meet(&lds->owners[kind], entry, but_wave);
}

static NOINLINE void clear_wave_logs(struct lds_checker *lds) {
  for (u32 kind = 0; kind < LOGS; kind++) forget_owners(lds, kind);
  EACH_BIT (number, lds->logging_waves) {
    struct lds_wave *wave = &lds->waves[number];
    memset(wave->last_logged, 0, sizeof wave->last_logged);
    for (u32 kind = 0; kind < LOGS; kind++) {
      wave->logs[kind].accesses.count = 0;
      wave->logs[kind].hull = NOWHERE;
    }
  }
  for (u32 kind = 0; kind < LOGS; kind++) lds->logged[kind] = NOWHERE;
  lds->logging_waves = 0;
  arena_reset(&lds->arenas[0]);
}

static void clear_logs(struct lds_checker *lds) {
  if (lds->logging_waves || !lds->phase.has_key) clear_wave_logs(lds);
  lds->written = lds->in_shadow[ACCESS_STORE];
  hull_widen(&lds->written, lds->in_shadow[ACCESS_ATOMIC]);
  lds->cost = 0;
  phase_empty_list(&lds->phase);
  lds->phase.key = 0;
  lds->phase.has_key = true;
}

static struct hull shadow_hull(const struct lds_checker *lds) {
  struct hull all = NOWHERE;
  for (u32 kind = 0; kind < LOGS; kind++) hull_widen(&all, lds->in_shadow[kind]);
  return all;
}

static void clear_shadow(struct lds_checker *lds) {
  struct hull all = shadow_hull(lds);
  if (!all.end) return;
  for (u64 line = all.start / LINE_BYTES; line < divide_up(all.end, LINE_BYTES); line++)
    shadow_set_line(lds->writer, &lds->shadow.lines[line], 0);
  for (u32 kind = 0; kind < LOGS; kind++) lds->in_shadow[kind] = NOWHERE;
  for (u32 wave = 0; wave < lds->rules.work->group_waves; wave++)
    memset(lds->waves[wave].last_in_shadow, 0, sizeof lds->waves[wave].last_in_shadow);
}

void lds_clear(struct lds_checker *lds) {
  clear_shadow(lds);
  clear_logs(lds);
  first_values_clear(&lds->first_values);
}

ALWAYS_INLINE void note_logged(struct lds_checker *lds, struct lds_wave *wave, const struct logged_access *entry,
                               u32 kind, struct hull hull) {

  hull_widen(&wave->logs[kind].hull, hull);
  hull_widen(&lds->logged[kind], hull);
  wave->last_logged[entry->record.queue] = MAX(wave->last_logged[entry->record.queue], entry->record.number);
  if (kind != ACCESS_LOAD) hull_widen(&lds->written, hull);
  lds->logging_waves |= 1U << entry->record.wave;
}

ALWAYS_INLINE void push_to_log(struct lds_checker *lds, const struct logged_access *entry, u32 kind) {
  struct lds_wave *wave = &lds->waves[entry->record.wave];
  VEC_PUSH(&wave->logs[kind].accesses, *entry);
  note_logged(lds, wave, entry, kind, hull_of(entry));
}

static void note_in_shadow(struct lds_checker *lds, const struct access_record *record, u32 kind, struct hull hull) {
  hull_widen(&lds->in_shadow[kind], hull);
  if (kind != ACCESS_LOAD) hull_widen(&lds->written, hull);
  struct lds_wave *wave = &lds->waves[record->wave];
  wave->last_in_shadow[record->queue] = MAX(wave->last_in_shadow[record->queue], record->number);
}

static void move_to_shadow(struct lds_checker *lds, const struct logged_access *entry, u32 kind) {
  struct current_access current = {.record = entry->record,
                                   .rules = &lds->rules,
                                   .clocks = &no_clocks,
                                   .release = entry->release,
                                   .sequence = entry->sequence};
  EACH_LOGGED_RUN (run, entry) {
    u64 address = logged_offset(entry, run.lane), bytes = entry->record.bytes;
    shadow_remember(&lds->shadow, lds->writer, &current,
                    &(struct touched_bytes){
                        .address = address, .end = address + run.count * bytes, .origin = address - run.lane * bytes});
  }
  note_in_shadow(lds, &entry->record, kind, hull_of(entry));
}

// Writes move all together and in order, so that the shadow knows the newest. Reads move only if they meet `reads`.
static void flush_logs(struct lds_checker *lds, struct hull reads) {
  for (u32 kind = 0; kind < LOGS; kind++) {
    if (kind == ACCESS_LOAD ? !hulls_meet(lds->logged[kind], reads) : !lds->logged[kind].end) continue;
    lds->logged[kind] = NOWHERE;
    forget_owners(lds, kind);
    EACH_BIT (wave, lds->logging_waves) {
      struct lds_log *log = &lds->waves[wave].logs[kind];
      size_t kept = 0;
      log->hull = NOWHERE;
      lds->cost += log->accesses.count * FLUSH_TOLL;
      VEC_EACH (entry, &log->accesses) {
        if (kind != ACCESS_LOAD || hulls_meet(hull_of(entry), reads)) {
          move_to_shadow(lds, entry, kind);
          continue;
        }
        hull_widen(&log->hull, hull_of(entry));
        log->accesses.items[kept++] = *entry;
      }
      log->accesses.count = kept;
      hull_widen(&lds->logged[kind], log->hull);
    }
  }
}

// The answer is exact, however it is found.
static NOINLINE bool meets_logged(struct lds_checker *lds, const struct logged_access *entry, u32 kind) {
  const struct access_record *record = &entry->record;
  struct hull hull = hull_of(entry);
  // A wave's own accesses are no rivals, but for its copies. Nor would the logs keep its stores and atomics in order.
  bool mixes_writes =
      kind != ACCESS_LOAD && record->traits & TRAIT_WRITES && is_atomic(record) != (kind == ACCESS_ATOMIC);
  i32 but_wave = mixes_writes ? -1 : record->wave;
  if (hulls_meet(lds->owners[kind].hull, hull)) return meets_owner(lds, kind, entry, but_wave);
  bool own_too = mixes_writes || lds->rules.work->program->has_copies;
  EACH_BIT (wave, lds->logging_waves & ~((u32)!own_too << record->wave)) {
    const struct lds_log *log = &lds->waves[wave].logs[kind];
    if (!hulls_meet(log->hull, hull)) continue;
    if (log->accesses.count > LONG_LOG) return meets_owner(lds, kind, entry, but_wave);
    VEC_EACH (other, &log->accesses)
      if (hulls_meet(hull_of(other), hull) &&
          (wave != record->wave || mixes_writes || other->record.traits & TRAIT_ASYNC))
        return meets_owner(lds, kind, entry, but_wave);
  }
  return false;
}

// Whether a copy meets the hull of an LDS access that its wave has not waited for.
static bool may_overtake(const struct lds_checker *lds, const struct event *event, u32 kind, struct hull hull) {
  const struct lds_log *log = &lds->waves[event->wave].logs[kind];
  if (lds->waves[event->wave].last_logged[QUEUE_LDS] <= event->progress->done[QUEUE_LDS]) return false;
  for (size_t i = log->accesses.count; i--;) {
    const struct logged_access *entry = &log->accesses.items[i];
    if (entry->record.queue != QUEUE_LDS) continue;
    if (entry->record.number <= event->progress->done[QUEUE_LDS]) break;
    if (hulls_meet(hull_of(entry), hull)) return true;
  }
  return false;
}

static bool may_have_rivals(const struct lds_checker *lds, u32 kind, struct hull hull) {
  return kind != ACCESS_LOAD || hulls_meet(lds->written, hull);
}

// A bit for each kind.
static const u8 rivals_of_kind[] = {[ACCESS_LOAD] = 1 << ACCESS_STORE | 1 << ACCESS_ATOMIC,
                                    [ACCESS_STORE] = 1 << ACCESS_LOAD | 1 << ACCESS_STORE | 1 << ACCESS_ATOMIC,
                                    [ACCESS_ATOMIC] = 1 << ACCESS_LOAD | 1 << ACCESS_STORE};

static bool has_rivals_among(struct lds_checker *lds, const struct logged_access *entry, u32 kinds) {
  EACH_BIT (kind, kinds)
    if (hulls_meet(lds->in_shadow[kind], hull_of(entry)) ||
        (hulls_meet(lds->logged[kind], hull_of(entry)) && meets_logged(lds, entry, (u32)kind)))
      return true;
  return false;
}

// A store that leaves its bytes as they are races with no other store. Waves that hold copies of a tile make many.
static bool forgives_same_values(const struct lds_checker *lds, const struct insn *insn) {
  return !lds->rules.same_value_races && !lds->rules.has_atomics && !(insn->guesses & GUESS_UPDATE) &&
         !lds->rules.work->program->has_copies;
}

static bool changes_nothing(const u8 *lds, const struct access *store) {
  _Alignas(HOST_LINE) u8 values[MAX_LANES * 16];
  pack_lanes(store, values);
  EACH_RUN (run, store, 0)
    if (memcmp(lds + store->offset[run.lane], values + (size_t)run.lane * store->bytes,
               (size_t)run.count * store->bytes) != 0)
      return false;
  return true;
}

static NOINLINE bool has_rivals(struct lds_checker *lds, const struct event *event, const struct access *access,
                                const struct logged_access *entry) {
  // What a swap touches depends on memory, and an atomic's result can bring what others have sent.
  if (access->kind == ACCESS_ATOMIC && access->insn->memory.is_swap) return true;
  u32 kinds = rivals_of_kind[access->kind] | (access->kind == ACCESS_ATOMIC && access->result ? 1 << ACCESS_ATOMIC : 0);
  EACH_BIT (kind, entry->record.traits & TRAIT_ASYNC ? kinds : 0)
    if (may_overtake(lds, event, (u32)kind, hull_of(entry))) return true;
  if (!has_rivals_among(lds, entry, kinds)) return false;
  return access->kind != ACCESS_STORE || !forgives_same_values(lds, access->insn) ||
         !changes_nothing(event->group->lds, access) || has_rivals_among(lds, entry, kinds & ~(1U << ACCESS_STORE));
}

static NOINLINE void judge_exactly(struct lds_checker *lds, const struct event *event, const struct access *access,
                                   const struct logged_access *entry, bool is_muted) {
  struct hull hull = hull_of(entry);
  struct current_access *current = &(struct current_access){entry->record,
                                                            &lds->rules,
                                                            &lds->sync->waves[event->wave].clocks,
                                                            entry->release,
                                                            event->group->round,
                                                            entry->sequence,
                                                            {0},
                                                            NULL,
                                                            is_muted};
  memcpy(current->done, &event->progress->done, sizeof current->done);
  flush_logs(lds, access->kind == ACCESS_LOAD ? NOWHERE : hull);
  if (insn_can_acquire(access->insn, true) && access->kind != ACCESS_STORE)
    sync_acquire(lds->sync, event, access, &lds->shadow, 0, NULL);
  if (access->kind == ACCESS_LOAD && access->insn->guesses & GUESS_SEEDS_SWAP) return;
  _Alignas(32) u8 values[MAX_LANES * 16];
  if (access->kind == ACCESS_STORE) pack_lanes(access, values);
  bool by_lane = access->kind == ACCESS_ATOMIC && access->insn->memory.is_swap;
  struct access runs;
  runs.lanes = access->lanes;
  runs.continues = by_lane ? 0 : access->continues;
  EACH_RUN (run, &runs, by_lane ? 0 : access->repeats) {
    u64 address = access->offset[run.lane], skipped = (u64)run.lane * access->bytes, swapped = 0;
    struct touched_bytes touched = {
        address, address + (u64)run.count * access->bytes, address - skipped, event->group->lds + address, NULL, NULL};
    if (access->kind == ACCESS_STORE) touched.after = values + skipped;
    if (by_lane) {
      memcpy(&swapped, touched.before, access->bytes);
      swapped = atomic_result(access, run.lane, swapped);
      touched.after = (const u8 *)&swapped;
    }
    shadow_access(&lds->shadow, lds->writer, current, &touched);
  }
  note_in_shadow(lds, &current->record, access->kind, hull);
  shadow_report(lds->writer, current, NULL);
}

void lds_log_phase(struct lds_checker *lds) {
  struct lds_phase *phase = &lds->phase;
  size_t stores = 0;
  phase_key(phase);
  VEC_EACH (access, &phase->unlogged) {
    struct logged_access parts[MOST_PARTS];
    u32 count = list_parts(access, lds->sync->info->serial, &phase->numbers.items[access->numbers], parts);
    for (u32 i = 0; i < count; i++) {
      if (lds->rules.has_atomics && access->class.kind == ACCESS_STORE) {
        stores += !(access->distance && i % 2);
        const struct epoch *then = &phase->progress.items[stores - 1];
        struct event event = {lds->sync->info, parts[i].record.wave, access->class.insn,
                              &(struct progress){then->issued, then->done}};
        parts[i].release = sync_release(lds->sync, &event, access->class);
      }
      push_to_log(lds, &parts[i], access->class.kind);
    }
  }
  phase_empty_list(phase);
}

static NOINLINE void judge_or_log(struct lds_checker *lds, const struct event *event, const struct access *access,
                                  bool is_muted) {
  if (lds->phase.waves) lds_log_phase(lds);
  lds->phase.has_key = false;
  struct logged_access entry = {.start = access->lowest, .end = access->highest + access->bytes};
  fill_record(&entry.record, event, access);
  entry.release =
      access->kind != ACCESS_LOAD && lds->rules.has_atomics ? sync_release(lds->sync, event, class_of(access)) : NULL;
  if (UNLIKELY(lds->rules.has_atomics))
    first_values_on_access(&lds->first_values, shadowed_bytes(lds), access, &entry.record,
                           &lds->sync->waves[event->wave].clocks, &lds->writer->history.cursor);
  entry.sequence = event->group->sequence++;
  lds->cost += ENTRY_COST;
  struct lane_runs *runs =
      access->pattern ? NULL : arena_raw(&lds->arenas[0], lane_runs_bytes(run_starts(access, access->repeats)));
  if (runs) access_list_runs(access, runs);
  entry.runs = runs ?: &access->pattern->parts->runs;
  if (UNLIKELY(may_have_rivals(lds, access->kind, hull_of(&entry))) && has_rivals(lds, event, access, &entry))
    judge_exactly(lds, event, access, &entry, is_muted);
  else if (access->kind != ACCESS_LOAD || !(access->insn->guesses & GUESS_SEEDS_SWAP))
    push_to_log(lds, &entry, access->kind);
  if (LIKELY(lds->cost < MOST_COST)) return;
  flush_logs(lds, (struct hull){0, UINT32_MAX});
  clear_logs(lds);
}

static NOINLINE bool is_found_clean(struct lds_checker *lds, const struct patterned_access *access, struct hull hull) {
  struct lds_phase *phase = &lds->phase;
  u64 key = phase->has_key ? phase_key(phase) + key_of_access(access) : 0;
  if (is_known_clean(phase, key) && !hulls_meet(shadow_hull(lds), hull)) return true;
  if (access->class.kind == ACCESS_STORE && waves_share_bytes(phase, access, shadowed_bytes(lds))) return false;
  lds_log_phase(lds);
  struct logged_access parts[MOST_PARTS];
  for (u32 i = list_parts(access, 0, NULL, parts); i--;)
    if (has_rivals_among(lds, &parts[i], rivals_of_kind[access->class.kind])) return false;
  if (key) note_clean(phase, key);
  return true;
}

ALWAYS_INLINE u32 count_of(const struct patterned_access *access) {
  return access->pattern->waves << (access->distance != 0);
}

// Whether judge_or_log would only log it, for each of its waves.
ALWAYS_INLINE bool needs_no_judging(struct lds_checker *lds, const struct patterned_access *access, struct hull hull) {
  const struct insn *insn = access->class.insn;
  bool may_be_flag = lds->rules.has_atomics && access->class.kind == ACCESS_LOAD && insn_can_acquire(insn, true);
  if (may_be_flag || insn->guesses & GUESS_SEEDS_SWAP || lds->cost + ENTRY_COST * count_of(access) >= MOST_COST)
    return false;
  return !may_have_rivals(lds, access->class.kind, hull) ||
         is_found_clean(lds, (struct patterned_access[]){*access}, hull);
}

// Returns where its waves' numbers go.
ALWAYS_INLINE u32 *add_to_phase(struct lds_checker *lds, const struct patterned_access *access, struct hull hull) {
  struct lds_phase *phase = &lds->phase;
  struct group_info *info = lds->sync->info;
  size_t first = phase->numbers.count, count = count_of(access);
  phase->numbers.items =
      vec_with_room(phase->numbers.items, first + MAX_GROUP_WAVES, &phase->numbers.capacity, sizeof(u32));
  phase->numbers.count += access->pattern->waves;
  struct patterned_access *kept = VEC_APPEND(&phase->unlogged);
  // Field by field, since a copy of what was just stored so would stall the host.
  *kept = (struct patterned_access){{access->class.insn, SPACE_LDS, access->class.kind, QUEUE_LDS, access->class.bytes},
                                    access->pattern,
                                    info->sequence,
                                    access->lowest,
                                    access->distance,
                                    access->waves,
                                    (u32)first};
  info->sequence += count;
  lds->cost += ENTRY_COST * count;
  phase->waves |= access->waves;
  if (access->class.kind != ACCESS_LOAD) hull_widen(&lds->written, hull);
  return &phase->numbers.items[first];
}

// For the store that was added last, where stores release.
static void note_release(struct lds_checker *lds, const struct progress *progress) {
  VEC_PUSH(&lds->phase.progress, (struct epoch){progress->issued, progress->done, NULL});
}
static void note_first_values(struct lds_checker *lds) {
  const struct patterned_access *store = &lds->phase.unlogged.items[lds->phase.unlogged.count - 1];
  first_values_on_store(&lds->first_values, shadowed_bytes(lds), store, &lds->phase.numbers.items[store->numbers]);
}

void lds_on_access(struct lds_checker *lds, const struct event *event, const struct access *access, bool is_muted) {
  struct hull hull = {access->lowest, access->highest + access->bytes};
  const struct patterned_access patterned = {class_of(access), access->pattern, .lowest = access->lowest,
                                             .waves = 1U << event->wave};
  sync_caught_up(lds->sync, event);
  if (!access->pattern || access->kind == ACCESS_ATOMIC || access->insn->memory.is_copy ||
      !needs_no_judging(lds, &patterned, hull))
    return judge_or_log(lds, event, access, is_muted);
  *add_to_phase(lds, &patterned, hull) = event->progress->issued[QUEUE_LDS] + 1;
  if (!lds->rules.has_atomics || access->kind != ACCESS_STORE) return;
  note_release(lds, event->progress);
  note_first_values(lds);
}

ALWAYS_INLINE struct patterned_access patterned(const struct gang_access *access) {
  return (struct patterned_access){class_of_gang(access), access->pattern, .lowest = (u32)access->address,
                                   access->distance, access->gang->numbers};
}

bool lds_takes_gang(struct lds_checker *lds, const struct gang_access *access) {
  const struct patterned_access own = patterned(access);
  if (access->kind == ACCESS_STORE && access->pattern->has_twins &&
      !(forgives_same_values(lds, access->insn) && twins_store_alike(access)))
    return false;
  return needs_no_judging(lds, &own, gang_hull(access));
}

void lds_on_gang_access(struct lds_checker *lds, const struct gang_access_event *event) {
  const struct patterned_access own = patterned(event->access);
  sync_catch_up_gang(lds->sync, &event->event);
  list_next_numbers(add_to_phase(lds, &own, gang_hull(event->access)), event->event.gang, QUEUE_LDS);
  if (LIKELY(!lds->rules.has_atomics) || event->access->kind != ACCESS_STORE) return;
  EACH_WAVE(wave, event->event.gang) note_release(lds, &wave->progress);
  note_first_values(lds);
}

static bool is_complete(const u32 *numbers, const struct epoch *epoch) {
  return !bits_from_chunk((u32x8)(*(const u32x8_unaligned *)numbers > epoch->done));
}

// Copies are meant to stay in flight across a barrier.
static NOINLINE void keep_incomplete(struct lds_checker *lds, const struct clock *known) {
  struct kept_access {
    struct logged_access entry;
    u32 kind;
  };
  VEC(struct kept_access) kept = {0};
  EACH_BIT (wave, lds->logging_waves)
    for (u32 kind = 0; kind < LOGS; kind++)
      VEC_EACH (entry, &lds->waves[wave].logs[kind].accesses) {
        if (epochs_of(known)[wave].done[entry->record.queue] >= entry->record.number) continue;
        entry->runs = arena_copy(&lds->arenas[1], entry->runs, lane_runs_bytes(entry->runs->starts));
        VEC_PUSH(&kept, (struct kept_access){*entry, kind});
      }
  clear_logs(lds);
  struct arena emptied = lds->arenas[0];
  lds->arenas[0] = lds->arenas[1];
  lds->arenas[1] = emptied;
  VEC_EACH (one, &kept) push_to_log(lds, &one->entry, one->kind);
  lds->phase.has_key = !kept.count;
  VEC_FREE(&kept);
}

bool lds_logs_are_complete(const struct lds_checker *lds, const struct clock *known) {
  EACH_BIT (wave, lds->logging_waves)
    if (!is_complete(lds->waves[wave].last_logged, &epochs_of(known)[wave])) return false;
  return phase_is_complete(&lds->phase, known);
}

void lds_forget(struct lds_checker *lds, const struct clock *known) {
  bool shadow_is_complete = shadow_hull(lds).end;
  for (u32 wave = 0; wave < known->size && shadow_is_complete; wave++)
    shadow_is_complete = is_complete(lds->waves[wave].last_in_shadow, &epochs_of(known)[wave]);
  if (shadow_is_complete) clear_shadow(lds);
  if (lds_logs_are_complete(lds, known)) return clear_logs(lds);
  lds_log_phase(lds);
  keep_incomplete(lds, known);
}
