// The JSON file that Triton writes beside a code object.
#include "tools/run/triton_metadata.h"

#include "tools/common/input_limits.h"
#include "tools/launch/signature.h"

#include <string.h>

// Any other JSON file there, such as a report of ours, is no concern.
bool find_triton_metadata(const char *path, const struct launch *launch, const struct options *options,
                          json_t **metadata, struct error *error) {
  const char *dot = strrchr(last_path_part(path), '.');
  char *beside = format_text("%.*s.json", (int)(dot ? dot - path : (ptrdiff_t)strlen(path)), path);
  struct error ignored;
  char *text = is_regular_file(beside) ? read_text(beside, &ignored) : NULL;
  bool is_tritons = text && strstr(text, "\"num_warps\"");
  free(text);
  *metadata = is_tritons ? read_json(beside, error) : NULL;
  bool ok = !is_tritons || *metadata;
  i64 warps = number_at(*metadata, "num_warps"), lanes = number_at(*metadata, "warp_size");
  const json_t *shared = json_object_get(*metadata, "shared");
  if (shared && !json_is_integer(shared)) warps = 0;
  if (*metadata &&
      (warps < 1 || warps > 1024 || (u64)lanes > 64 || (u64)number_at(*metadata, "shared") > MAX_LDS_BYTES))
    ok = fail(error, "%s: \"num_warps\", \"warp_size\" or \"shared\" is not a whole number in its range", beside);
  if (ok && *metadata && *text_at(*metadata, "name") && !text_is(*metadata, "name", launch->kernel->name)) {
    tell("warning", "%s is about the kernel %s, so it is not used", beside, text_at(*metadata, "name"));
    json_decref(*metadata);
    *metadata = NULL;
  }
  for (int form = 0; ok && is_tritons && form < FORM_COUNT; form++)
    if (options->report_paths[form] && is_same_file(options->report_paths[form], beside))
      ok = fail(error, "writing %s would replace Triton's metadata", beside);
  free(beside);
  return ok;
}

// Triton adds pointers to its global and profiling scratch memory after the kernel's own arguments.
char *triton_argument(const struct launch *launch, const json_t *triton, u32 index) {
  static const char *const sizes[] = {"global_scratch_size", "profile_scratch_size"};
  u32 added = 1 + (json_object_get(triton, sizes[1]) != NULL), from_end = launch->kernel->explicit_count - index;
  if (!triton || from_end > added || argument_class_of(&launch->kernel->arguments[index]) != ARGUMENT_BUFFER)
    return NULL;
  f64 bytes = (f64)number_at(triton, sizes[added - from_end]) * launch->grid[0] * launch->grid[1] * launch->grid[2];
  return bytes > 0 ? format_text("%.0fxu8", bytes) : copy_text("null");
}
