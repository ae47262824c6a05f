// Runs generated programs in a seeded order past both checkers. At every access, whatever the detector reports must
// be a race to the slow checker, with the same waves, lanes, byte and cause; and it must report one if that must.
#include "checkers/race/race.h"
#include "memmodel/model.h"
#include "memmodel/transfer.h"
#include "support/hash.h"
#include "tests/checkers/slow_race.h"

#include <criterion/criterion.h>
#include <stdio.h>

// Clocks get several levels, and the buffer lies in two shards.
enum { FIRST_SERIAL = 62, BASE = 0x10000 - 64 };

struct machine_wave {
  struct progress progress;
  u32 next;
  bool has_ended, completed[2];
};

struct taken_step {
  u32 group, wave;
  const struct sync_step *step;
};

struct machine {
  struct sync_program code;
  struct slow_checker slow;
  u64 seed;
  struct code_object object;
  struct program program;
  struct work work;
  struct work_list works;
  struct findings findings;
  struct check_context context;
  struct coverage coverage;
  struct allocation allocation;
  struct arena arena, notes;
  struct map insns;
  struct race *race;
  u8 memory[MEMORY_BYTES];
  struct machine_group {
    struct group_info info;
    void *state;
    u8 lds[MEMORY_BYTES];
    u32 signals[2], live;
    struct machine_wave waves[MOST_WAVES];
  } groups[MOST_GROUPS];
  u32 findings_seen;
  struct map causes_seen;
  VEC(struct taken_step) history;
};

static u64 add(u64 old, u64 data, UNUSED u64 second) { return old + data; }

static const struct insn *insn_for(struct machine *machine, const struct sync_step *step) {
  const u32 shape[] = {step->kind,    step->site,    step->space,  step->access,  step->scope,
                       step->queue,   step->caches,  step->bytes,  step->is_poll, step->is_flag,
                       step->is_copy, step->is_swap, step->returns};
  u64 key = fnv1a(shape, sizeof shape);
  struct insn *insn = map_get(&machine->insns, key);
  if (insn) return insn;
  map_put(&machine->insns, key, insn = ARENA_NEW(&machine->arena, struct insn));
  bool is_access = step->kind == DO_ACCESS;
  *insn = (struct insn){.address = 4 * machine->insns.count,
                        .program = &machine->program,
                        .unit = step->is_scalar ? UNIT_SMEM : UNIT_VMEM,
                        .flags = (step->is_poll ? GUESS_POLL : 0) | (step->is_flag ? GUESS_FEEDS_BRANCH : 0) |
                                 (step->kind >= DO_SIGNAL ? INSN_BARRIER : 0),
                        .memory = {.queues = (u8)(1 << step->queue),
                                   .scope = is_access ? step->scope : SCOPE_DEVICE,
                                   .reads = step->access != ACCESS_STORE,
                                   .writes = step->access != ACCESS_LOAD,
                                   .returns = step->returns,
                                   .is_swap = step->is_swap,
                                   .is_copy = step->is_copy,
                                   .writes_back = step->kind == DO_WRITE_BACK,
                                   .invalidates = (u8)step->caches,
                                   .atomic = add}};
  return insn;
}

static void give_up(const struct machine *machine, const char *what, u64 byte) {
  static const char *const kinds[] = {"access", "wait", "write back", "invalidate", "signal", "pass"};
  VEC_EACH (taken, &machine->history) {
    const struct sync_step *step = taken->step;
    bool is_access = step->kind == DO_ACCESS;
    fprintf(stderr, "%u.%u %s: queue %u", taken->group, taken->wave,
            is_access ? access_role(step->access) : kinds[step->kind], step->queue);
    if (is_access)
      fprintf(stderr, " %s %u+%u*%u of %u, value %u, scope %u, poll %d copy %d swap %d\n", space_name(step->space),
              step->address, step->lanes, step->stride, step->bytes, step->value, step->scope, step->is_poll,
              step->is_copy, step->is_swap);
    else
      fprintf(stderr, ", outstanding %u, caches %u, cluster %d\n", step->outstanding, step->caches,
              step->whole_cluster);
  }
  cr_assert_fail("program %lu on %s: %s at byte %lu", machine->seed, machine->code.target->name, what, byte);
}

