// Starts the engines that the options ask for, merges their findings, and replays a trace.
#include "emu/engines.h"

#include "checkers/race/race.h"
#include "checkers/trace/recorder.h"
#include "checkers/trace/replayer.h"
#include "emu/machine.h"

// ConSan's own defaults, but for the delay, which it counts in other units.
enum { DEFAULT_STRIDE = 256, DEFAULT_BANKS = 8, DEFAULT_DELAY = 256 };

static u32 offset_of(u32 given, u32 stride, u64 drawn) { return (u32)((given ? given - 1 : drawn) % stride); }

static struct engine_settings settings_of(const struct consan_options *options, enum consan_engine engine) {
  const struct consan_sampling *sampling = &options->sampling;
  struct engine_settings settings = {.consan_limits = options->consan_limits,
                                     .retention = engine == CONSAN_SAMPLED ? RETAIN_SAMPLES : RETAIN_LAST_ACCESS,
                                     .workgroup_stride = sampling->workgroup_stride ?: DEFAULT_STRIDE,
                                     .cell_stride = sampling->cell_stride ?: DEFAULT_STRIDE,
                                     .banks = sampling->banks ?: DEFAULT_BANKS,
                                     .delay = options->delay ?: DEFAULT_DELAY,
                                     .write_trace = options->write_trace,
                                     .trace_context = options->trace_context};
  settings.workgroup_offset =
      offset_of(sampling->workgroup_offset, settings.workgroup_stride, hash_pair(options->seed, 1));
  settings.has_workgroup_offset = sampling->workgroup_offset;
  settings.cell_offset = offset_of(sampling->cell_offset, settings.cell_stride, hash_pair(options->seed, 2));
  return settings;
}

void engines_start(struct consan_device *machine) {
  const struct consan_options *options = &machine->options;
  const struct checker *const checkers[] = {[CONSAN_INLINE_SHADOW] =
                                                options->consan_limits ? &sieve_checker : &race_checker,
                                            [CONSAN_RECORD_REPLAY] = &recorder_checker,
                                            [CONSAN_SAMPLED] = &sieve_checker,
                                            [CONSAN_SUPERCOLLIDER] = &supercollider_checker};
  struct engines *engines = &machine->engines;
  if (options->checks & CONSAN_CHECK_RACE)
    engines->set = (u32)(options->engines & low_bits(CONSAN_ENGINE_COUNT)) ?: 1 << CONSAN_INLINE_SHADOW;
  EACH_BIT (index, engines->set) {
    struct engine *engine = &engines->each[index];
    engine->settings = settings_of(options, index);
    findings_init(&engine->findings, &machine->works);
    void *self = watch_add(&machine->watch, checkers[index],
                           (struct check_context){.findings = &engine->findings,
                                                  .works = &machine->works,
                                                  .seed = options->seed,
                                                  .same_value_races = options->same_value_races,
                                                  .loads_may_be_stale = machine->model->stale_lanes,
                                                  .engine = &engine->settings,
                                                  .coverage = &engine->coverage});
    if (index == CONSAN_RECORD_REPLAY) engines->recorder = self;
    if (checkers[index] == &race_checker) engines->detector = self;
  }
  if (engines->recorder) machine->options.threads = 1;
}

void engines_free(struct engines *engines) {
  replayer_destroy(engines->replayer);
  EACH_BIT (index, engines->set) findings_free(&engines->each[index].findings);
}

// A read that came too early has found nothing written yet. The race is the cause, and its mend mends both.
static bool follows_from_race(const struct kept_finding *kept, const struct map *racing) {
  return !strcmp(kept->finding.kind, "uninitialized") && kept->finding.space && kept->sites->site.insn &&
         map_get(racing, pair_key(kept->sites->site.insn, NULL));
}

