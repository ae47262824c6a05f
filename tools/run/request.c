// From a command line to the launch that it asks for.
#include "tools/run/request.h"

#include "tools/launch/arguments.h"
#include "tools/launch/code_file.h"
#include "tools/launch/launch_file.h"
#include "tools/launch/signature.h"
#include "tools/run/selection.h"
#include "tools/run/triton_metadata.h"

#include <string.h>

enum { USUAL_BLOCK = 256 };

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

static bool set_arguments(struct launch *launch, const struct options *options, const json_t *triton, FILE *guesses,
                          struct error *error) {
  if (launch->kernel->has_unlisted_arguments &&
      !launch_list_arguments(launch, options->arguments.items, (u32)options->arguments.count, error))
    return false;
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

// Takes `contents`.
static bool launch_from_code(struct launch *launch, const char *path, struct blob contents,
                             const struct options *options, struct error *error) {
  struct code_file file;
  if (!code_file_adopt(&file, path, contents, error)) return false;
  launch->kernel = code_file_kernel(&file, options->target, options->features, options->kernel, &launch->object, error);
  code_file_close(&file);
  if (!launch->kernel) return false;
  if (!options->grid[0]) {
    fail(error, "say how many workgroups to run, as in --grid 4");
    return fail_with_signature(launch->kernel, error);
  }
  json_t *triton;
  struct text_stream guesses;
  text_begin(&guesses);
  bool ok = find_triton_metadata(path, launch, options, &triton, error);
  if (ok) choose_geometry(launch, options, triton, guesses.out);
  ok = ok && (set_arguments(launch, options, triton, guesses.out, error) || fail_with_signature(launch->kernel, error));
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

bool launch_from_options(struct launch *launch, const char *path, const struct options *options, struct error *error) {
  *launch = (struct launch){0};
  struct blob contents;
  if (!read_file(path, &contents, error)) return false;
  bool is_launch_file = looks_like_json(&contents) || ends_with(path, ".json");
  bool ok = is_launch_file ? launch_from_file(launch, path, &contents, options, error)
                           : launch_from_code(launch, path, contents, options, error);
  if (is_launch_file) blob_free(&contents);
  if (options->device.gpus) launch->devices = options->device.gpus;
  if (options->origin.dimensions) {
    memcpy(launch->global_offset, options->origin.offset, sizeof launch->global_offset);
    launch->dimensions = options->origin.dimensions;
  }
  if (ok && launch->kernel->has_mesa_arguments && !options->quiet)
    tell("note", "this kernel seems to be built with libclc, so its hidden arguments are Mesa's, not ROCm's");
  return ok && select_buffers(launch, options, error);
}
