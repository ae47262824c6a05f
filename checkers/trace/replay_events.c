// Replays the records that say what workgroups and their waves did.
#include "checkers/trace/replaying.h"
#include "memmodel/transfer.h"

enum { MOST_BYTES = 64, MOST_STORED_BYTES = 16 };
enum { SCALAR_SLACK = 3 }; // a scalar load may pass the end of a buffer within its last dword

void replay_create_place(struct replayer *replayer) {
  u64 number = take(replayer);
  const struct work *work = take_work(replayer);
  u32 index_in_cluster = (u32)take_within(replayer, 0, work ? work->cluster_groups - 1 : 0);
  if (!work || !require(replayer, work->program && work->group_waves && !map_get(&replayer->places, number),
                        "a place cannot be"))
    return;
  struct replayed_place *place = allocate_aligned(sizeof *place);
  place->number = number;
  place->lds_bytes = (u32)round_up(work->lds_bytes, work->program->config.target->lds_granule);
  place->lds = allocate_aligned_raw(MAX(place->lds_bytes, 1));
  place->info = (struct group_info){.work = work, .index_in_cluster = index_in_cluster, .lds = place->lds};
  place->state = replayer->checker->create_group(replayer->self, &place->info);
  map_put(&replayer->places, number, place);
}

void destroy_place(struct replayer *replayer, struct replayed_place *place) {
  TELL(replayer, destroy_group, place->state);
  free(place->lds);
  free(place);
}

void replay_destroy_place(struct replayer *replayer) {
  struct replayed_place *place = take_entry(replayer, &replayer->places);
  if (!place || !require(replayer, !replayer->accesses.count, "a place ends within a round")) return;
  map_remove(&replayer->places, place->number);
  destroy_place(replayer, place);
  replayer->place = NULL;
}

// LDS starts with the same garbage as in the run, so its image stays exact whatever is read before it is written.
void replay_begin_group(struct replayer *replayer) {
  struct replayed_place *place = take_entry(replayer, &replayer->places);
  if (!place) return;
  const struct work *work = place->info.work;
  place->info.serial = take_within(replayer, work->first_group, work->first_group + work->groups - 1);
  place->info.round = take(replayer);
  place->info.waves = (u32)take_within(replayer, 1, work->group_waves);
  place->info.sequence = 0;
  memset(place->progress, 0, sizeof place->progress);
  garbage_fill(&replayer->garbage, place->lds, place->lds_bytes, place->info.serial);
  replayer->place = NULL;
  TELL(replayer, begin_group, place->state);
  place->has_begun = true;
  place->has_completed_barrier = false;
}

void replay_committed(struct replayer *replayer) {
  TELL(replayer, before_commit, replayer->self);
  struct replayed_place *place = take_entry(replayer, &replayer->places);
  if (place) TELL(replayer, on_committed, place->state);
}

void replay_round_end(struct replayer *replayer) {
  replayer->accesses.count = 0;
  TELL(replayer, on_round, replayer->self);
}

void replay_wave(struct replayer *replayer) {
  struct replayed_place *place = replayer->place = take_entry(replayer, &replayer->places);
  if (!place || !require(replayer, place->has_begun && work_of(&replayer->works, place->info.serial),
                         "a wave runs outside its launch"))
    return;
  replayer->wave = (u32)take_within(replayer, 0, place->info.waves - 1);
  place->info.round = take(replayer);
}

static bool take_event(struct replayer *replayer, struct event *event) {
  struct replayed_place *place = replayer->place;
  u64 insn = take(replayer), issuing = take_within(replayer, 0, 0xff), finishing = take_within(replayer, 0, 0xff);
  if (!require(replayer, place && insn < replayer->code->insns.count, "an event has no wave or no instruction") ||
      !place)
    return false;
  struct progress *progress = &place->progress[replayer->wave];
  EACH_BIT (queue, issuing) progress->issued[queue] += (u32)take(replayer);
  EACH_BIT (queue, finishing) progress->done[queue] += (u32)take(replayer);
  *event = (struct event){&place->info, replayer->wave, replayer->code->insns.items[insn], progress};
  return require(replayer, event->insn->program == place->info.work->program,
                 "an event's instruction is of another kernel");
}