static void check_site(const struct machine *machine, const struct kept_finding *kept) {
  const struct slow_checker *slow = &machine->slow;
  const struct site *first = &kept->sites[0].site, *second = &kept->sites[1].site;
  u64 byte = (u64)kept->finding.offset;
  bool is_race = false;
  for (u32 id = 0; id + 1 < slow->count; id++) {
    const struct slow_access *access = &slow->accesses[id];
    const char *const *causes = slow->causes[id][byte];
    is_race |= *causes && (!strcmp(causes[0], kept->finding.cause) || !strcmp(causes[1], kept->finding.cause)) &&
               access->group + FIRST_SERIAL == first->group && (i32)access->wave == first->wave &&
               access->bytes[byte].lane == first->lane &&
               insn_for((struct machine *)machine, access->as_written) == first->insn;
  }
  if (is_race && slow->accesses[slow->count - 1].bytes[byte].lane == second->lane) return;
  give_up(machine,
          format_text("a false %s with %lu.%d, lanes %d and %d,", kept->finding.cause, first->group - FIRST_SERIAL,
                      first->wave, first->lane, second->lane),
          byte);
}

static void compare(struct machine *machine) {
  if (machine->slow.must_report && !machine->findings.by_identity.count)
    give_up(machine, "a missed race", machine->slow.must_report - 1);
  MAP_EACH (entry, &machine->findings.by_identity) {
    const struct kept_finding *kept = entry->value;
    check_site(machine, kept);
    map_put(&machine->causes_seen, fnv1a(kept->finding.cause, strlen(kept->finding.cause)), machine);
    machine->findings_seen++;
  }
  findings_free(&machine->findings);
  findings_init(&machine->findings, &machine->works);
}

// Returns whether the step is over, which a poll may not be.
static bool run_access(struct machine *machine, struct event event, const struct sync_step *step) {
  u32 number = (u32)(event.group->serial - FIRST_SERIAL);
  struct machine_group *group = &machine->groups[number];
  _Alignas(32) u32 data[4 * MAX_LANES], result[4 * MAX_LANES] = {0};
  for (size_t i = 0; i < COUNT_OF(data); i++)
    data[i] = step->value * (step->address < DATA_BYTES && !step->is_swap ? 0x01010101 : 1);
  bool in_lds = step->space == SPACE_LDS;
  struct access access = {.insn = event.insn,
                          .base = in_lds ? 0 : BASE,
                          .lanes = low_bits(step->lanes),
                          .space = step->space,
                          .kind = step->access,
                          .queue = step->queue,
                          .bytes = (u8)step->bytes,
                          .stride = MAX_LANES,
                          .data = data,
                          .result = step->access == ACCESS_LOAD || step->returns ? result : NULL};
  for (u32 lane = 0; lane < step->lanes; lane++) access.offset[lane] = step->address + lane * step->stride;
  access_classify(&access, MAX_LANES);
  u8 *memory = in_lds ? group->lds : machine->memory, before[MEMORY_BYTES];
  memcpy(before, memory, sizeof before);
  struct access_event shown = {
      .event = event, .access = &access, .allocation = in_lds ? NULL : &machine->allocation, .arena = &machine->notes};
  race_checker.on_access(group->state, &shown);
  struct allocation lds = {.bytes = MEMORY_BYTES, .host = memory};
  sc_model.access(NULL, &access, in_lds ? &lds : &machine->allocation, shown.notes, VERDICT_GO);
  group->waves[event.wave].progress.issued[step->queue]++;
  slow_access(&machine->slow, number, event.wave, step, before, memory);
  compare(machine);
  return !step->is_poll || before[step->address] >= step->awaited;
}

