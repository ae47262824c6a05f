// Replays the records that say what there is: settings, code, works and allocations.
#include "checkers/guesses/guesses.h"
#include "checkers/race/race.h"
#include "checkers/trace/replaying.h"

#define LARGEST_ALLOCATION (1ULL << 40)
#define MOST_GROUPS (1ULL << 46)
enum { MOST_STREAMS = 1 << 20, MOST_LDS = 1 << 20, MOST_CLUSTER_GROUPS = 64 };

static const char *take_text(struct replayer *replayer, struct arena *arena) {
  u64 length = take(replayer);
  const u8 *text = take_bytes(replayer, length);
  return text ? arena_text(arena, (const char *)text, length) : "";
}

static void replay_settings(struct replayer *replayer) {
  struct trace_summary *summary = &replayer->summary;
  summary->seed = replayer->context.seed = take(replayer);
  u64 bits = take(replayer);
  summary->same_value_races = replayer->context.same_value_races = bits & TRACE_SAME_VALUE_RACES;
  summary->consan_limits = replayer->settings.consan_limits = bits & TRACE_CONSAN_LIMITS;
  replayer->context.loads_may_be_stale = bits & TRACE_STALE_LOADS;
  garbage_init(&replayer->garbage, summary->seed);
  replayer->settings.retention = RETAIN_FIRST_RECORD;
  replayer->checker = summary->consan_limits ? &sieve_checker : &race_checker;
  replayer->self = replayer->checker->create(&replayer->context);
}

static bool decodes_itself(const struct replayer *replayer) { return replayer->code == &replayer->own_code; }

static void replay_object(struct replayer *replayer) {
  u64 size = take(replayer);
  const u8 *bytes = take_bytes(replayer, size);
  if (!bytes || !decodes_itself(replayer)) return;
  struct code_object *object = code_object_open(bytes, size, &replayer->error);
  if (require(replayer, object, replayer->error.message)) VEC_PUSH(&replayer->objects, object);
}

static void replay_program(struct replayer *replayer) {
  u64 object = take(replayer), kernel = take(replayer), unlimited_registers = take(replayer);
  if (!decodes_itself(replayer)) return;
  struct code_object *code = object < replayer->objects.count ? replayer->objects.items[object] : NULL;
  if (!require(replayer, code && kernel < code->kernel_count, "a record names a kernel that is not there") || !code)
    return;
  struct program *program = program_create_with_guesses(
      code, &code->kernels[kernel], unlimited_registers ? UNLIMITED_REGISTERS : 0, &replayer->error);
  if (!require(replayer, program, replayer->error.message)) return;
  VEC_PUSH(&replayer->code->programs, program);
  VEC_PUSH(&replayer->indexed_blocks, 0);
}

static struct program *program_numbered(struct replayer *replayer, u64 number) {
  bool exists = require(replayer, number < replayer->code->programs.count, "a record names a kernel that is not there");
  return exists ? replayer->code->programs.items[number] : NULL;
}

static struct insn *find_insn(struct replayer *replayer, u64 number, u64 address) {
  const struct program *program = replayer->code->programs.items[number];
  for (size_t *next = &replayer->indexed_blocks.items[number]; *next < program->blocks.count; ++*next) {
    struct block *block = program->blocks.items[*next];
    for (struct insn *insn = block->insns; insn <= block_last(block); insn++)
      map_put(&replayer->insns, hash_pair(number, insn->address), insn);
  }
  return map_get(&replayer->insns, hash_pair(number, address));
}

// Code that was reached through a pointer may be explored from another place than in the run, so what was found out
// about its loads is taken from the trace.
static void replay_insn(struct replayer *replayer) {
  u64 number = take(replayer), address = take_within(replayer, 0, low_bits(48)), flags = take(replayer),
      dead_dwords = take(replayer);
  struct program *program = decodes_itself(replayer) ? program_numbered(replayer, number) : NULL;
  if (!program) return;
  if (!find_insn(replayer, number, address)) program_block(program, address, (struct static_mode){0});
  struct insn *insn = find_insn(replayer, number, address);
  if (!require(replayer, insn && !insn->problem, "an event's instruction is not in the code") || !insn) return;
  insn->guesses = (insn->guesses & ~RECORDED_GUESSES) | (flags >> GUESSES_AT & RECORDED_GUESSES);
  insn->memory.dead_dwords = (u16)dead_dwords;
  VEC_PUSH(&replayer->code->insns, insn);
}