static void take_offsets(struct replayer *replayer, struct access *access) {
  u32 offset = 0, step = 0;
  u64 left = 0;
  EACH_BIT (lane, access->lanes) {
    if (!left) {
      left = take_within(replayer, 1, MAX_LANES);
      step = (u32)unzigzag(take(replayer));
    }
    access->offset[lane] = offset += step;
    left--;
  }
}

static const u32 *take_values(struct replayer *replayer, const struct access *access, bool are_recorded, u32 *values) {
  u32 width = MIN(access->bytes, 4);
  memset(values, 0, sizeof *values * access_dwords(access) * access->stride);
  const u8 *bytes =
      are_recorded ? take_bytes(replayer, (u64)__builtin_popcountll(access->lanes) * access->bytes) : NULL;
  for (u32 dword = 0; bytes && dword < access_dwords(access); dword++)
    EACH_BIT (lane, access->lanes) {
      memcpy(&values[(size_t)dword * access->stride + lane], bytes, width);
      bytes += width;
    }
  return values;
}

static void replay_lds_access(struct replayer *replayer, struct access_event *event) {
  const struct access *access = event->access;
  const struct replayed_place *place = replayer->place;
  if (!require(replayer, (u64)access->highest + access->bytes <= place->lds_bytes, "an access lies outside LDS"))
    return;
  TELL(replayer, on_access, place->state, event);
  if (access->kind == ACCESS_STORE) store_lanes(access, place->lds + access->lowest);
  if (access->kind == ACCESS_ATOMIC) apply_atomic_lanes(access, place->lds + access->lowest);
}

static bool lies_in(const struct allocation *allocation, u64 address, u64 bytes) {
  return allocation && address - allocation->address <= allocation->bytes &&
         address - allocation->address + bytes <= allocation->bytes + SCALAR_SLACK;
}

static void replay_global_access(struct replayer *replayer, struct access_event *event) {
  const struct access *access = event->access;
  u64 bytes = (u64)access->highest - access->lowest + access->bytes;
  if (!require(replayer, lies_in(event->allocation, access->base + access->lowest, bytes),
               "an access lies outside its buffer"))
    return;
  if (!replayer->accesses.count) arena_reset(&replayer->notes);
  event->arena = &replayer->notes;
  TELL(replayer, on_access, replayer->place->state, event);
  VEC_PUSH(&replayer->accesses, (struct replayed_access){event->notes, event->allocation});
}

void replay_access(struct replayer *replayer) {
  _Alignas(32) u32 values[3][MOST_BYTES / 4 * MAX_LANES];
  struct access access = {0};
  struct access_event event = {.access = &access};
  if (!take_event(replayer, &event.event)) return;
  access.insn = event.event.insn;
  access.stride = access.insn->program->config.lanes;
  access.space = (u8)take_within(replayer, SPACE_GLOBAL, SPACE_LDS);
  access.kind = (u8)take_within(replayer, ACCESS_LOAD, ACCESS_ATOMIC);
  access.queue = (u8)take_within(replayer, 0, QUEUE_COUNT - 1);
  access.bytes = (u8)take_within(replayer, 1, access.kind == ACCESS_LOAD ? MOST_BYTES : MOST_STORED_BYTES);
  event.stale_lanes = take(replayer);
  access.lanes = ~take(replayer) & low_bits(access.stride);
  u64 bits = take(replayer);
  bool is_atomic = access.insn->memory.atomic && (access.bytes == 4 || access.bytes == 8);
  require(replayer,
          access.lanes && (access.bytes <= 2 || access.bytes % 4 == 0) && (access.kind != ACCESS_ATOMIC || is_atomic),
          "an access cannot be");
  if (access.space == SPACE_GLOBAL) event.allocation = take_entry(replayer, &replayer->allocations);
  if (event.allocation) access.base = event.allocation->address + (u64)unzigzag(take(replayer));
  take_offsets(replayer, &access);
  if (bits & TRACE_RESULT) access.result = values[0];
  if (access.kind != ACCESS_LOAD) access.data = take_values(replayer, &access, bits & TRACE_DATA, values[1]);
  if (bits & TRACE_SECOND) access.second = take_values(replayer, &access, true, values[2]);
  if (replayer->problem) return;
  access_classify(&access, access.stride);
  (access.space == SPACE_LDS ? replay_lds_access : replay_global_access)(replayer, &event);
}

