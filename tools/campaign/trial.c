// One run of a campaign. How it ended, what it computed and what was diagnosed are three separate answers.
#include "tools/campaign/campaign.h"
#include "tools/campaign/results.h"
#include "tools/hardware/hardware.h"
#include "tools/run/emulate.h"

#include <string.h>

static bool has_run(const struct consan_report *report, u64 pc) {
  for (const struct consan_dispatch *dispatch = report->dispatches;
       dispatch < report->dispatches + report->dispatch_count; dispatch++)
    for (const struct consan_range *block = dispatch->blocks; block < dispatch->blocks + dispatch->block_count; block++)
      if (block->start <= pc && pc < block->end) return true;
  return false;
}

static void add_rule(json_t *rules, const char *rule) {
  JSON_EACH (known, rules) {
    if (!strcmp(json_string_value(known), rule)) return;
  }
  json_array_append_new(rules, json_text(rule));
}

static struct short_text rule_of(const struct consan_finding *finding) {
  return short_format("%s%s%s", finding->kind, finding->cause ? "/" : "", finding->cause ? finding->cause : "");
}

// That a run stopped is its execution, and no diagnosis. A pointer near no allocation stops a GPU too.
static bool is_diagnosis(const struct consan_finding *finding) {
  bool is_wild = !strcmp(finding->kind, "out-of-bounds") && !finding->buffer && finding->space &&
                 !strcmp(finding->space, "global");
  return finding->is_error && !is_wild && strcmp(finding->kind, "misaligned") != 0 &&
         !finding_kind_has(finding->kind, NULL, FINDING_STOPS_RUN);
}

static json_t *diagnosis_of(const struct consan_report *report, u32 engines) {
  json_t *diagnosis = json_object();
  EACH_BIT (engine, engines) json_object_set_new(diagnosis, engine_names[engine], json_array());
  json_object_set_new(diagnosis, OTHER_CHECKS, json_array());
  for (const struct consan_finding *finding = report->findings; finding < report->findings + report->finding_count;
       finding++) {
    if (!is_diagnosis(finding)) continue;
    struct short_text rule = rule_of(finding);
    EACH_BIT (engine, finding->engines) add_rule(json_object_get(diagnosis, engine_names[engine]), rule.text);
    if (!finding->engines) add_rule(json_object_get(diagnosis, OTHER_CHECKS), rule.text);
  }
  return diagnosis;
}

static json_t *warnings_of(const struct consan_report *report) {
  json_t *rules = json_array();
  for (size_t i = 0; i < report->finding_count; i++)
    if (!report->findings[i].is_error && strcmp(report->findings[i].kind, "timeout") != 0)
      add_rule(rules, rule_of(&report->findings[i]).text);
  return rules;
}

// The hash of the buffers is to be held against the control's.
static void set_results(json_t *row, const struct report *report) {
  bool has_finished = report->ending == ENDING_FINISHED || report_finished(report);
  set_text(row, "source", source_names[report->source]);
  set_text(row, "execution", has_finished ? "finished" : outcome_names[report->outcome]);
  set_text(row, "output", has_finished ? output_names[report->output] : "none");
  json_t *hashes = json_array();
  VEC_EACH (buffer, &report->buffers) json_array_append_new(hashes, json_string(buffer->hash));
  if (has_finished) set_text(row, "buffers", checksum_of(hashes).text);
  json_decref(hashes);
}

bool emulate_trial(json_t *row, const struct campaign *campaign, const struct subject *subject,
                   const struct launch *launch, u32 trial, struct error *error) {
  struct consan_options settings = campaign->settings.device;
  settings.seed = (settings.seed + trial) & INT64_MAX;
  settings.schedule = settings.schedule ?: "rounds"; // a trial is one execution, as on a GPU
  settings.threads = 1;                              // the campaign's processes fill the cores
  settings.max_instructions = campaign->workloads.items[subject->workload].budget;
  if (trial >= campaign->settings.seeds && settings.engines & ~EXACT_ENGINES) settings.engines &= ~EXACT_ENGINES;
  struct emulation emulation;
  bool ok = emulate(&emulation, launch, &settings, error) &&
            report_buffers(emulation.report, launch, &emulation.memory, false, error);
  if (ok) {
    const struct consan_report *report = consan_report(emulation.device);
    set_number(row, "seed", (i64)settings.seed);
    // The first block that runs may lie past the kernel's entry, but a descriptor is read at every launch.
    if (subject->patch.edits.count)
      set_flag(row, "reached", !subject->patch.promises.count || has_run(report, subject->pc));
    set_results(row, emulation.report);
    json_object_set_new(row, "diagnosis", diagnosis_of(report, settings.engines));
    json_object_set_new(row, "warnings", warnings_of(report));
  }
  emulation_free(&emulation);
  return ok;
}

// Without ConSan, or with an incomplete analysis that found nothing, the row has no verdict of ConSan's at all.
bool hardware_trial(json_t *row, const struct options *options, const struct launch *launch, struct error *error) {
  struct hardware_settings settings = {
      .library = options->hip_library, .device = options->gpu, .seconds = options->time_limit};
  struct hardware_run run;
  bool ok = run_on_hardware(&run, launch, &settings, error);
  if (ok) {
    json_t *rules = json_array(), *diagnosis = json_object();
    VEC_EACH (finding, &run.report->findings) add_rule(rules, finding_rule(finding).text);
    if (json_array_size(rules) || (run.report->consan && run.report->consan->complete))
      json_object_set(diagnosis, ON_HARDWARE, rules);
    json_decref(rules);
    set_results(row, run.report);
    set_text(row, "device", run.report->device->name);
    if (run.report->healthy_afterwards.is_set)
      set_flag(row, "healthy_afterwards", run.report->healthy_afterwards.value);
    json_object_set_new(row, "diagnosis", diagnosis);
  }
  hardware_run_free(&run);
  return ok;
}