static void take_grid(struct replayer *replayer, struct work *work) {
  work->cluster_groups = 1;
  for (int axis = 0; axis < 3; axis++) {
    work->grid[axis] = (u32)take_within(replayer, 1, UINT32_MAX);
    work->cluster[axis] = (u32)take_within(replayer, 1, MIN(work->grid[axis], MOST_CLUSTER_GROUPS));
    work->cluster_groups *= work->cluster[axis];
  }
}

static void replay_work(struct replayer *replayer) {
  struct work *work = ARENA_NEW(&replayer->arena, struct work);
  const struct work *last =
      replayer->works.works.count ? replayer->works.works.items[replayer->works.works.count - 1] : NULL;
  work->number = take(replayer);
  u64 program = take(replayer);
  if (program) work->program = program_numbered(replayer, program - 1);
  work->first_group = take_within(replayer, last ? last->first_group + last->groups : 1, MOST_GROUPS);
  work->groups = take_within(replayer, 0, MOST_GROUPS);
  work->stream = (u32)take_within(replayer, 0, MOST_STREAMS);
  work->position = take(replayer);
  work->group_waves = (u32)take_within(replayer, 0, MAX_GROUP_WAVES);
  work->block_width = (u32)take(replayer);
  work->lds_bytes = (u32)take_within(replayer, 0, MOST_LDS);
  work->scratch_bytes = (u32)take(replayer);
  take_grid(replayer, work);
  work->after.count = take_within(replayer, 0, MIN(MOST_STREAMS, replayer->end - replayer->next));
  work->after.items = ARENA_ARRAY(&replayer->arena, u64, work->after.count);
  VEC_EACH (position, &work->after) *position = take(replayer);
  work->name = take_text(replayer, &replayer->arena);
  if (!replayer->problem) VEC_PUSH(&replayer->works.works, work);
}

static void replay_gpu(struct replayer *replayer) {
  u32 gpu = (u32)take_within(replayer, 0, 63);
  if (!require(replayer, replayer->works.works.count, "a record names a launch that is not there")) return;
  struct work *work = replayer->works.works.items[replayer->works.works.count - 1];
  work->gpu = gpu;
  work->has_peers = true;
}

const struct work *take_work(struct replayer *replayer) {
  const struct work *work = work_of(&replayer->works, take(replayer));
  return require(replayer, work, "a record names a launch that is not there") ? work : NULL;
}

static void replay_work_state(struct replayer *replayer) {
  u64 first_group = take(replayer), state = take(replayer);
  struct work *found = (struct work *)work_of(&replayer->works, first_group);
  if (found) found->has_company = state & WORK_HAS_COMPANY;
  if (!(state & WORK_FORGOTTEN)) return;
  size_t kept = 0;
  VEC_EACH (work, &replayer->works.works)
    if (*work != found) replayer->works.works.items[kept++] = *work;
  replayer->works.works.count = kept;
}

static void replay_many_streams(struct replayer *replayer) { replayer->works.many_streams = take(replayer); }

static void replay_allocate(struct replayer *replayer) {
  struct allocation *allocation = ARENA_NEW(&replayer->arena, struct allocation);
  allocation->address = take_within(replayer, 1, INT64_MAX);
  allocation->bytes = take_within(replayer, 0, LARGEST_ALLOCATION);
  allocation->writable_from = take(replayer);
  u64 bits = take(replayer);
  allocation->host_visible = bits & TRACE_HOST_VISIBLE;
  allocation->unchecked = bits & TRACE_UNCHECKED;
  allocation->uninitialized = bits & TRACE_UNINITIALIZED;
  allocation->is_fine_grained = bits & TRACE_FINE_GRAINED;
  allocation->name = (char *)take_text(replayer, &replayer->arena);
  if (!require(replayer, !map_get(&replayer->allocations, allocation->address), "two allocations have one address"))
    return;
  map_put(&replayer->allocations, allocation->address, allocation);
  TELL(replayer, on_allocate, replayer->self, allocation);
}

static void replay_free(struct replayer *replayer) {
  struct allocation *allocation = take_entry(replayer, &replayer->allocations);
  if (!allocation || !require(replayer, !replayer->accesses.count, "memory is freed within a round")) return;
  TELL(replayer, on_free, replayer->self, allocation);
  map_remove(&replayer->allocations, allocation->address);
}

