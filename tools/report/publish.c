// From a finished report to all that the options ask for.
#include "tools/report/publish.h"

#include "tools/report/grouping.h"

#include "tools/report/render.h"

// A clean run must not be taken for the verdict of an engine that was never on.
static void warn_of_idle_options(const struct options *options) {
  bool checks_races = options->device.checks & CONSAN_CHECK_RACE;
  if (options->device.engines && !checks_races) tell("warning", "--engine does nothing without the race check");
  VEC_EACH (given, &options->given) {
    u32 engines = given->row->engines;
    if (engines && !(engines & options->device.engines))
      tell("warning", "%s does nothing without --engine %s", given->row->name, engine_names[__builtin_ctz(engines)]);
  }
}

bool publisher_prepare(struct publisher *publisher, const struct options *options, struct error *error) {
  *publisher = (struct publisher){.options = options};
  if (options->trace_path && !(options->device.checks & CONSAN_CHECK_RACE))
    return fail(error, "--trace needs the race check");
  warn_of_idle_options(options);
  bool ok = true;
  VEC_EACH (path, &options->suppress) ok = ok && suppressions_read(&publisher->suppressions, *path, error);
  return ok;
}

void publisher_free(struct publisher *publisher) { suppressions_free(&publisher->suppressions); }

void publisher_judge(struct publisher *publisher, struct report *report) {
  suppressions_apply(&publisher->suppressions, report);
  report_group(report);
  report_decide(report);
  bool has_exact_engine = false;
  VEC_EACH (engine, &report->coverage) has_exact_engine |= engine->exact;
  report->inconclusive = report->coverage.count && !has_exact_engine && report->outcome == OUTCOME_CLEAN;
}

static void show(const struct report *report) {
  // In one write, since standard error is unbuffered and may be shared with other runs.
  struct text_stream stream;
  render_terminal(text_begin(&stream), report, wants_colour(stderr));
  fputs(text_end(&stream), stderr);
  free(stream.text);
}

static bool write_form(const struct options *options, enum report_form form, const struct report *report,
                       struct error *error) {
  struct output output;
  if (!output_open(&output, options->report_paths[form], error)) return false;
  json_t *document = form == FORM_JSON ? report_to_json(report, false) : NULL;
  if (document) print_json(output.stream, document);
  json_decref(document);
  if (form == FORM_SARIF)
    render_sarif(output.stream, report, options->program ? options->program[0] : options->operands.items[0]);
  if (form == FORM_JUNIT) render_junit(output.stream, report);
  if (form == FORM_HTML) render_html(output.stream, report);
  return output_close(&output, error);
}

bool publisher_write(struct publisher *publisher, const struct report *report, struct error *error) {
  const struct options *options = publisher->options;
  // A run that stopped early has not reached all that the entries are about.
  if (report_finished(report)) suppressions_warn_of_unused(&publisher->suppressions);
  if (!options->quiet || report_exit_status(report) || report->findings.count) show(report);
  bool ok = true;
  struct error later;
  for (enum report_form form = 0; form < FORM_COUNT; form++)
    if (options->report_paths[form]) ok &= write_form(options, form, report, ok ? error : &later);
  if (!options->write_baseline) return ok;
  json_t *baseline = baseline_of(report, true);
  ok &= write_json(options->write_baseline, baseline, ok ? error : &later);
  json_decref(baseline);
  return ok;
}
