// Turns events into the records of format.h, and hands them to the replayer and to the trace file.
#include "checkers/trace/recorder.h"

#include "checkers/engines/engines.h"
#include "checkers/trace/replayer.h"

#include <zstd.h>

enum { LONGEST_NUMBER = 10 };

struct recorder {
  const struct check_context *context;
  u8 *bytes;
  size_t size, capacity, replayed;
  u32 crc;
  bool has_ended, has_many_streams;
  struct replayer *replayer;
  struct traced_code code;
  struct map numbers; // of objects, programs and instructions, plus 1, by their address on the host
  u32 objects, places;
  VEC(u64) works; // their first workgroups
  bool is_in_round;
  u64 last_copy, notes;
  const struct recorded_group *last_place;
  u64 last_wave, last_round;
  u64 last_note, last_address; // of pieces
};

struct recorded_group {
  struct recorder *recorder;
  struct group_info *info;
  u32 number;
  struct progress progress[MAX_GROUP_WAVES];
};

struct recorded_note {
  struct note note;
  struct recorder *recorder;
  u64 number;
};

static u8 *room_for(struct recorder *recorder, size_t bytes) {
  if (UNLIKELY(recorder->size + bytes > recorder->capacity))
    recorder->bytes = reallocate(recorder->bytes, recorder->capacity = 2 * (recorder->size + bytes));
  return recorder->bytes + recorder->size;
}

static void put(struct recorder *recorder, u64 number) {
  u8 *to = room_for(recorder, LONGEST_NUMBER);
  for (; number > 0x7f; number >>= 7) *to++ = (u8)number | 0x80;
  *to++ = (u8)number;
  recorder->size = (size_t)(to - recorder->bytes);
}

static void put_all(struct recorder *recorder, const u64 *numbers, size_t count) {
  for (size_t i = 0; i < count; i++) put(recorder, numbers[i]);
}
#define PUT(recorder, ...) put_all(recorder, (const u64[]){__VA_ARGS__}, COUNT_OF(((const u64[]){__VA_ARGS__})))

static void put_raw(struct recorder *recorder, const void *bytes, size_t size) {
  memcpy(room_for(recorder, size + 1), bytes, size);
  recorder->size += size;
}

static void put_sized(struct recorder *recorder, const void *bytes, size_t size) {
  put(recorder, size);
  put_raw(recorder, bytes, size);
}

static void catch_up(struct recorder *recorder) {
  struct error error;
  // A refusal of our own records would be our fault, and must not look like a clean run.
  if (!replayer_feed(recorder->replayer, recorder->bytes + recorder->replayed, recorder->size - recorder->replayed,
                     &error))
    findings_add(
        recorder->context->findings,
        &(struct finding){.kind = "unsupported", .message = "the trace cannot be replayed", .detail = error.message});
  recorder->replayed = recorder->size;
}

static void end_chunk(struct recorder *recorder) {
  const struct engine_settings *settings = recorder->context->engine;
  catch_up(recorder);
  if (settings->write_trace && !recorder->has_ended) {
    size_t bound = ZSTD_compressBound(recorder->size);
    u8 *frame = allocate_raw(bound);
    size_t stored = ZSTD_compress(frame, bound, recorder->bytes, recorder->size, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(stored)) out_of_memory();
    struct chunk_header header = {(u32)recorder->size, (u32)stored, 0};
    header.crc = recorder->crc = chunk_crc(recorder->crc, &header, frame);
    settings->write_trace(settings->trace_context, &header, sizeof header);
    settings->write_trace(settings->trace_context, frame, stored);
    free(frame);
  }
  recorder->size = recorder->replayed = 0;
}

static void start(struct recorder *recorder, enum record_kind record) {
  if (recorder->size >= CHUNK_BYTES) end_chunk(recorder);
  put(recorder, record);
}

// Gives a thing the next number if it has none, and returns whether it was new.
static bool number_of(struct recorder *recorder, const void *thing, size_t next, u64 *number) {
  uintptr_t known = (uintptr_t)map_get(&recorder->numbers, (uintptr_t)thing);
  *number = known ? known - 1 : next;
  if (!known) map_put(&recorder->numbers, (uintptr_t)thing, (void *)(next + 1)); // NOLINT(performance-no-int-to-ptr)
  return !known;
}

