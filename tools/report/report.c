// The JSON report: made from the device's findings, and judged.
#include "tools/report/report.h"

#include "tools/report/coverage.h"
#include "tools/report/finding_id.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

// In rising order of precedence. From "timeout" on, the run did not finish.
static const struct outcome {
  const char *name;
  int exit_status;
} outcomes[] = {{"clean", 0}, {"wrong-output", 5}, {"diagnosed", 1},   {"timeout", 6},
                {"fault", 4}, {"hang", 3},         {"device-lost", 8}, {"unsupported", 7}};

static const struct outcome *outcome_named(const char *name) {
  const struct outcome *outcome = outcomes;
  while (outcome < &outcomes[COUNT_OF(outcomes) - 1] && strcmp(outcome->name, name) != 0) outcome++;
  return outcome;
}

bool report_has_known_outcome(const json_t *report) {
  return text_is(report, "outcome", outcome_named(text_at(report, "outcome"))->name);
}

int report_exit_status(const json_t *report) { return outcome_named(text_at(report, "outcome"))->exit_status; }

const char *outcome_of_exit_status(int status) {
  for (size_t i = 0; i < COUNT_OF(outcomes); i++)
    if (outcomes[i].exit_status == status) return outcomes[i].name;
  return "";
}

static void append_once(json_t *report, const char *key, json_t *value) {
  if (!json_object_get(report, key)) json_object_set_new(report, key, json_array());
  bool is_new = true;
  JSON_EACH (earlier, json_object_get(report, key)) is_new &= !json_equal(earlier, value);
  if (is_new) json_array_append(json_object_get(report, key), value);
  json_decref(value);
}

void report_stop(json_t *report, const char *outcome) {
  const char *known = text_at(report, "stopped_by");
  if (outcome_named(outcome) >= outcome_named("timeout") && (!*known || outcome_named(outcome) > outcome_named(known)))
    set_text(report, "stopped_by", outcome);
}

void report_add_gap(json_t *report, const char *check, const char *name, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *message = format_values(format, values);
  va_end(values);
  json_t *gap = json_object();
  set_text(gap, "check", check);
  set_text(gap, "name", name);
  set_text(gap, "message", message);
  append_once(report, "gaps", gap);
  free(message);
}

bool report_finished(const json_t *report) {
  return outcome_named(text_at(report, "outcome")) < outcome_named("timeout");
}

void report_decide(json_t *report) {
  bool has_error = false, is_wrong = text_is(report, "output", "wrong") || number_at(report, "exit_status");
  JSON_EACH (finding, json_object_get(report, "findings")) has_error |= finding_is_error(finding);
  set_text(report, "outcome",
           *text_at(report, "stopped_by") ? outcome_named(text_at(report, "stopped_by"))->name
           : has_error                    ? "diagnosed"
           : is_wrong                     ? "wrong-output"
           : length_at(report, "gaps")    ? "unsupported"
                                          : "clean");
}

bool finding_is_error(const json_t *finding) { return text_is(finding, "severity", "error"); }

bool finding_may_have_stopped(const json_t *report, const json_t *finding) {
  return finding_kind_has(
      text_at(finding, "kind"), NULL,
      FINDING_STOPS_RUN |
          (text_is(report, "outcome", "fault") || text_is(report, "stopped_by", "fault") ? FINDING_MAY_FAULT : 0));
}

struct short_text finding_rule(const json_t *finding) {
  const char *cause = text_at(finding, "cause");
  return short_format("%s%s%s", text_at(finding, "kind"), *cause ? "/" : "", cause);
}

struct short_text code_object_identity(u64 hash) { return short_format("fnv1a64:%016" PRIx64, hash); }

json_t *report_create(const char *source) {
  json_t *report = json_document(REPORT_FORMAT, REPORT_VERSION);
  json_object_update_new(report, json_pack("{ss ss ss s[] s[]}", "source", source, "outcome", "clean", "output",
                                           "unchecked", "dispatches", "findings"));
  return report;
}

