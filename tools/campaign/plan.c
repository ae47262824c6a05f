// Makes the plan: every control and fault, in an order that depends on nothing but the campaign, so that shards agree.
#include "isa/disassembler.h"
#include "support/hash.h"
#include "tools/campaign/campaign.h"
#include "tools/campaign/results.h"
#include "tools/launch/launch_file.h"
#include "tools/report/from_device.h"
#include "tools/run/emulate.h"

#include <inttypes.h>
#include <string.h>

enum {
  DEFAULT_TRIALS = 30,
  // A fault may make a kernel loop for ever. It gets so many times the clean run's instructions, and some more.
  BUDGET_FACTOR = 20,
  BUDGET_EXTRA = 200000,
  MOST_ROWS = 10000000,
};

struct planner {
  struct campaign *campaign;
  size_t workload;
  struct map patches;    // by their hash: two halves of one barrier give one fault
  bool *is_used;         // for each of the spec's "faults"
  struct error *misfits; // likewise: why it last did not fit
};

static json_t *describe_workload(const struct workload *workload) {
  json_t *entry = json_object();
  set_text(entry, "workload", workload->name);
  set_text(entry, "target", workload->launch.object->target);
  return entry;
}

static bool add_control(struct campaign *campaign, size_t index, struct error *error) {
  struct workload *workload = &campaign->workloads.items[index];
  struct consan_options settings = campaign->settings.device;
  settings.checks = 0;
  struct emulation emulation;
  bool ok = emulate(&emulation, &workload->launch, &settings, error);
  workload->budget = settings.max_instructions;
  if (ok && !option_given(&campaign->settings, "--max-instructions"))
    workload->budget = consan_progress(emulation.device).instructions * BUDGET_FACTOR + BUDGET_EXTRA;
  emulation_free(&emulation);
  json_t *launch = ok ? launch_to_json(&workload->launch, error) : NULL;
  if (!launch) return fail_within(error, "%s", workload->name);
  json_t *entry = describe_workload(workload);
  set_text(entry, "kernel", workload->launch.kernel->name);
  set_text(entry, "code_object", code_object_identity(workload->launch.object->hash).text);
  set_text(entry, "launch", checksum_of(launch).text);
  set_number(entry, "budget", (i64)workload->budget);
  json_decref(launch);
  json_array_append_new(json_object_get(campaign->plan, "subjects"), entry);
  VEC_PUSH(&campaign->subjects, (struct subject){.workload = index});
  return true;
}

static json_t *describe_site(const struct planner *planner, const struct fault_site *site) {
  const struct workload *workload = &planner->campaign->workloads.items[planner->workload];
  json_t *entry = describe_workload(workload);
  char *identity = site_identity(site), *source = source_position(workload->launch.object, site->line->address);
  set_number(entry, "control", (i64)planner->workload);
  set_text(entry, "site", identity);
  set_text(entry, "source", source);
  set_text(entry, "instruction", site->kind == SITE_REGISTERS ? NULL : site->line->code->text);
  free(identity);
  free(source);
  return entry;
}

static void set_expectation(json_t *entry, const json_t *spec) {
  JSON_EACH (rule, json_object_get(spec, "expectations")) {
    if (!rule_matches(rule, entry)) continue;
    set_text(entry, "expect", text_at(rule, "expect"));
    set_text(entry, "why", text_at(rule, "why"));
    return;
  }
}

static u64 hash_of_patch(const struct patch *patch) {
  u64 hash = 0;
  VEC_EACH (edit, &patch->edits) hash += hash_pair(edit->offset, edit->word);
  return hash;
}

static void try_fault(struct planner *planner, const struct fault_site *site, const json_t *site_entry,
                      const struct fault_kind *kind, size_t rule_index) {
  static const char *const class_names[] = {"ordering", "hanging", "other"};
  struct campaign *campaign = planner->campaign;
  json_t *rule = json_array_get(json_object_get(campaign->spec, "faults"), rule_index),
         *entry = json_copy((json_t *)site_entry);
  const char *value = json_string_value(json_object_get(rule, "value"));
  struct subject subject = {.workload = planner->workload, .pc = site_pc(site)};
  struct error misfit;
  bool fits = fault_make(kind, site, value, &subject.patch, &misfit);
  set_text(entry, "fault", kind->name);
  set_text(entry, "class", class_names[kind->class]);
  set_text(entry, "value", value);
  set_text(entry, "change", subject.patch.summary);
  bool is_chosen = rule_matches(rule, entry);
  if (is_chosen && !fits) planner->misfits[rule_index] = misfit;
  planner->is_used[rule_index] |= is_chosen && fits;
  u64 hash = hash_of_patch(&subject.patch);
  if (!is_chosen || !fits || map_get(&planner->patches, hash)) {
    patch_free(&subject.patch);
    json_decref(entry);
    return;
  }
  map_put(&planner->patches, hash, kind);
  set_text(entry, "patch", short_format("%016" PRIx64, hash).text);
  set_expectation(entry, campaign->spec);
  json_array_append_new(json_object_get(campaign->plan, "subjects"), entry);
  VEC_PUSH(&campaign->subjects, subject);
}