static u64 define_program(struct recorder *recorder, const struct program *program) {
  u64 number, object;
  if (!number_of(recorder, program, recorder->code.programs.count, &number)) return number;
  VEC_PUSH(&recorder->code.programs, (struct program *)program);
  if (number_of(recorder, program->object, recorder->objects, &object)) {
    recorder->objects++;
    start(recorder, RECORD_OBJECT);
    put_sized(recorder, program->object->bytes, recorder->context->engine->write_trace ? program->object->size : 0);
  }
  start(recorder, RECORD_PROGRAM);
  PUT(recorder, object, (u64)(program->kernel - program->object->kernels), program->config.unlimited_registers);
  return number;
}

static u64 define_insn(struct recorder *recorder, const struct insn *insn) {
  u64 number;
  if (!number_of(recorder, insn, recorder->code.insns.count, &number)) return number;
  VEC_PUSH(&recorder->code.insns, insn);
  u64 program = define_program(recorder, insn->program);
  start(recorder, RECORD_INSN);
  PUT(recorder, program, insn->address, (u64)(insn->guesses & RECORDED_GUESSES) << GUESSES_AT,
      insn->memory.dead_dwords);
  return number;
}

static void define_work(struct recorder *recorder, const struct work *work) {
  u64 program = work->program ? 1 + define_program(recorder, work->program) : 0;
  start(recorder, RECORD_WORK);
  PUT(recorder, work->number, program, work->first_group, work->groups, work->stream, work->position, work->group_waves,
      work->block_width, work->lds_bytes, work->scratch_bytes);
  for (int axis = 0; axis < 3; axis++) PUT(recorder, MAX(work->grid[axis], 1), MAX(work->cluster[axis], 1));
  put(recorder, work->after.count);
  put_all(recorder, work->after.items, work->after.count);
  put_sized(recorder, work->name, strlen(work->name));
  VEC_PUSH(&recorder->works, work->first_group);
  if (!work->has_peers) return;
  start(recorder, RECORD_GPU);
  put(recorder, work->gpu);
}

// The list of works changes only between rounds: new ones join at its end, and any may be forgotten.
static void follow_works(struct recorder *recorder) {
  const struct work_list *list = recorder->context->works;
  size_t known = recorder->works.count, old = list->works.count, kept = 0;
  while (old && (!known || list->works.items[old - 1]->first_group > recorder->works.items[known - 1])) old--;
  for (size_t i = 0; i < known && old < known; i++) {
    u64 first_group = recorder->works.items[i];
    if (kept < old && list->works.items[kept]->first_group == first_group) {
      recorder->works.items[kept++] = first_group;
      continue;
    }
    start(recorder, RECORD_WORK_STATE);
    PUT(recorder, first_group, WORK_FORGOTTEN);
  }
  recorder->works.count = old;
  while (old < list->works.count) define_work(recorder, list->works.items[old++]);
  if (list->many_streams == recorder->has_many_streams) return;
  start(recorder, RECORD_MANY_STREAMS);
  put(recorder, recorder->has_many_streams = list->many_streams);
}

static void on_allocate(void *self, struct allocation *allocation) {
  start(self, RECORD_ALLOCATE);
  PUT(self, allocation->address, allocation->bytes, allocation->writable_from,
      (u64)(allocation->host_visible * TRACE_HOST_VISIBLE | allocation->unchecked * TRACE_UNCHECKED |
            allocation->uninitialized * TRACE_UNINITIALIZED | allocation->is_fine_grained * TRACE_FINE_GRAINED));
  put_sized(self, allocation->name, strlen(allocation->name));
}

static void on_free(void *self, struct allocation *allocation) {
  start(self, RECORD_FREE);
  put(self, allocation->address);
}

static void put_piece(struct recorder *recorder, const struct piece *piece) {
  u8 same[SHARD_BYTES / 8], any = 0;
  memset(same, 0, divide_up(piece->bytes, 8));
  for (u32 i = 0; piece->after && i < piece->bytes; i++)
    any |= same[i / 8] |= (piece->before[i] == piece->after[i]) << i % 8;
  PUT(recorder, zigzag((i64)(piece->address - recorder->last_address)), piece->bytes, piece->lane,
      piece->address - piece->start,
      !piece->after ? CHANGE_READ
      : any         ? CHANGE_SOME
                    : CHANGE_ALL);
  if (any) put_raw(recorder, same, divide_up(piece->bytes, 8));
  recorder->last_address = piece->address + piece->bytes;
}

