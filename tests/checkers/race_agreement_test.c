// Runs generated programs through the public API, as users do, while the slow checker looks on. Every finding must be a
// race to the slow checker, with the same waves, lanes, byte and cause; and the first race on each byte must be
// reported.
#include "checkers/race/race.h"
#include "emu/machine.h"
#include "tests/checkers/slow_race.h"
#include "tests/loader/samples.h"

#include <unistd.h>

enum { BATCH = 50, BUFFER_AT = SHARD_BYTES - 64 }; // so the data lies in two shards

struct agreement {
  u64 programs, clean, too_long, with_gaps;
  struct map causes;
};

static struct consan_device *device;

// Real runs collect only after megabytes.
static void collect_often(UNUSED void *self) {
  journal_end(&device->memory); // so that races stand whether or not their values matter
  if (hash_pair(device->options.seed, device->progress.rounds) % 4 == 0)
    race_remember_works(device->watch.watchers[0].self);
}

static void queue_step(struct consan_module *module, const struct sync_program *program, u64 seed, u32 number) {
  static u8 host_bytes[MEMORY_BYTES];
  const struct host_step *step = &program->steps[number];
  struct consan_region region = {.address = slow_run.base + step->address};
  char name[32];
  snprintf(name, sizeof name, "k%lu_%u", seed, number);
  bool is_queued =
      step->kind == HOST_FILL ? consan_queue_fill(device, step->stream, region, step->value, 1, step->bytes, 1)
      : step->kind == HOST_COPY_OUT
          ? consan_queue_copy(device, step->stream, (struct consan_region){.host = host_bytes}, region, step->bytes, 1)
          : consan_queue_launch(device, step->stream,
                                &(struct consan_launch){.kernel = consan_module_kernel(module, name),
                                                        .grid = {step->groups},
                                                        .block = {step->waves * program->target->wave_size},
                                                        .cluster = {step->cluster_groups},
                                                        .arguments = &slow_run.base,
                                                        .argument_bytes = sizeof slow_run.base,
                                                        .gpu = gpu_of(number)});
  cr_assert(is_queued, "%s", consan_last_error(device));
}

static void run_program(const struct sample *code, const struct sync_program *program, u64 seed) {
  device = consan_device_create(&program->options);
  watch_add(&device->watch, &slow_order_checker, (struct check_context){0});
  watch_add(&device->watch, &(struct checker){.on_round = collect_often}, (struct check_context){0});
  struct consan_module *module = consan_module_load(device, code->bytes, code->size);
  cr_assert(module, "%s", consan_last_error(device));
  slow_run_start(program, consan_allocate(device, 2 * (u64)SHARD_BYTES, "data",
                                          program->is_fine_grained ? CONSAN_MEMORY_FINE_GRAINED : 0) +
                              BUFFER_AT);
  struct consan_mark *marks[MOST_WORKS];
  u32 queued = 0;
  for (; queued < program->step_count; queued++) {
    const struct host_step *step = &program->steps[queued];
    bool host_waits = step->awaited >= 0 && step->by_host;
    if ((step->is_late || host_waits) && consan_run(device) == CONSAN_STOPPED) break;
    if (host_waits) consan_host_wait(device, marks[step->awaited]);
    else if (step->awaited >= 0) consan_stream_wait(device, step->stream, marks[step->awaited]);
    queue_step(module, program, seed, queued);
    marks[queued] = consan_mark_create(device, step->stream);
  }
  consan_run(device);
  while (queued) consan_mark_destroy(marks[--queued]);
}

static u64 pc_of(const struct slow_access *access) {
  return access->insn ? access->insn->address - access->insn->program->object->text_address : 0;
}

static void give_up(u64 seed, const touch_list *touches, const char *what) {
  VEC_EACH (touch, touches) {
    const struct slow_access *access = &slow_run.accesses[touch->access];
    fprintf(stderr, "%3u: step %u, workgroup %u, wave %u, lane %u: %#lx %s\n", touch->access, access->step,
            access->group, access->wave, touch->lane, pc_of(access), access->insn ? access->insn->text : "copy");
  }
  const struct sync_program *program = slow_run.program;
  for (const struct host_step *step = program->steps; step < program->steps + program->step_count; step++)
    fprintf(stderr, "step %td: kind %d, stream %u, awaits %d, by the host %d, late %d\n", step - program->steps,
            step->kind, step->stream, step->awaited, step->by_host, step->is_late);
  cr_assert_fail("program %lu on %s%s, model %d: %s", seed, program->target->name,
                 program->in_other_mode ? " in its other mode" : "", program->options.memory_model, what);
}

static bool is_at(const struct consan_site *site, const struct slow_access *access) {
  return site->dispatch == access->step && site->pc == pc_of(access);
}

static bool is_witness(const struct consan_site *site, const struct touch *touch) {
  const struct slow_access *access = &slow_run.accesses[touch->access];
  return is_at(site, access) && (!access->insn || (site->workgroup[0] == access->group &&
                                                   site->wave == (i32)access->wave && site->lane == touch->lane));
}