void replay_cache(struct replayer *replayer) {
  struct event event;
  if (take_event(replayer, &event)) TELL(replayer, on_cache, replayer->place->state, &event);
}

void replay_wave_end(struct replayer *replayer) {
  struct event event;
  if (take_event(replayer, &event)) TELL(replayer, on_wave_end, replayer->place->state, &event);
}

void replay_barrier(struct replayer *replayer) {
  struct barrier_event event;
  if (!take_event(replayer, &event.event)) return;
  event.stage = (enum barrier_stage)take_within(replayer, BARRIER_SIGNALLED, BARRIER_PASSED);
  event.barrier = (u32)take_within(replayer, 0, BARRIER_COUNT - 1);
  const struct replayed_place *leader = take_entry(replayer, &replayer->places);
  if (!leader ||
      !require(replayer, leader->has_begun && leader->info.work == event.event.group->work, "a barrier has no cluster"))
    return;
  bool *has_completed = &replayer->place->has_completed_barrier;
  *has_completed |= event.barrier == BARRIER_OF_GROUP && event.stage == BARRIER_COMPLETED;
  require(replayer, *has_completed || event.barrier != BARRIER_OF_GROUP || event.stage != BARRIER_PASSED,
          "a wave passes a barrier that has never completed");
  event.leader = leader->state;
  TELL(replayer, on_barrier, replayer->place->state, &event);
}

// Memory is shown as zeros, and a byte that changes as a one.
static bool take_piece(struct replayer *replayer, struct piece *piece, u8 after[SHARD_BYTES]) {
  static const u8 zeros[SHARD_BYTES];
  piece->address = replayer->last_address + (u64)unzigzag(take(replayer));
  piece->bytes = (u32)take_within(replayer, 1, SHARD_BYTES - piece->address % SHARD_BYTES);
  piece->lane = (u32)take_within(replayer, 0, MAX_LANES - 1);
  piece->start = piece->address - take_within(replayer, 0, MAX_LANES * MOST_BYTES);
  u64 change = take_within(replayer, CHANGE_READ, CHANGE_SOME);
  const u8 *same = change == CHANGE_SOME ? take_bytes(replayer, divide_up(piece->bytes, 8)) : NULL;
  piece->before = zeros;
  piece->after = change == CHANGE_READ ? NULL : memset(after, 1, piece->bytes);
  for (u32 i = 0; same && i < piece->bytes; i++) after[i] = !(same[i / 8] >> i % 8 & 1);
  replayer->last_address = piece->address + piece->bytes;
  return require(replayer, lies_in(piece->allocation, piece->address, piece->bytes),
                 "an access lies outside its buffer");
}

void replay_piece(struct replayer *replayer) {
  u8 after[SHARD_BYTES];
  replayer->last_note += (u64)unzigzag(take(replayer));
  if (!require(replayer, replayer->last_note < replayer->accesses.count, "a piece belongs to no access")) return;
  const struct replayed_access *access = &replayer->accesses.items[replayer->last_note];
  struct piece piece = {.allocation = access->allocation};
  if (!take_piece(replayer, &piece, after)) return;
  TELL(replayer, before_commit, replayer->self);
  for (struct note *note = access->notes; note; note = note->next) note->on_piece(note, &piece);
}

void replay_copy(struct replayer *replayer) {
  u8 after[SHARD_BYTES];
  const struct work *work = take_work(replayer);
  u64 round = take(replayer);
  struct piece piece = {.allocation = take_entry(replayer, &replayer->allocations)};
  if (take_piece(replayer, &piece, after)) TELL(replayer, on_copy, replayer->self, work, round, &piece);
}