static void on_copy(void *self, const struct work *work, u64 round, const struct piece *piece) {
  struct recorder *recorder = self;
  if (recorder->last_copy != work->first_group) follow_works(recorder);
  recorder->last_copy = work->first_group;
  start(recorder, RECORD_COPY);
  PUT(recorder, work->first_group, round, piece->allocation->address);
  put_piece(recorder, piece);
  catch_up(recorder);
}

static void on_piece(struct note *note, const struct piece *piece) {
  const struct recorded_note *own = CONTAINER_OF(note, struct recorded_note, note);
  struct recorder *recorder = own->recorder;
  start(recorder, RECORD_PIECE);
  put(recorder, zigzag((i64)(own->number - recorder->last_note)));
  recorder->last_note = own->number;
  put_piece(recorder, piece);
}

// A round's first event comes after all that happened between the rounds.
static void enter_round(struct recorder *recorder) {
  if (!recorder->is_in_round) follow_works(recorder);
  recorder->is_in_round = true;
}

static void *create_group(void *self, struct group_info *info) {
  struct recorder *recorder = self;
  struct recorded_group *place = allocate_aligned(sizeof *place);
  place->recorder = recorder;
  place->info = info;
  place->number = recorder->places++;
  enter_round(recorder);
  if (info->work->has_company) {
    start(recorder, RECORD_WORK_STATE);
    PUT(recorder, info->work->first_group, WORK_HAS_COMPANY);
  }
  start(recorder, RECORD_CREATE_PLACE);
  PUT(recorder, place->number, info->work->first_group, info->index_in_cluster);
  return place;
}

static void destroy_group(void *state) {
  struct recorded_group *place = state;
  start(place->recorder, RECORD_DESTROY_PLACE);
  put(place->recorder, place->number);
  place->recorder->last_place = NULL;
  free(place);
}

static void begin_group(void *state) {
  struct recorded_group *place = state;
  enter_round(place->recorder);
  start(place->recorder, RECORD_BEGIN_GROUP);
  PUT(place->recorder, place->number, place->info->serial, place->info->round, place->info->waves);
  memset(place->progress, 0, sizeof place->progress);
  place->recorder->last_place = NULL;
}

static void on_committed(void *state) {
  struct recorded_group *place = state;
  start(place->recorder, RECORD_COMMITTED);
  put(place->recorder, place->number);
}

static void on_round(void *self) {
  struct recorder *recorder = self;
  enter_round(recorder);
  start(recorder, RECORD_ROUND_END);
  recorder->notes = 0;
  recorder->is_in_round = false;
  catch_up(recorder);
}

static struct recorder *put_event(struct recorded_group *place, enum record_kind record, const struct event *event) {
  struct recorder *recorder = place->recorder;
  enter_round(recorder);
  u64 insn = define_insn(recorder, event->insn);
  if (recorder->last_place != place || recorder->last_wave != event->wave ||
      recorder->last_round != place->info->round) {
    start(recorder, RECORD_WAVE);
    PUT(recorder, (recorder->last_place = place)->number, recorder->last_wave = event->wave,
        recorder->last_round = place->info->round);
  }
  struct progress *last = &place->progress[event->wave];
  u32x8 issued = event->progress->issued - last->issued, done = event->progress->done - last->done;
  u64 issuing = bits_from_chunk((u32x8)(issued != 0)), finishing = bits_from_chunk((u32x8)(done != 0));
  start(recorder, record);
  PUT(recorder, insn, issuing, finishing);
  EACH_BIT (queue, issuing) put(recorder, issued[queue]);
  EACH_BIT (queue, finishing) put(recorder, done[queue]);
  *last = *event->progress;
  return recorder;
}

// As runs of lanes with one step between their offsets.
static void put_offsets(struct recorder *recorder, const struct access *access) {
  u32 last = 0, step = 0, count = 0;
  EACH_BIT (lane, access->lanes) {
    if (count && access->offset[lane] - last != step) {
      PUT(recorder, count, zigzag((i32)step));
      count = 0;
    }
    step = access->offset[lane] - last;
    last = access->offset[lane];
    count++;
  }
  PUT(recorder, count, zigzag((i32)step));
}

static void put_values(struct recorder *recorder, const struct access *access, const u32 *values) {
  for (u32 dword = 0; dword < access_dwords(access); dword++)
    EACH_BIT (lane, access->lanes)
      put_raw(recorder, &values[(size_t)dword * access->stride + lane], MIN(access->bytes, 4));
}

