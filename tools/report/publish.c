// From a finished report to all that the options ask for.
#include "tools/report/publish.h"

#include "tools/report/coverage.h"
#include "tools/report/grouping.h"
#include "tools/report/listing.h"
#include "tools/report/render.h"
#include "tools/report/suppress.h"

static void (*const renderers[FORM_COUNT])(FILE *out, const json_t *report) = {
    [FORM_JSON] = print_json,
    [FORM_SARIF] = render_sarif,
    [FORM_JUNIT] = render_junit,
    [FORM_HTML] = render_html,
};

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
  *publisher = (struct publisher){.options = options, .suppressions = json_array()};
  if (options->trace_path && !(options->device.checks & CONSAN_CHECK_RACE))
    return fail(error, "--trace needs the race check");
  warn_of_idle_options(options);
  bool ok = true;
  VEC_EACH (path, &options->suppress) ok = ok && suppressions_read(publisher->suppressions, *path, error);
  return ok;
}

void publisher_free(struct publisher *publisher) { json_decref(publisher->suppressions); }

void publisher_judge(struct publisher *publisher, json_t *report) {
  suppressions_apply(publisher->suppressions, report);
  report_group(report);
  report_decide(report);
  if (report_is_inconclusive(report)) set_flag(report, "inconclusive", true);
}

static void show(const json_t *report) {
  // In one write, since standard error is unbuffered and may be shared with other runs.
  struct text_stream stream;
  render_terminal(text_begin(&stream), report, wants_colour(stderr));
  fputs(text_end(&stream), stderr);
  free(stream.text);
}

static bool write_form(const struct options *options, enum report_form form, const json_t *report,
                       struct error *error) {
  struct output output;
  if (!output_open(&output, options->report_paths[form], error)) return false;
  json_t *copy = json_copy((json_t *)report); // shallow, since "buffers" may hold gigabytes
  if (form == FORM_JSON) report_drop_listings(copy);
  else set_text(copy, "input", options->program ? options->program[0] : options->operands.items[0]);
  renderers[form](output.stream, copy);
  json_decref(copy);
  return output_close(&output, error);
}

bool publisher_write(struct publisher *publisher, const json_t *report, struct error *error) {
  const struct options *options = publisher->options;
  // A run that stopped early has not reached all that the entries are about.
  if (report_finished(report)) suppressions_warn_of_unused(publisher->suppressions);
  if (!options->quiet || report_exit_status(report) || length_at(report, "findings")) show(report);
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