void report_note(json_t *report, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *text = format_values(format, values);
  va_end(values);
  append_once(report, "notes", json_text(text));
  free(text);
}

static json_t *put_frame(json_t *object, const struct consan_frame *frame) {
  set_text(object, "function", frame->function);
  set_text(object, "file", frame->file);
  if (*frame->file && *frame->file != '/') set_text(object, "directory", frame->directory);
  if (frame->line) set_number(object, "line", frame->line);
  if (frame->is_near) set_flag(object, "nearest_line", true);
  if (frame->column) set_number(object, "column", frame->column);
  return object;
}

static json_t *site_to_json(const struct consan_site *site, bool names_gpu) {
  json_t *object = json_object();
  set_text(object, "role", site->role);
  set_text(object, "kernel", site->kernel);
  set_number(object, "dispatch", (i64)site->dispatch);
  if (site->origin) set_number(object, "origin", (i64)site->origin);
  if (site->origin) set_number(object, "stream", site->stream);
  if (site->argument) set_number(object, "argument", site->argument - 1);
  set_text(object, "argument_name", site->argument_name);
  if (!site->instruction) return object;
  if (names_gpu) set_number(object, "device", site->gpu);
  set_text(object, "code_object", code_object_identity(site->code_object).text);
  set_text(object, "pc", short_format("0x%" PRIx64, site->pc).text);
  set_text(object, "instruction", site->instruction);
  if (site->frame_count) put_frame(object, site->frames);
  if (site->frame_count > 1) json_object_set_new(object, "inlined_into", json_array());
  for (u32 i = 1; i < site->frame_count; i++)
    json_array_append_new(json_object_get(object, "inlined_into"), put_frame(json_object(), &site->frames[i]));
  json_object_set_new(object, "workgroup", json_triple(site->workgroup));
  if (site->wave >= 0) set_number(object, "wave", site->wave);
  if (site->lane >= 0) set_number(object, "lane", site->lane);
  if (site->waves) set_number(object, "waves", (i64)site->waves);
  return object;
}

static json_t *sites_to_json(const struct consan_site *sites, u32 count, bool names_gpus) {
  json_t *list = json_array();
  for (u32 i = 0; i < count; i++) json_array_append_new(list, site_to_json(&sites[i], names_gpus));
  return list;
}

static json_t *finding_to_json(const struct consan_finding *finding, bool names_gpus) {
  for (u32 i = 0; i < finding->site_count; i++)
    names_gpus |= finding->sites[i].gpu; // a trace does not keep their number
  json_t *object = json_pack("{ss}", "id", "");
  set_text(object, "kind", finding->kind);
  set_text(object, "cause", finding->cause);
  set_text(object, "severity", finding->is_error ? "error" : "warning");
  set_text(object, "message", finding->message);
  set_text(object, "detail", finding->detail);
  set_text(object, "fix", finding->fix);
  if (finding->leads) set_flag(object, "leads", true);
  set_text(object, "compiler", finding->compiler);
  if (finding->mend) set_text(object, "mend", short_format("%016" PRIx64, finding->mend).text);
  if (finding->allocated_at) set_number(object, "allocated_at", (i64)finding->allocated_at);
  if (finding->freed_at) set_number(object, "freed_at", (i64)finding->freed_at);
  set_text(object, "target", finding->target);
  set_number(object, "count", (i64)MIN(finding->count, INT64_MAX));
  set_number(object, "workgroups", (i64)finding->workgroups);
  set_text(object, "space", finding->space);
  set_text(object, "buffer", finding->buffer);
  if (finding->space) set_number(object, "offset", finding->offset);
  json_object_set_new(object, "sites", sites_to_json(finding->sites, finding->site_count, names_gpus));
  if (finding->chain_count)
    json_object_set_new(object, "chain", sites_to_json(finding->chain, finding->chain_count, names_gpus));
  set_text(object, "schedule", finding->schedule);
  if (finding->step_count)
    json_object_set_new(object, "steps", sites_to_json(finding->steps, finding->step_count, names_gpus));
  return object;
}