static void check_finding(u64 seed, const struct consan_finding *finding) {
  bool in_lds = !strcmp(finding->space, "lds");
  struct slow_access place = {.step = (u32)finding->sites->dispatch,
                              .group = finding->sites->workgroup[0],
                              .space = in_lds ? SPACE_LDS : SPACE_GLOBAL};
  const touch_list *touches =
      map_get(&slow_run.touches, byte_key(&place, (u64)finding->offset - (in_lds ? 0 : BUFFER_AT)));
  cr_assert(touches);
  const char *other_cause = NULL;
  for (size_t a = 0; a < touches->count; a++)
    for (size_t b = 0; b < touches->count && is_witness(&finding->sites[0], &touches->items[a]); b++)
      for (u32 is_lenient = 0; is_lenient < 2 && a != b && is_witness(&finding->sites[1], &touches->items[b]);
           is_lenient++) {
        const char *cause = slow_cause(touches, MIN(a, b), MAX(a, b), is_lenient);
        if (cause && !strcmp(cause, finding->cause)) return;
        other_cause = cause ?: other_cause;
      }
  for (const struct consan_site *link = finding->chain; link < finding->chain + finding->chain_count; link++)
    fprintf(stderr, "%s at %#lx: %s\n", link->role, link->pc, link->instruction);
  give_up(seed, touches,
          format_text("%s between %#lx and %#lx, where the slow checker has %s", finding->cause, finding->sites[0].pc,
                      finding->sites[1].pc, other_cause ?: "no race"));
}

// The detector may have kept another access in the place of one of the two.
static void check_byte(u64 seed, const touch_list *touches, const struct consan_report *report) {
  size_t first, second;
  if (!slow_first_race(touches, &first, &second)) return;
  const struct slow_access *earlier = &slow_run.accesses[touches->items[first].access],
                           *later = &slow_run.accesses[touches->items[second].access];
  for (const struct consan_finding *finding = report->findings; finding < report->findings + report->finding_count;
       finding++)
    for (u32 i = 0; i < 2 && !strcmp(finding->kind, "race"); i++)
      if (finding->sites[i].pc == pc_of(later) || (later->kind == ACCESS_LOAD && is_at(&finding->sites[i], earlier)))
        return;
  give_up(seed, touches,
          format_text("a missed %s between %u and %u", slow_cause(touches, first, second, true),
                      touches->items[first].access, touches->items[second].access));
}

static void compare(struct agreement *agreement, u64 seed) {
  const struct consan_report *report = consan_report(device);
  agreement->programs++;
  agreement->too_long += slow_run.has_overflowed;
  agreement->with_gaps += report->gap_count > 0;
  agreement->clean += report->outcome == CONSAN_CLEAN && !report->finding_count;
  cr_assert(report->stop != CONSAN_FAULT && report->stop != CONSAN_UNSUPPORTED, "program %lu: %s", seed,
            report->findings[report->finding_count - 1].message);
  if (slow_run.has_overflowed) return;
  for (const struct consan_finding *finding = report->findings; finding < report->findings + report->finding_count;
       finding++) {
    if (strcmp(finding->kind, "race") != 0) continue;
    check_finding(seed, finding);
    map_put(&agreement->causes, fnv1a(finding->cause, strlen(finding->cause)), agreement);
  }
  if (!report->gap_count)
    MAP_EACH (byte, &slow_run.touches) check_byte(seed, byte->value, report);
}

static void check_batch(struct agreement *agreement, u64 batch) {
  static const char *const targets[] = {"gfx942", "gfx1100", "gfx1201", "gfx1250", "gfx950"};
  const struct target *target = target_named(targets[batch % COUNT_OF(targets)]);
  struct sync_program programs[BATCH];
  char path[] = "/tmp/consan-race-XXXXXX.s";
  FILE *assembly = fdopen(mkstemps(path, 2), "w");
  for (u32 i = 0; i < BATCH; i++) generate_sync_program(&programs[i], target, batch * BATCH + i, assembly);
  fclose(assembly);
  char *command = format_text(CLANG "-w -mcpu=%s %s -o out", target->name, path);
  struct sample code = make_sample("", command);
  for (u32 i = 0; i < BATCH; i++) {
    run_program(&code, &programs[i], batch * BATCH + i);
    compare(agreement, batch * BATCH + i);
    consan_device_destroy(device);
    slow_run_end();
  }
  unlink(path); // after a failure it stays, to be read
  free(code.bytes);
  free(command);
}

// CONSAN_RACE_PROGRAMS sets how many there are in both halves together, and CONSAN_RACE_FIRST the first.
static void check_half(u64 half) {
  const char *wanted = getenv("CONSAN_RACE_PROGRAMS"), *from = getenv("CONSAN_RACE_FIRST");
  u64 first = from ? strtoull(from, NULL, 10) / BATCH : 0,
      batches = (wanted ? strtoull(wanted, NULL, 10) : 3000) / BATCH;
  struct agreement agreement = {0};
  for (u64 batch = first + half; batch < first + batches; batch += 2) check_batch(&agreement, batch);
  cr_log_info("%lu programs: %lu clean, %lu with a gap in their coverage, %lu too long for the slow checker",
              agreement.programs, agreement.clean, agreement.with_gaps, agreement.too_long);
  cr_assert(agreement.clean > agreement.programs / 5 && agreement.clean < agreement.programs * 4 / 5,
            "the programs must be of both kinds");
  cr_assert(agreement.too_long + agreement.with_gaps < agreement.programs / 25, "nearly all must be compared in full");
  cr_assert_geq(agreement.causes.count, agreement.programs < 5000 ? 7 : 8,
                "every cause must occur, but in a short run the rarest");
  map_free(&agreement.causes);
}

Test(race, the_detector_agrees_with_the_slow_checker_on_generated_programs) { check_half(0); }
Test(race, the_detector_agrees_with_the_slow_checker_on_as_many_others) { check_half(1); }