static void show_barrier(struct machine *machine, struct event event, enum barrier_stage stage, bool whole_cluster) {
  u64 number = event.group->serial - FIRST_SERIAL;
  race_checker.on_barrier(machine->groups[number].state,
                          &(struct barrier_event){event, stage, whole_cluster ? BARRIER_OF_CLUSTER : BARRIER_OF_GROUP,
                                                  machine->groups[number - event.group->index_in_cluster].state});
}

static void complete_if_due(struct machine *machine, struct event event, bool whole_cluster) {
  u32 first = (u32)(event.group->serial - FIRST_SERIAL) - (whole_cluster ? event.group->index_in_cluster : 0),
      count = whole_cluster ? machine->code.cluster_groups : 1;
  u32 *signals = &machine->groups[first].signals[whole_cluster];
  if (!*signals || *signals < (whole_cluster ? count : machine->groups[first].live)) return;
  *signals = 0;
  show_barrier(machine, event, BARRIER_COMPLETED, whole_cluster);
  slow_complete_barrier(&machine->slow, first, whole_cluster);
  for (u32 group = first; group < first + count; group++)
    for (u32 wave = 0; wave < MOST_WAVES; wave++) machine->groups[group].waves[wave].completed[whole_cluster] = true;
}

static void end_wave(struct machine *machine, u32 group_number, u32 number) {
  struct machine_group *group = &machine->groups[group_number];
  struct machine_wave *wave = &group->waves[number];
  struct event event = {&group->info, number, insn_for(machine, &(struct sync_step){.kind = DO_WAIT}), &wave->progress};
  wave->progress.done = wave->progress.issued;
  wave->has_ended = true;
  group->live--;
  race_checker.on_wave_end(group->state, &event);
  slow_end_wave(&machine->slow, group_number, number);
  complete_if_due(machine, event, false);
}

// Returns whether the wave has moved on.
static bool take_step(struct machine *machine, u32 group_number, u32 number) {
  struct machine_group *group = &machine->groups[group_number];
  struct machine_wave *wave = &group->waves[number];
  const struct sync_code *code = &machine->code.code[group_number][number];
  if (wave->has_ended || machine->slow.count == MOST_ACCESSES) return false;
  if (wave->next == code->count) {
    end_wave(machine, group_number, number);
    return true;
  }
  const struct sync_step *step = &code->steps[wave->next];
  struct event event = {&group->info, number, insn_for(machine, step), &wave->progress};
  const u8 *memory = step->space == SPACE_LDS ? group->lds : machine->memory;
  if (step->is_poll && memory[step->address] < step->awaited && draw_below(&machine->code, 32)) return false;
  if (step->kind == DO_PASS && !wave->completed[step->whole_cluster]) return false;
  VEC_PUSH(&machine->history, (struct taken_step){group_number, number, step});
  if (step->kind == DO_ACCESS && !run_access(machine, event, step)) return false;
  wave->next++;
  if (step->kind != DO_ACCESS) slow_step(&machine->slow, group_number, number, step);
  u32 issued = wave->progress.issued[step->queue];
  if (step->kind == DO_WAIT)
    wave->progress.done[step->queue] = MAX(wave->progress.done[step->queue], issued - MIN(issued, step->outstanding));
  if (step->kind == DO_WRITE_BACK) wave->progress.issued[step->queue]++;
  if (step->kind == DO_WRITE_BACK || step->kind == DO_INVALIDATE) race_checker.on_cache(group->state, &event);
  if (step->kind == DO_PASS) {
    wave->completed[step->whole_cluster] = false;
    show_barrier(machine, event, BARRIER_PASSED, step->whole_cluster);
  } else if (step->kind == DO_SIGNAL) {
    (group - (step->whole_cluster ? group->info.index_in_cluster : 0))->signals[step->whole_cluster]++;
    show_barrier(machine, event, BARRIER_SIGNALLED, step->whole_cluster);
    complete_if_due(machine, event, step->whole_cluster);
  }
  return true;
}

