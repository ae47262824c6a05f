// The files that a command line asks to have written.
#include "tools/options/outputs.h"

#include "tools/common/files.h"

#include <string.h>

static word_list output_paths(const struct options *options) {
  const char *others[] = {options->write_baseline, options->trace_path, options->log, options->save_launch,
                          options->markdown};
  word_list paths = {0};
  for (int form = 0; form < FORM_COUNT; form++)
    if (options->report_paths[form]) VEC_PUSH(&paths, options->report_paths[form]);
  for (size_t i = 0; i < COUNT_OF(others); i++)
    if (others[i]) VEC_PUSH(&paths, others[i]);
  VEC_EACH (save, &options->saves) {
    if (strchr(*save, '=')) VEC_PUSH(&paths, strchr(*save, '=') + 1);
  }
  return paths;
}

bool standard_output_is_taken(const struct options *options) {
  word_list paths = output_paths(options);
  bool is_taken = false;
  VEC_EACH (path, &paths) is_taken |= is_standard_output(*path);
  VEC_FREE(&paths);
  return is_taken;
}

// The files need not exist yet.
static bool is_same_destination(const char *path, const char *other) {
  if (is_standard_output(path) || is_standard_output(other))
    return is_standard_output(path) && is_standard_output(other);
  if (!strcmp(path, other)) return strcmp(path, "/dev/null") != 0;
  char *folder = folder_of(path), *other_folder = folder_of(other);
  bool is_namesake = !strcmp(last_path_part(path), last_path_part(other)) && is_same_folder(folder, other_folder);
  free(folder);
  free(other_folder);
  return is_namesake || is_same_file(path, other);
}

// `campaign -o DIR` and `--capture DIR` make their folder, and a report may go there too.
static bool is_in_own_folder(const struct options *options, const char *path) {
  const char *folder = options->capture ?: options->output;
  if (!folder || !starts_with(path, folder)) return false;
  return last_path_part(path) == path + strlen(folder) + !ends_with(folder, "/");
}

static bool check_output(const struct options *options, const char *path, struct error *error) {
  VEC_EACH (known, &options->suppress) {
    if (path != options->write_baseline && is_same_file(path, *known))
      return fail(error, "writing %s would replace the suppressions", path);
  }
  VEC_EACH (operand, &options->operands) {
    if (is_same_file(path, *operand)) return fail(error, "writing %s would replace the input", path);
  }
  if (options->program && options->program[0] && is_same_file(path, options->program[0]))
    return fail(error, "writing %s would replace the program", path);
  return is_in_own_folder(options, path) || check_writable(path, error);
}

bool check_outputs(const struct options *options, struct error *error) {
  word_list paths = output_paths(options);
  bool ok = true;
  VEC_EACH (path, &paths) {
    ok = ok && check_output(options, *path, error);
    for (const char **earlier = paths.items; ok && earlier < path; earlier++)
      if (is_same_destination(*earlier, *path))
        ok = fail(error, "two outputs would both be written to %s",
                  is_standard_output(*path) ? "standard output" : *path);
  }
  VEC_FREE(&paths);
  return ok;
}
