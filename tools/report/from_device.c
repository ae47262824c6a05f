// The report of what a device has run and found.
#include "tools/report/from_device.h"

#include "tools/report/finding_id.h"

#include <inttypes.h>

// Texts are borrowed until the whole report is copied.
struct conversion {
  struct report report;
  const struct consan_report *results;
  place_finder *find_place;
  bool names_gpus;
};

static struct report_frame frame_of(const struct consan_frame *frame) {
  bool is_relative = *frame->file && *frame->file != '/';
  return (struct report_frame){
      frame->function, frame->file, is_relative ? frame->directory : "", frame->line, frame->column,
      frame->is_near,  ""};
}

static const char *identity_text(struct arena *arena, u64 hash) {
  return keep_text(arena, code_object_identity(hash).text);
}

static void add_place(struct report_site *to, const struct consan_site *site, const struct host_place *place) {
  to->stream = given(site->stream);
  to->host = place->host;
  to->configuration = place->configuration;
  if (!site->argument || site->argument > place->arguments.count) return;
  to->argument_name = place->arguments.items[site->argument - 1].argument_name;
  to->tensor = place->arguments.items[site->argument - 1].tensor;
}

static struct report_site site_of(struct conversion *conversion, const struct consan_site *site) {
  struct arena *arena = &conversion->report.arena;
  struct report_site to = {.role = site->role,
                           .kernel = site->kernel,
                           .dispatch = given((i64)site->dispatch),
                           .argument = given_if(site->argument, (i64)site->argument - 1),
                           .argument_name = site->argument_name};
  if (!site->instruction) return to;
  to.device = given_if(conversion->names_gpus, site->gpu);
  to.code_object = identity_text(arena, site->code_object);
  to.pc = given((i64)site->pc);
  to.instruction = site->instruction;
  if (site->frame_count) to.frame = frame_of(site->frames);
  for (u32 i = 1; i < site->frame_count; i++) LIST_PUSH(arena, &to.inlined_into, frame_of(&site->frames[i]));
  to.workgroup = triple_of(site->workgroup);
  to.wave = given_if(site->wave >= 0, site->wave);
  to.lane = given_if(site->lane >= 0, site->lane);
  to.waves = (i64)site->waves;
  return to;
}

static site_list sites_of(struct conversion *conversion, const struct consan_site *sites, u32 count) {
  site_list list = {0};
  for (u32 i = 0; i < count; i++) LIST_PUSH(&conversion->report.arena, &list, site_of(conversion, &sites[i]));
  return list;
}

static frame_list stack_at(const struct conversion *conversion, u64 origin) {
  const struct host_place *place = origin && conversion->find_place ? conversion->find_place(origin) : NULL;
  return place && place->host.count ? place->host : (frame_list){0};
}

static struct report_finding finding_of(struct conversion *conversion, const struct consan_finding *finding) {
  struct arena *arena = &conversion->report.arena;
  struct report_finding to = {.kind = finding->kind,
                              .cause = finding->cause,
                              .severity = finding->is_error ? SEVERITY_ERROR : SEVERITY_WARNING,
                              .message = finding->message,
                              .detail = finding->detail,
                              .fix = finding->fix,
                              .compiler = finding->compiler,
                              .target = finding->target,
                              .count = (i64)MIN(finding->count, INT64_MAX),
                              .workgroups = given((i64)finding->workgroups),
                              .offset = given_if(finding->space, finding->offset),
                              .space = finding->space,
                              .buffer = finding->buffer,
                              .schedule = finding->schedule,
                              .sites = sites_of(conversion, finding->sites, finding->site_count),
                              .chain = sites_of(conversion, finding->chain, finding->chain_count),
                              .steps = sites_of(conversion, finding->steps, finding->step_count),
                              .allocated_at = stack_at(conversion, finding->allocated_at),
                              .freed_at = stack_at(conversion, finding->freed_at),
                              .mend = finding->mend ? arena_format(arena, "%016" PRIx64, finding->mend) : "",
                              .leads = finding->leads};
  for (u32 i = 0; i < finding->site_count && conversion->find_place; i++)
    if (finding->sites[i].origin)
      add_place(&to.sites.items[i], &finding->sites[i], conversion->find_place(finding->sites[i].origin));
  if (conversion->results->coverage_count > 1)
    EACH_BIT (engine, finding->engines) LIST_PUSH(arena, &to.engines, engine_names[engine]);
  return to;
}

static text_list texts_of(struct arena *arena, const char *const *texts, u32 count) {
  text_list list = {0};
  LIST_OPEN(arena, &list);
  for (u32 i = 0; i < count; i++) LIST_PUSH(arena, &list, texts[i]);
  return list;
}

