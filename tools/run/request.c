// From a command line to the launch that it asks for, and to what it wants done with the buffers afterwards.
#include "tools/run/request.h"

#include "tools/launch/arguments.h"
#include "tools/launch/code_file.h"
#include "tools/launch/launch_file.h"
#include "tools/launch/npy.h"
#include "tools/launch/signature.h"
#include "tools/report/publish.h"

#include <string.h>

enum { USUAL_BLOCK = 256 };

// What Triton wrote beside the code, or NULL. Any other JSON file there, such as a report of ours, is no concern.
static bool find_triton_metadata(const char *path, const struct launch *launch, const struct options *options,
                                 json_t **metadata, struct error *error) {
  const char *dot = strrchr(last_path_part(path), '.');
  char *beside = format_text("%.*s.json", (int)(dot ? dot - path : (ptrdiff_t)strlen(path)), path);
  struct error ignored;
  char *text = is_same_file(beside, beside) ? read_text(beside, &ignored) : NULL;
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

static void choose_geometry(struct launch *launch, const struct options *options, const json_t *triton, FILE *guesses) {
  const struct kernel *kernel = launch->kernel;
  memcpy(launch->grid, options->grid, sizeof launch->grid);
  memcpy(launch->block, options->block[0] ? options->block : kernel->required_block, sizeof launch->block);
  memcpy(launch->cluster, options->cluster[0] ? options->cluster : kernel->required_cluster, sizeof launch->cluster);
  launch->dynamic_lds = option_given(options, "--lds") ? options->lds : (u32)number_at(triton, "shared");
  launch->stack_bytes = options->stack;
  if (!launch->cluster[0] && number_at(triton, "num_ctas") > 1) launch->cluster[0] = (u32)number_at(triton, "num_ctas");
  if (launch->block[0]) return;
  launch->block[0] = (u32)(number_at(triton, "num_warps") * number_at(triton, "warp_size"));
  launch->block[1] = launch->block[2] = 1;
  if (launch->block[0]) return;
  launch->block[0] = kernel->max_block && (triton || kernel->max_block < USUAL_BLOCK) ? kernel->max_block : USUAL_BLOCK;
  fprintf(guesses, " --block %u", launch->block[0]);
}

// Triton adds pointers to its global and profiling scratch memory after the kernel's own arguments.
static char *triton_argument(const struct launch *launch, const json_t *triton, u32 index) {
  static const char *const sizes[] = {"global_scratch_size", "profile_scratch_size"};
  u32 added = 1 + (json_object_get(triton, sizes[1]) != NULL), from_end = launch->kernel->explicit_count - index;
  if (!triton || from_end > added || argument_class_of(&launch->kernel->arguments[index]) != ARGUMENT_BUFFER)
    return NULL;
  f64 bytes = (f64)number_at(triton, sizes[added - from_end]) * launch->grid[0] * launch->grid[1] * launch->grid[2];
  return bytes > 0 ? format_text("%.0fxu8", bytes) : copy_text("null");
}

static bool set_arguments(struct launch *launch, const struct options *options, const json_t *triton, FILE *guesses,
                          struct error *error) {
  u32 count = launch->kernel->explicit_count;
  if (options->arguments.count > count)
    return fail(error, "the kernel takes %s, but %zu were given", counted(count, "argument").text,
                options->arguments.count);
  bool ok = blob_allocate(&launch->arguments, explicit_argument_bytes(launch->kernel), error);
  for (u32 i = 0; ok && i < count; i++) {
    char *spec =
        i < options->arguments.count ? copy_text(options->arguments.items[i]) : triton_argument(launch, triton, i);
    if (!spec) {
      spec = guess_argument(launch, i);
      fprintf(guesses, " --arg %s", spec);
    }
    ok = launch_set_argument(launch, i, spec, error) || fail_within(error, "argument %u (--arg %s)", i, spec);
    free(spec);
  }
  return ok;
}

static bool fail_with_signature(const struct launch *launch, struct error *error) {
  struct error cause = *error;
  char *signature = kernel_signature(launch->kernel);
  fail(error, "%s\nthe kernel is %s", cause.message, signature);
  free(signature);
  return false;
}

// Takes `contents`.
static bool launch_from_code(struct launch *launch, const char *path, struct blob contents,
                             const struct options *options, struct error *error) {
  struct code_file file;
  if (!code_file_adopt(&file, path, contents, error)) return false;
  launch->kernel = code_file_kernel(&file, options->target, options->kernel, &launch->object, error);
  code_file_close(&file);
  if (!launch->kernel) return false;
  if (!options->grid[0]) {
    fail(error, "say how many workgroups to run, as in --grid 4");
    return fail_with_signature(launch, error);
  }
  json_t *triton;
  struct text_stream guesses;
  text_begin(&guesses);
  bool ok = find_triton_metadata(path, launch, options, &triton, error);
  if (ok) choose_geometry(launch, options, triton, guesses.out);
  ok = ok && (set_arguments(launch, options, triton, guesses.out, error) || fail_with_signature(launch, error));
  if (*text_end(&guesses) && ok) tell("note", "guessed%s", guesses.text);
  free(guesses.text);
  json_decref(triton);
  return ok;
}

static bool launch_from_file(struct launch *launch, const char *path, const struct blob *contents,
                             const struct options *options, struct error *error) {
  json_t *document = parse_json(contents, error);
  bool ok = document && launch_from_json(launch, document, error);
  json_decref(document);
  if (!ok) return fail_within(error, "%s", path);
  if (options->arguments.count) return fail(error, "--arg does not apply to a launch file, which has its arguments");
  if (options->kernel && !kernel_name_matches(options->kernel, launch->kernel->name, launch->kernel->plain_name))
    return fail(error, "%s launches %s, not %s", path, launch->kernel->plain_name, options->kernel);
  if (options->target && strcmp(options->target, launch->object->target) != 0)
    return fail(error, "%s is for %s, not %s", path, launch->object->target, options->target);
  if (options->grid[0]) memcpy(launch->grid, options->grid, sizeof launch->grid);
  if (options->block[0]) memcpy(launch->block, options->block, sizeof launch->block);
  if (options->cluster[0]) memcpy(launch->cluster, options->cluster, sizeof launch->cluster);
  if (option_given(options, "--lds")) launch->dynamic_lds = options->lds;
  if (options->stack) launch->stack_bytes = options->stack;
  return true;
}

// A device variable joins the launch's buffers when an option first names it.
static void add_variable(struct launch *launch, const char *name) {
  struct buffer_view view;
  struct error ignored;
  const struct symbol *symbol = code_object_symbol_named(launch->object, name);
  if (!symbol || symbol->is_function || launch_select(launch, name, &view, &ignored)) return;
  struct shape shape = shape_of_bytes(symbol->size);
  if (symbol->size % 4 == 0) shape = (struct shape){element_type_named("i32"), 1, {symbol->size / 4}};
  launch_add_buffer(launch, (struct buffer){copy_text(name), true, shape, .fill.kind = FILL_AS_LOADED});
}

// Splits N=VALUE, or takes N alone if `value` is NULL.
static char *selector_of(const char *text, const char **value) {
  size_t length = value ? strcspn(text, "=") : strlen(text);
  if (value) *value = text[length] ? text + length + 1 : "";
  return format_text("%.*s", (int)length, text);
}

static bool check_selection(struct launch *launch, const char *option, const char *text, const char **value,
                            struct buffer_view *view, struct error *error) {
  char *selector = selector_of(text, value);
  add_variable(launch, selector);
  bool ok = value && !**value ? fail(error, "write it as N=%s", strcmp(option, "--save") ? "FILL" : "FILE")
                              : launch_select(launch, selector, view, error);
  free(selector);
  if (ok) return true;
  fail_within(error, "%s %s", option, text);
  return fail_with_signature(launch, error);
}

static bool add_expectations(struct launch *launch, const struct options *options, struct error *error) {
  VEC_EACH (text, &options->expects) {
    struct expectation expectation = {0};
    const char *fill;
    if (!check_selection(launch, "--expect", *text, &fill, &expectation.view, error)) return false;
    struct shape shape = view_shape(launch, expectation.view);
    if (!fill_parse(fill, &shape, &expectation.fill, error)) return fail_within(error, "--expect %s", *text);
    if (!fill_has_values(&expectation.fill)) return fail(error, "--expect %s: that gives no values to expect", *text);
    VEC_PUSH(&launch->expectations, expectation);
  }
  VEC_EACH (expectation, &launch->expectations) {
    if (option_given(options, "--rtol")) expectation->rtol = options->rtol;
    if (option_given(options, "--atol")) expectation->atol = options->atol;
  }
  return true;
}

bool launch_from_options(struct launch *launch, const char *path, const struct options *options, struct error *error) {
  *launch = (struct launch){0};
  struct blob contents;
  if (!read_file(path, &contents, error)) return false;
  bool is_launch_file = looks_like_json(&contents) || ends_with(path, ".json");
  bool ok = is_launch_file ? launch_from_file(launch, path, &contents, options, error)
                           : launch_from_code(launch, path, contents, options, error);
  if (is_launch_file) blob_free(&contents);
  if (options->origin.dimensions) {
    memcpy(launch->global_offset, options->origin.offset, sizeof launch->global_offset);
    launch->dimensions = options->origin.dimensions;
  }
  if (ok && launch->kernel->has_mesa_arguments && !options->quiet)
    tell("note", "this kernel seems to be built with libclc, so its hidden arguments are Mesa's, not ROCm's");
  struct buffer_view view;
  const char *file;
  VEC_EACH (text, &options->prints) ok = ok && check_selection(launch, "--print", *text, NULL, &view, error);
  VEC_EACH (text, &options->saves) ok = ok && check_selection(launch, "--save", *text, &file, &view, error);
  return ok && add_expectations(launch, options, error);
}

bool deliver_buffers(const struct launch *launch, const struct launch_memory *memory, const struct options *options,
                     struct error *error) {
  struct buffer_view view;
  VEC_EACH (text, &options->saves) {
    const char *path;
    char *selector = selector_of(*text, &path);
    bool ok = launch_select(launch, selector, &view, error);
    free(selector);
    if (!ok) return false;
    struct shape shape = view_shape(launch, view);
    if (!array_save(path, &shape, view_bytes(memory, view), error)) return false;
  }
  FILE *out = standard_output_is_taken(options) ? stderr : stdout;
  VEC_EACH (text, &options->prints) {
    if (!launch_select(launch, *text, &view, error)) return false;
    struct shape shape = view_shape(launch, view);
    char *type = shape_text(&shape);
    write_printable(out, launch->buffers.items[view.buffer].name);
    fprintf(out, ": %s\n", type);
    free(type);
    array_print(out, &shape, view_bytes(memory, view));
  }
  return flush_standard_output(error);
}