static json_t *texts_to_json(const char *const *texts, u32 count) {
  json_t *list = json_array();
  for (u32 i = 0; i < count; i++) json_array_append_new(list, json_text(texts[i]));
  return list;
}

static json_t *dispatch_to_json(const struct consan_dispatch *dispatch) {
  json_t *object = json_object();
  set_text(object, "kernel", dispatch->kernel);
  set_text(object, "target", dispatch->target);
  set_text(object, "code_object", code_object_identity(dispatch->code_object).text);
  json_object_set_new(object, "grid", json_triple(dispatch->grid));
  json_object_set_new(object, "block", json_triple(dispatch->block));
  set_number(object, "launches", (i64)dispatch->launches);
  if (dispatch->unchecked) set_number(object, "unchecked", (i64)dispatch->unchecked);
  set_number(object, "instructions", (i64)dispatch->instructions);
  json_object_set_new(
      object, "schedules",
      json_pack("{sI sb}", "tried", (json_int_t)dispatch->schedules, "complete", dispatch->is_complete));
  json_object_set_new(object, "approximate", texts_to_json(dispatch->approximate, dispatch->approximate_count));
  if (getenv("CONSAN_LIST_EXECUTED"))
    json_object_set_new(object, "executed", texts_to_json(dispatch->executed, dispatch->executed_count));
  return object;
}

static json_t *settings_to_json(const struct consan_options *settings) {
  json_t *checks = json_array();
  for (u32 i = 0; check_names[i]; i++)
    if (settings->checks >> i & 1) json_array_append_new(checks, json_string(check_names[i]));
  json_t *object = json_object();
  json_object_set_new(object, "checks", checks);
  set_text(object, "memory_model", memory_model_names[settings->memory_model]);
  set_text(object, "registers", register_mode_names[settings->unlimited_registers]);
  set_number(object, "seed", (i64)settings->seed);
  if (settings->gpus > 1) set_number(object, "devices", settings->gpus);
  set_text(object, "schedule", settings->schedule);
  if (settings->explores) set_flag(object, "explore", true);
  if (settings->resident) set_number(object, "resident", settings->resident);
  if (settings->same_value_races) set_flag(object, "same_value_races", true);
  if (settings->fast_sums) set_text(object, "numerics", "fast");
  if (settings->strict) set_flag(object, "strict", true);
  add_engine_settings(object, settings);
  return object;
}

json_t *report_from_device(const struct consan_report *results, const struct consan_options *settings) {
  static const char *const outcome_names[] = {[CONSAN_CLEAN] = "clean",     [CONSAN_DIAGNOSED] = "diagnosed",
                                              [CONSAN_TIMEOUT] = "timeout", [CONSAN_FAULT] = "fault",
                                              [CONSAN_HANG] = "hang",       [CONSAN_UNSUPPORTED] = "unsupported"};
  json_t *report = report_create("emulated");
  report_stop(report, outcome_names[results->stop]);
  json_object_set_new(report, "settings", settings_to_json(settings));
  for (size_t i = 0; i < results->dispatch_count; i++)
    json_array_append_new(json_object_get(report, "dispatches"), dispatch_to_json(&results->dispatches[i]));
  for (size_t i = 0; i < results->finding_count; i++)
    json_array_append_new(json_object_get(report, "findings"),
                          finding_to_json(&results->findings[i], settings->gpus > 1));
  assign_finding_ids(json_object_get(report, "findings"));
  report_coverage(report, results);
  for (size_t i = 0; i < results->gap_count; i++)
    report_add_gap(report, results->gaps[i].check, results->gaps[i].name, "%s", results->gaps[i].message);
  report_decide(report);
  return report;
}