static struct report_dispatch dispatch_of(struct arena *arena, const struct consan_dispatch *dispatch) {
  struct schedule_count schedules = {(i64)dispatch->schedules, dispatch->is_complete};
  return (struct report_dispatch){.kernel = dispatch->kernel,
                                  .target = dispatch->target,
                                  .code_object = identity_text(arena, dispatch->code_object),
                                  .grid = triple_of(dispatch->grid),
                                  .block = triple_of(dispatch->block),
                                  .launches = given((i64)dispatch->launches),
                                  .instructions = given((i64)dispatch->instructions),
                                  .unchecked = (i64)dispatch->unchecked,
                                  .schedules = arena_copy(arena, &schedules, sizeof schedules),
                                  .approximate = texts_of(arena, dispatch->approximate, dispatch->approximate_count),
                                  .executed = getenv("CONSAN_LIST_EXECUTED")
                                                  ? texts_of(arena, dispatch->executed, dispatch->executed_count)
                                                  : (text_list){0}};
}

static struct report_settings settings_of(struct arena *arena, const struct consan_options *options) {
  const struct consan_sampling *sampling = &options->sampling;
  struct report_settings settings = {.checks = texts_of(arena, NULL, 0),
                                     .memory_model = memory_model_names[options->memory_model],
                                     .registers = register_mode_names[options->unlimited_registers],
                                     .schedule = options->schedule,
                                     .numerics = options->fast_sums ? "fast" : "",
                                     .seed = (i64)options->seed,
                                     .devices = options->gpus > 1 ? options->gpus : 0,
                                     .resident = options->resident,
                                     .workgroup_stride = sampling->workgroup_stride,
                                     .cell_stride = sampling->cell_stride,
                                     .banks = sampling->banks,
                                     .delay = options->delay,
                                     .workgroup_offset =
                                         given_if(sampling->workgroup_offset, (i64)sampling->workgroup_offset - 1),
                                     .cell_offset = given_if(sampling->cell_offset, (i64)sampling->cell_offset - 1),
                                     .explore = options->explores,
                                     .same_value_races = options->same_value_races,
                                     .strict = options->strict,
                                     .consan_limits = options->consan_limits};
  for (u32 i = 0; check_names[i]; i++)
    if (options->checks >> i & 1) LIST_PUSH(arena, &settings.checks, check_names[i]);
  return settings;
}

static struct engine_coverage coverage_of(struct conversion *conversion, const struct consan_coverage *own) {
  const struct consan_report *results = conversion->results;
  struct engine_coverage coverage = {engine_names[own->engine], own->is_exact, (i64)own->accesses,
                                     .checked = (i64)own->checked};
  for (size_t i = 0; i < results->finding_count; i++)
    coverage.findings += results->findings[i].engines >> own->engine & 1;
  for (size_t i = 0; i < results->gap_count && own->is_exact; i++)
    if (same_text(results->gaps[i].check, "race"))
      LIST_PUSH(&conversion->report.arena, &coverage.caps, results->gaps[i].name);
  return coverage;
}

// A trace does not keep the number of GPUs.
static bool has_other_gpus(const struct consan_finding *finding) {
  for (u32 i = 0; i < finding->site_count; i++)
    if (finding->sites[i].gpu) return true;
  return false;
}

struct report *report_from_device(const struct consan_report *results, const struct consan_options *options,
                                  place_finder *find_place) {
  static const enum outcome stops[] = {[CONSAN_TIMEOUT] = OUTCOME_TIMEOUT,
                                       [CONSAN_FAULT] = OUTCOME_FAULT,
                                       [CONSAN_HANG] = OUTCOME_HANG,
                                       [CONSAN_UNSUPPORTED] = OUTCOME_UNSUPPORTED};
  struct conversion conversion = {.results = results, .find_place = find_place};
  struct report *draft = &conversion.report;
  struct arena *arena = &draft->arena;
  struct report_settings settings = settings_of(arena, options);
  draft->settings = &settings;
  draft->stopped_by = stops[results->stop];
  for (size_t i = 0; i < results->dispatch_count; i++)
    LIST_PUSH(arena, &draft->dispatches, dispatch_of(arena, &results->dispatches[i]));
  for (size_t i = 0; i < results->finding_count; i++) {
    conversion.names_gpus = options->gpus > 1 || has_other_gpus(&results->findings[i]);
    LIST_PUSH(arena, &draft->findings, finding_of(&conversion, &results->findings[i]));
  }
  LIST_OPEN(arena, &draft->coverage);
  for (size_t i = 0; i < results->coverage_count; i++)
    LIST_PUSH(arena, &draft->coverage, coverage_of(&conversion, &results->coverage[i]));
  struct report *report = report_copy(draft, write_utf8);
  arena_free(arena);
  assign_finding_ids(&report->arena, &report->findings);
  for (size_t i = 0; i < results->gap_count; i++)
    report_add_gap(report, results->gaps[i].check, results->gaps[i].name, "%s", results->gaps[i].message);
  report_decide(report);
  return report;
}

struct report *report_of_settings(const struct consan_options *settings) {
  return report_from_device(&(struct consan_report){0}, settings, NULL);
}