struct kept_finding **engines_gather(struct consan_device *machine, size_t *count) {
  struct findings all = {0};
  struct map racing = {0}; // instructions
  EACH_BIT (index, machine->engines.set)
    MAP_EACH (entry, &machine->engines.each[index].findings.by_identity) {
      struct kept_finding *first = map_get(&all.by_identity, entry->key);
      if (!first) map_put(&all.by_identity, entry->key, first = entry->value);
      first->engines |= 1U << index;
      for (u32 i = 0; i < first->finding.site_count && !first->finding.is_warning; i++)
        map_put(&racing, pair_key(first->sites[i].site.insn, NULL), first);
    }
  MAP_EACH (entry, &machine->findings.by_identity)
    if (!follows_from_race(entry->value, &racing) && !map_get(&all.by_identity, entry->key))
      map_put(&all.by_identity, entry->key, entry->value);
  map_free(&racing);
  *count = all.by_identity.count;
  struct kept_finding **sorted = findings_sorted(&all, &machine->report_arena);
  map_free(&all.by_identity);
  return sorted;
}

void engines_report_coverage(struct consan_device *machine) {
  struct consan_coverage *list = ARENA_ARRAY(&machine->report_arena, struct consan_coverage, CONSAN_ENGINE_COUNT);
  machine->report.coverage = list;
  EACH_BIT (index, machine->engines.set) {
    const struct engine *engine = &machine->engines.each[index];
    list[machine->report.coverage_count++] =
        (struct consan_coverage){index, engine->coverage.accesses, engine->coverage.checked,
                                 index <= CONSAN_RECORD_REPLAY && !engine->settings.consan_limits};
  }
}

void consan_end_trace(struct consan_device *machine) {
  void *recorder = machine->engines.recorder;
  if (!recorder) return;
  VEC_EACH (total, &machine->totals) {
    const struct consan_dispatch *own = &(*total)->dispatch;
    struct traced_dispatch dispatch = {
        .program = (*total)->program, .launches = own->launches, .instructions = own->instructions};
    memcpy(dispatch.grid, own->grid, sizeof dispatch.grid);
    memcpy(dispatch.block, own->block, sizeof dispatch.block);
    recorder_add_dispatch(recorder, &dispatch);
  }
  recorder_end(recorder, machine->stop);
}

static void add_total(struct consan_device *machine, const struct traced_dispatch *dispatch) {
  const struct program *program = dispatch->program;
  struct launch_total *total = NEW(struct launch_total);
  *total = (struct launch_total){{.kernel = program->kernel->plain_name,
                                  .target = program->config.target->name,
                                  .code_object = program->object->hash,
                                  .launches = dispatch->launches,
                                  .instructions = dispatch->instructions},
                                 .program = program};
  memcpy(total->dispatch.grid, dispatch->grid, sizeof dispatch->grid);
  memcpy(total->dispatch.block, dispatch->block, sizeof dispatch->block);
  VEC_PUSH(&machine->totals, total);
}

bool consan_replay(struct consan_device *machine, const void *trace, size_t size, struct consan_options *recorded) {
  struct engines *engines = &machine->engines;
  struct engine *engine = &engines->each[CONSAN_RECORD_REPLAY];
  if (engines->set || machine->next_work)
    return fail(&machine->error, "a trace is replayed on a new device with no checks");
  engines->set = 1 << CONSAN_RECORD_REPLAY;
  findings_init(&engine->findings, NULL);
  engines->replayer = replayer_create(&engine->findings, &engine->coverage, NULL);
  if (!replayer_read(engines->replayer, trace, size, &machine->error)) return false;
  const struct trace_summary *summary = replayer_summary(engines->replayer);
  VEC_EACH (dispatch, &summary->dispatches) add_total(machine, dispatch);
  machine->stop = summary->ending > CONSAN_DIAGNOSED ? MIN(summary->ending, CONSAN_UNSUPPORTED) : CONSAN_CLEAN;
  engine->settings.consan_limits = summary->consan_limits;
  *recorded = (struct consan_options){.checks = CONSAN_CHECK_RACE,
                                      .engines = engines->set,
                                      .seed = summary->seed,
                                      .same_value_races = summary->same_value_races,
                                      .consan_limits = summary->consan_limits,
                                      .strict = machine->options.strict};
  return true;
}