// Where two faults make the same patch, it goes by the name of the one that takes an order away.
static void add_faults(struct planner *planner, const struct survey *survey, bool ordering) {
  VEC_EACH (site, &survey->sites) {
    json_t *entry = describe_site(planner, site);
    const struct fault_kind *kind;
    for (size_t k = 0; (kind = fault_kind_at(k)); k++) {
      if ((kind->class == FAULT_ORDERING) != ordering || !(kind->site_kinds >> site->kind & 1)) continue;
      for (size_t i = 0; i < length_at(planner->campaign->spec, "faults"); i++)
        try_fault(planner, site, entry, kind, i);
    }
    json_decref(entry);
  }
}

static bool plan_workload(struct planner *planner, struct error *error) {
  const struct launch *launch = &planner->campaign->workloads.items[planner->workload].launch;
  struct survey survey;
  bool ok =
      survey_start(&survey, launch->object, error) && survey_visit(&survey, launch->kernel->name, NULL, NULL, error);
  if (ok) survey_find_callers(&survey);
  for (size_t i = 0; ok && i < survey.functions.count; i++) {
    struct surveyed_function *function = survey.functions.items[i];
    bool is_reached = false;
    VEC_EACH (kernel, &function->reached_by) is_reached |= *kernel == launch->kernel;
    VEC_EACH (kernel, &function->maybe_reached_by) is_reached |= *kernel == launch->kernel;
    if (!is_reached || !(ok = survey_read(&survey, function, error))) continue;
    add_faults(planner, &survey, true);
    add_faults(planner, &survey, false);
  }
  survey_free(&survey);
  map_free(&planner->patches);
  return ok;
}

// A kind of fault may fit nowhere on some target, but one that was given a site or a value must be there.
static bool check_used(const struct planner *planner, struct error *error) {
  JSON_EACH (rule, json_object_get(planner->campaign->spec, "faults")) {
    if (planner->is_used[rule_index] || !(json_object_get(rule, "site") || json_object_get(rule, "value"))) continue;
    const char *why = planner->misfits[rule_index].message;
    return fail(error, "entry %zu of \"faults\" gives no fault: %s", rule_index + 1,
                *why ? why : "no workload has such a site");
  }
  return true;
}

static bool plan_faults(struct campaign *campaign, struct error *error) {
  size_t rules = length_at(campaign->spec, "faults") + 1;
  struct planner planner = {campaign, 0, {0}, allocate(rules), allocate(rules * sizeof(struct error))};
  bool ok = true;
  for (; ok && planner.workload < campaign->workloads.count; planner.workload++) ok = plan_workload(&planner, error);
  ok = ok && check_used(&planner, error);
  free(planner.is_used);
  free(planner.misfits);
  return ok;
}

static void describe_settings(json_t *plan, const struct options *settings) {
  struct report *report = report_of_settings(&settings->device);
  json_object_set_new(plan, "settings", layout_to_json(&settings_layout, report->settings, false));
  report_destroy(report);
  json_t *engines = json_array();
  EACH_BIT (engine, settings->device.engines) json_array_append_new(engines, json_string(engine_names[engine]));
  json_object_set_new(plan, "engines", engines);
  u32 trials = settings->trials ? settings->trials : settings->device.engines & ~EXACT_ENGINES ? DEFAULT_TRIALS : 0;
  set_number(plan, "seeds", settings->seeds);
  set_number(plan, "trials", MAX(settings->seeds, trials));
}

bool campaign_plan(struct campaign *campaign, struct error *error) {
  campaign->plan = json_document(PLAN_FORMAT, RESULTS_VERSION);
  describe_settings(campaign->plan, &campaign->settings);
  json_object_set_new(campaign->plan, "subjects", json_array());
  for (size_t i = 0; i < campaign->workloads.count; i++)
    if (!add_control(campaign, i, error)) return false;
  if (!plan_faults(campaign, error)) return false;
  if (campaign->subjects.count == campaign->workloads.count)
    return fail(error, "no chosen fault fits any site; `consan-emu sites FILE --fault KIND` shows where one does");
  u64 rows = campaign->subjects.count * (u64)number_at(campaign->plan, "trials");
  if (rows > MOST_ROWS)
    return fail(error, "that makes %s, and the limit is %s", counted(rows, "row").text, grouped(MOST_ROWS).text);
  seal(campaign->plan);
  return true;
}
