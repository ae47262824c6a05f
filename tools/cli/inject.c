// consan-emu inject FILE --fault KIND --site ID -o OUT: writes the code object of that site, with one fault.
#include "tools/cli/commands.h"
#include "tools/faults/faults.h"
#include "tools/launch/code_source.h"
#include "tools/launch/launch_file.h"
#include "tools/report/report.h"

#include <string.h>

// Of a file's code objects, the one that the identity names; or else the last, which then refuses it.
static struct code_object *object_of_site(struct code_file *file, const char *identity, struct error *error) {
  for (size_t i = 0;; i++) {
    struct code_object *object = code_file_object(file, i, error);
    if (i + 1 == file->entry_count || (object && starts_with(identity, code_object_identity(object->hash).text)))
      return object;
    code_object_close(object);
  }
}

static bool write_result(struct launch *launch, const struct blob *patched, const char *path, struct error *error) {
  if (!launch->kernel || !ends_with(path, ".json")) return write_file(path, patched->bytes, patched->size, error);
  char *symbol = copy_text(launch->kernel->name);
  bool ok = launch_set_code(launch, patched->bytes, patched->size, symbol, error) && launch_save(launch, path, error);
  free(symbol);
  return ok;
}

// --site may be a whole line of `sites`. A name may hold a tab too, so the identity ends after its last field.
static char *identity_in(const char *line) {
  const char *last = line;
  for (const char *next = line; (next = strstr(next, "|occurrence=")); next++) last = next;
  return format_text("%.*s", (int)(last - line + (ptrdiff_t)strcspn(last, " \t\r\n")), line);
}

static bool inject(struct code_source *source, const struct fault_kind *kind, const struct options *options,
                   struct error *error) {
  char *identity = identity_in(options->site);
  struct code_object *object = object_of_site(&source->file, identity, error);
  struct survey survey = {0};
  struct patch patch = {0};
  struct blob patched = {0};
  const struct fault_site *site =
      object && survey_start(&survey, object, error) ? survey_find_site(&survey, identity, error) : NULL;
  bool ok = site && fault_make(kind, site, options->fault_value, &patch, error) &&
            patch_apply(&patch, object, &patched, error) &&
            write_result(&source->launch, &patched, options->output, error);
  if (ok) tell("note", "%s; %s changed", patch.summary, counted(patch.edits.count, "word").text);
  blob_free(&patched);
  patch_free(&patch);
  survey_free(&survey);
  code_object_close(object);
  free(identity);
  return ok;
}

int inject_command(const struct options *options, struct error *error) {
  const char *path = options->operands.items[0];
  if (options->faults.count != 1 || !options->site || !options->output)
    return fail(error, "inject needs one --fault KIND, --site ID and -o OUT"), EXIT_BAD_INPUT;
  if (is_same_file(path, options->output))
    return fail(error, "writing %s would replace the input", path), EXIT_BAD_INPUT;
  const struct fault_kind *kind = fault_kind_named(options->faults.items[0], error);
  if (!kind) return EXIT_BAD_INPUT;
  struct code_source source;
  bool ok = code_source_open(&source, path, error) && inject(&source, kind, options, error);
  code_source_close(&source);
  return ok ? 0 : EXIT_BAD_INPUT;
}