static void start_program(struct machine *machine) {
  const struct sync_program *code = &machine->code;
  generate_sync_program(&machine->code, machine->seed);
  slow_start(&machine->slow, code);
  machine->history.count = 0;
  machine->program = (struct program){.config = {.target = code->target, .memory = code->rules, .lanes = MAX_LANES},
                                      .object = &machine->object,
                                      .acquires_global = machine->slow.acquires[SPACE_GLOBAL],
                                      .acquires_lds = machine->slow.acquires[SPACE_LDS],
                                      .has_global_atomics = true,
                                      .invalidates = 1 << CACHE_FAR,
                                      .has_copies = code->target->generation == GFX9 || code->target->has_clusters};
  machine->work = (struct work){.name = "generated",
                                .program = &machine->program,
                                .grid = {code->groups, 1, 1},
                                .cluster = {code->cluster_groups, 1, 1},
                                .cluster_groups = code->cluster_groups,
                                .group_waves = code->waves,
                                .lds_bytes = MEMORY_BYTES,
                                .first_group = FIRST_SERIAL,
                                .groups = code->groups};
  machine->context.same_value_races = code->same_value_races;
  memset(machine->memory, 0, sizeof machine->memory);
  race_checker.on_allocate(machine->race, &machine->allocation);
  for (u32 number = 0; number < code->groups; number++) {
    struct machine_group *group = &machine->groups[number];
    *group = (struct machine_group){
        .info = {&machine->work, FIRST_SERIAL + number, code->waves, number % code->cluster_groups, group->lds, 0, 0},
        .live = code->waves};
    group->state = race_checker.create_group(machine->race, &group->info);
    race_checker.begin_group(group->state);
  }
}

static void run_program(struct machine *machine) {
  struct sync_program *code = &machine->code;
  start_program(machine);
  for (u32 idle = 0; idle < 8 * code->groups * code->waves; idle++) {
    u32 group = draw_below(code, code->groups), wave = draw_below(code, code->waves);
    for (u32 steps = 1 + draw_below(code, 8); steps && take_step(machine, group, wave); steps--) idle = 0;
    if (draw_below(code, 32)) continue;
    for (group = 0; group < code->groups; group++) race_checker.on_committed(machine->groups[group].state);
    arena_reset(&machine->notes);
    collect(machine->race);
  }
  for (u32 group = 0; group < code->groups; group++) race_checker.destroy_group(machine->groups[group].state);
  race_checker.on_free(machine->race, &machine->allocation);
  collect(machine->race);
  map_free(&machine->insns);
  arena_reset(&machine->arena);
}

// CONSAN_RACE_PROGRAMS sets how many.
Test(race, the_detector_agrees_with_the_slow_checker_on_generated_programs) {
  const char *wanted = getenv("CONSAN_RACE_PROGRAMS");
  u64 programs = wanted ? strtoull(wanted, NULL, 10) : 5000, clean = 0;
  struct machine *machine = allocate_aligned(sizeof *machine);
  VEC_PUSH(&machine->works.works, &machine->work);
  findings_init(&machine->findings, &machine->works);
  machine->context =
      (struct check_context){.findings = &machine->findings, .works = &machine->works, .coverage = &machine->coverage};
  machine->allocation = (struct allocation){.address = BASE, .bytes = MEMORY_BYTES, .host = machine->memory};
  machine->race = race_checker.create(&machine->context);
  for (machine->seed = 0; machine->seed < programs; machine->seed++) {
    machine->findings_seen = 0;
    run_program(machine);
    clean += !machine->findings_seen;
  }
  cr_log_info("%lu programs, %lu of them clean", programs, clean);
  cr_assert(clean > programs / 5 && clean < programs * 4 / 5, "the programs must be of both kinds");
  cr_assert_eq(machine->causes_seen.count, 7, "every cause must occur");
  race_checker.destroy(machine->race);
  findings_free(&machine->findings);
  map_free(&machine->causes_seen);
  arena_free(&machine->arena);
  arena_free(&machine->notes);
  VEC_FREE(&machine->works.works);
  VEC_FREE(&machine->history);
  free(machine);
}
