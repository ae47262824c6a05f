// What a report says of its engines.
#include "tools/report/coverage.h"

#include "tools/options/options.h"

void add_engine_settings(json_t *settings, const struct consan_options *options) {
  const struct consan_sampling *sampling = &options->sampling;
  if (options->consan_limits) set_flag(settings, "consan_limits", true);
  if (sampling->workgroup_stride) set_number(settings, "workgroup_stride", sampling->workgroup_stride);
  if (sampling->workgroup_offset) set_number(settings, "workgroup_offset", sampling->workgroup_offset - 1);
  if (sampling->cell_stride) set_number(settings, "cell_stride", sampling->cell_stride);
  if (sampling->cell_offset) set_number(settings, "cell_offset", sampling->cell_offset - 1);
  if (sampling->banks) set_number(settings, "banks", sampling->banks);
  if (options->delay) set_number(settings, "delay", options->delay);
}

void report_coverage(json_t *report, const struct consan_report *results) {
  json_t *list = json_array();
  json_object_set_new(report, "coverage", list);
  for (const struct consan_coverage *own = results->coverage; own && own < results->coverage + results->coverage_count;
       own++) {
    i64 findings = 0;
    JSON_EACH (finding, json_object_get(report, "findings")) {
      if (!(results->findings[finding_index].engines >> own->engine & 1)) continue;
      findings++;
      if (results->coverage_count == 1) continue;
      if (!json_object_get(finding, "engines")) json_object_set_new(finding, "engines", json_array());
      json_array_append_new(json_object_get(finding, "engines"), json_string(engine_names[own->engine]));
    }
    json_array_append_new(list, json_pack("{ss sb sI sI sI}", "engine", engine_names[own->engine], "exact",
                                          own->is_exact, "accesses", (json_int_t)own->accesses, "checked",
                                          (json_int_t)own->checked, "findings", (json_int_t)findings));
    json_t *caps = json_array();
    for (size_t i = 0; i < results->gap_count && own->is_exact; i++)
      if (!strcmp(results->gaps[i].check, "race")) json_array_append_new(caps, json_string(results->gaps[i].name));
    if (json_array_size(caps)) json_object_set(json_array_get(list, json_array_size(list) - 1), "caps", caps);
    json_decref(caps);
  }
}

bool report_is_inconclusive(const json_t *report) {
  const json_t *coverage = json_object_get(report, "coverage");
  bool has_exact = false;
  JSON_EACH (engine, coverage) has_exact |= flag_at(engine, "exact");
  return json_array_size(coverage) && !has_exact && text_is(report, "outcome", "clean");
}

void say_coverage(FILE *out, const json_t *report) {
  const json_t *coverage = json_object_get(report, "coverage");
  JSON_EACH (engine, coverage) {
    bool is_default = text_is(engine, "engine", engine_names[CONSAN_INLINE_SHADOW]) && flag_at(engine, "exact");
    if (is_default && json_array_size(coverage) == 1) return;
    u64 accesses = (u64)number_at(engine, "accesses"), checked = (u64)number_at(engine, "checked");
    fprintf(out, "%-13s  %s; checked %s of %s accesses (%.3g%%)\n", text_at(engine, "engine"),
            counted((u64)number_at(engine, "findings"), "finding").text, grouped(checked).text, grouped(accesses).text,
            accesses ? 100 * (f64)checked / (f64)accesses : 100);
  }
}