static void replay_dispatch(struct replayer *replayer) {
  struct traced_dispatch dispatch = {.program = program_numbered(replayer, take(replayer))};
  dispatch.launches = take(replayer);
  dispatch.instructions = take(replayer);
  for (int axis = 0; axis < 3; axis++) {
    dispatch.grid[axis] = (u32)take(replayer);
    dispatch.block[axis] = (u32)take(replayer);
  }
  if (!replayer->problem) VEC_PUSH(&replayer->summary.dispatches, dispatch);
}

static void replay_dismiss(struct replayer *replayer) {
  u64 first_group = take(replayer), pair = take(replayer);
  if (first_group) findings_dismiss(replayer->context.findings, first_group, pair);
}

static void replay_end(struct replayer *replayer) {
  replayer->summary.ending = (u32)take(replayer);
  replayer->summary.has_ended = true;
}

static replay_function *const replay_record[] = {
    [RECORD_SETTINGS] = replay_settings,
    [RECORD_OBJECT] = replay_object,
    [RECORD_PROGRAM] = replay_program,
    [RECORD_INSN] = replay_insn,
    [RECORD_WORK] = replay_work,
    [RECORD_WORK_STATE] = replay_work_state,
    [RECORD_MANY_STREAMS] = replay_many_streams,
    [RECORD_ALLOCATE] = replay_allocate,
    [RECORD_FREE] = replay_free,
    [RECORD_COPY] = replay_copy,
    [RECORD_CREATE_PLACE] = replay_create_place,
    [RECORD_DESTROY_PLACE] = replay_destroy_place,
    [RECORD_BEGIN_GROUP] = replay_begin_group,
    [RECORD_COMMITTED] = replay_committed,
    [RECORD_WAVE] = replay_wave,
    [RECORD_ACCESS] = replay_access,
    [RECORD_CACHE] = replay_cache,
    [RECORD_BARRIER] = replay_barrier,
    [RECORD_WAVE_END] = replay_wave_end,
    [RECORD_PIECE] = replay_piece,
    [RECORD_ROUND_END] = replay_round_end,
    [RECORD_DISPATCH] = replay_dispatch,
    [RECORD_END] = replay_end,
    [RECORD_DISMISS] = replay_dismiss,
    [RECORD_GPU] = replay_gpu,

};

bool replayer_feed(struct replayer *replayer, const u8 *records, size_t size, struct error *error) {
  replayer->next = records;
  replayer->end = records + size;
  while (replayer->next < replayer->end) {
    u64 record = take_within(replayer, RECORD_SETTINGS, COUNT_OF(replay_record) - 1);
    require(replayer, !replayer->summary.has_ended || !decodes_itself(replayer), "a record follows the last");
    if (!require(replayer, (record == RECORD_SETTINGS) == !replayer->checker,
                 "the settings do not come first, and once"))
      break;
    replay_record[record](replayer);
  }
  return !replayer->problem || fail(error, "%s", replayer->problem);
}

const struct trace_summary *replayer_summary(const struct replayer *replayer) { return &replayer->summary; }

struct replayer *replayer_create(struct findings *findings, struct coverage *coverage, struct traced_code *code) {
  struct replayer *replayer = allocate_aligned(sizeof *replayer);
  replayer->code = code ? code : &replayer->own_code;
  replayer->context = (struct check_context){
      .findings = findings, .works = &replayer->works, .engine = &replayer->settings, .coverage = coverage};
  findings->works = &replayer->works;
  return replayer;
}

void replayer_destroy(struct replayer *replayer) {
  if (!replayer) return;
  replayer->problem = NULL;
  MAP_EACH (place, &replayer->places) destroy_place(replayer, place->value);
  MAP_EACH (allocation, &replayer->allocations) TELL(replayer, on_free, replayer->self, allocation->value);
  if (replayer->checker) TELL(replayer, destroy, replayer->self);
  VEC_EACH (program, &replayer->own_code.programs) program_destroy(*program);
  VEC_EACH (object, &replayer->objects) code_object_close(*object);
  VEC_FREE(&replayer->own_code.programs);
  VEC_FREE(&replayer->own_code.insns);
  VEC_FREE(&replayer->objects);
  VEC_FREE(&replayer->indexed_blocks);
  VEC_FREE(&replayer->works.works);
  VEC_FREE(&replayer->accesses);
  VEC_FREE(&replayer->summary.dispatches);
  map_free(&replayer->insns);
  map_free(&replayer->allocations);
  map_free(&replayer->places);
  arena_free(&replayer->notes);
  arena_free(&replayer->arena);
  free(replayer);
}
