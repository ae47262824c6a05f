// consan-emu diff A B: two reports, or a report and a ConSan log.
#include "tools/diff/diff.h"

#include "tools/cli/commands.h"
#include "tools/options/outputs.h"
#include "tools/report/report.h"

int diff_command(const struct options *options, struct error *error) {
  const char *const *paths = options->operands.items, *json_path = options->report_paths[FORM_JSON];
  json_t *results[2] = {NULL, NULL};
  bool ok = (results[0] = result_read(paths[0], error)) && (results[1] = result_read(paths[1], error));
  json_t *diff = ok ? diff_results(results, paths) : NULL;
  if (ok) render_diff(standard_output_is_taken(options) ? stderr : stdout, diff);
  ok = ok && (!json_path || write_json(json_path, diff, error)) && flush_standard_output(error);
  if (ok && text_is(diff, "verdict", "not-comparable")) ok = fail(error, "not comparable: %s", text_at(diff, "reason"));
  int status = ok ? text_is(diff, "verdict", "different") : EXIT_BAD_INPUT;
  json_decref(diff);
  json_decref(results[0]);
  json_decref(results[1]);
  return status;
}
