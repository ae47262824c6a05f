// consan-emu diff A B: two reports, or a report and a ConSan log.
#include "tools/diff/diff.h"

#include "tools/cli/commands.h"
#include "tools/options/outputs.h"

static int publish_diff(const struct options *options, const struct diff *diff, struct error *error) {
  const char *json_path = options->report_paths[FORM_JSON];
  render_diff(standard_output_is_taken(options) ? stderr : stdout, diff);
  json_t *document = diff_to_json(diff);
  bool ok = (!json_path || write_json(json_path, document, error)) && flush_standard_output(error) &&
            (diff->verdict != DIFF_NOT_COMPARABLE || fail(error, "not comparable: %s", diff->reason));
  json_decref(document);
  return ok ? diff->verdict == DIFF_DIFFERENT : EXIT_BAD_INPUT;
}

int diff_command(const struct options *options, struct error *error) {
  const char *const *paths = options->operands.items;
  struct report *results[2] = {NULL, NULL};
  int status = EXIT_BAD_INPUT;
  if ((results[0] = result_read(paths[0], error)) && (results[1] = result_read(paths[1], error))) {
    struct diff diff = diff_results(results, paths);
    status = publish_diff(options, &diff, error);
    arena_free(&diff.arena);
  }
  report_destroy(results[0]);
  report_destroy(results[1]);
  return status;
}