static bool lanes_ascend(const struct access *access) {
  u64 end = 0;
  EACH_BIT (lane, access->lanes) {
    if (access->offset[lane] < end) return false;
    end = (u64)access->offset[lane] + access->bytes;
  }
  return true;
}

// The replayer keeps an image of LDS. In global memory, values matter only where lanes may meet.
static void on_access(void *state, struct access_event *event) {
  const struct access *access = event->access;
  if (access->space == SPACE_SCRATCH) return;
  struct recorder *recorder = put_event(state, RECORD_ACCESS, &event->event);
  bool in_lds = access->space == SPACE_LDS;
  bool has_data = access->data && (in_lds || (access->kind == ACCESS_STORE && !lanes_ascend(access)));
  bool has_second = has_data && access->second;
  PUT(recorder, access->space, access->kind, access->queue, access->bytes, event->stale_lanes,
      ~access->lanes & low_bits(access->insn->program->config.lanes),
      (u64)((access->result != NULL) * TRACE_RESULT | has_data * TRACE_DATA | has_second * TRACE_SECOND));
  if (!in_lds) PUT(recorder, event->allocation->address, zigzag((i64)(access->base - event->allocation->address)));
  put_offsets(recorder, access);
  if (has_data) put_values(recorder, access, access->data);
  if (has_second) put_values(recorder, access, access->second);
  if (in_lds) return;
  struct recorded_note *note = arena_raw(event->arena, sizeof *note);
  *note = (struct recorded_note){{.on_piece = on_piece}, recorder, recorder->notes++};
  pin_note(&event->notes, &note->note);
}

static void on_cache(void *state, const struct event *event) { put_event(state, RECORD_CACHE, event); }
static void on_wave_end(void *state, const struct event *event) { put_event(state, RECORD_WAVE_END, event); }

static void on_barrier(void *state, const struct barrier_event *event) {
  struct recorder *recorder = put_event(state, RECORD_BARRIER, &event->event);
  PUT(recorder, event->stage, event->barrier, ((const struct recorded_group *)(event->leader ?: state))->number);
}

void recorder_add_dispatch(void *self, const struct traced_dispatch *dispatch) {
  u64 program = define_program(self, dispatch->program);
  start(self, RECORD_DISPATCH);
  PUT(self, program, dispatch->launches, dispatch->instructions);
  for (int axis = 0; axis < 3; axis++) PUT(self, dispatch->grid[axis], dispatch->block[axis]);
}

void recorder_dismiss(void *self, u64 first_group, u64 pair) {
  start(self, RECORD_DISMISS);
  PUT(self, first_group, pair);
}

void recorder_end(void *self, u32 ending) {
  struct recorder *recorder = self;
  start(recorder, RECORD_END);
  put(recorder, ending);
  end_chunk(recorder);
  recorder->has_ended = true;
}

static void *create(const struct check_context *context) {
  const struct engine_settings *settings = context->engine;
  struct recorder *recorder = NEW(struct recorder);
  recorder->context = context;
  recorder->replayer = replayer_create(context->findings, context->coverage, &recorder->code);
  if (settings->write_trace) {
    settings->write_trace(settings->trace_context, TRACE_MAGIC, strlen(TRACE_MAGIC));
    settings->write_trace(settings->trace_context, &(u32){TRACE_VERSION}, sizeof(u32));
  }
  start(recorder, RECORD_SETTINGS);
  PUT(recorder, context->seed,
      (u64)(context->same_value_races * TRACE_SAME_VALUE_RACES | settings->consan_limits * TRACE_CONSAN_LIMITS |
            context->loads_may_be_stale * TRACE_STALE_LOADS));
  return recorder;
}

static void destroy(void *self) {
  struct recorder *recorder = self;
  replayer_destroy(recorder->replayer);
  VEC_FREE(&recorder->code.programs);
  VEC_FREE(&recorder->code.insns);
  VEC_FREE(&recorder->works);
  map_free(&recorder->numbers);
  free(recorder->bytes);
  free(recorder);
}

const struct checker recorder_checker = {.name = "record-replay",
                                         .create = create,
                                         .destroy = destroy,
                                         .on_allocate = on_allocate,
                                         .on_free = on_free,
                                         .on_copy = on_copy,
                                         .on_round = on_round,
                                         .create_group = create_group,
                                         .destroy_group = destroy_group,
                                         .begin_group = begin_group,
                                         .on_committed = on_committed,
                                         .on_access = on_access,
                                         .on_cache = on_cache,
                                         .on_barrier = on_barrier,
                                         .on_wave_end = on_wave_end};
