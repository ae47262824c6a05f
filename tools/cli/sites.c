// consan-emu sites FILE: each fault site with its instruction, its source line and the kernels that reach it.
#include "isa/disassembler.h"
#include "tools/cli/commands.h"
#include "tools/faults/faults.h"
#include "tools/launch/code_source.h"
#include "tools/report/report.h"

#include <string.h>

enum { SITES_VERSION = 1, MOST_KERNELS_ON_A_LINE = 8 };

// Who calls a helper is known only when all functions have been read, so its sites wait in this form.
struct entry {
  const struct surveyed_function *function;
  u64 address;
  const char *place, *instruction, *consan_place;
};

struct lister {
  const struct options *options;
  VEC(const struct fault_kind *) kinds;
  FILE *out;
  bool as_json;
  size_t printed, matched_kernels;
  struct backlog {
    VEC(struct entry) entries;
    struct arena arena;
  } of_kernel, of_helpers;
};

static bool is_wanted(const struct lister *lister, const struct fault_site *site) {
  bool fits = !lister->kinds.count;
  VEC_EACH (kind, &lister->kinds) {
    struct patch patch;
    struct error ignored;
    fits |= fault_make(*kind, site, NULL, &patch, &ignored);
    patch_free(&patch);
  }
  return fits;
}

static bool is_chosen(const struct lister *lister, const struct kernel *kernel) {
  return !lister->options->kernel || kernel_name_matches(lister->options->kernel, kernel->name, kernel->plain_name);
}

// What all the sites of a function share.
struct heading {
  char *identity, *printable_identity, *kernels_text;
  json_t *kernels, *maybe_kernels;
  bool is_shown;
};

static json_t *name_kernels(const struct lister *lister, struct heading *heading, FILE *out, const char *words,
                            const struct kernel *const *kernels, size_t count) {
  json_t *names = json_array();
  for (size_t i = 0; i < count; i++) {
    heading->is_shown |= is_chosen(lister, kernels[i]);
    json_array_append_new(names, json_text(kernels[i]->name));
    if (i >= MOST_KERNELS_ON_A_LINE) continue;
    fputs(i ? ", " : words, out);
    write_printable(out, kernels[i]->name);
  }
  if (count > MOST_KERNELS_ON_A_LINE) fprintf(out, " and %zu more", count - MOST_KERNELS_ON_A_LINE);
  return names;
}

static struct heading heading_of(const struct lister *lister, const struct code_object *object,
                                 const struct surveyed_function *function) {
  struct heading heading = {.identity = function_identity(object, &function->function),
                            .is_shown = !lister->options->kernel};
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  heading.printable_identity = rewritten(write_printable, heading.identity);
  const struct kernel *const *kernels =
      function->function.kernel ? &function->function.kernel : function->reached_by.items;
  size_t count = function->function.kernel ? 1 : function->reached_by.count;
  heading.kernels = name_kernels(lister, &heading, out, "reached by ", kernels, count);
  heading.maybe_kernels = name_kernels(lister, &heading, out, count ? "; maybe by " : "maybe reached by ",
                                       function->maybe_reached_by.items, function->maybe_reached_by.count);
  if (!count && !function->maybe_reached_by.count) fputs("reached by no kernel", out);
  heading.kernels_text = text_end(&stream);
  return heading;
}

static void print_entry(struct lister *lister, struct code_object *object, const struct heading *heading,
                        const struct entry *entry) {
  FILE *out = lister->out;
  char *source = source_position(object, entry->address);
  if (lister->as_json) {
    json_t *site = json_object();
    char *identity = format_text("%s%s", heading->identity, entry->place);
    set_text(site, "id", identity);
    free(identity);
    identity = entry->consan_place ? format_text("%s%s", heading->identity, entry->consan_place) : NULL;
    set_text(site, "consan_id", identity);
    free(identity);
    set_text(site, "target", object->target);
    set_text(site, "instruction", entry->instruction);
    set_text(site, "source", source);
    json_object_set(site, "kernels", heading->kernels);
    if (json_array_size(heading->maybe_kernels)) json_object_set(site, "maybe_kernels", heading->maybe_kernels);
    char *text = json_dumps(site, 0);
    fprintf(out, "%s\n%s", lister->printed ? "," : "", text);
    free(text);
    json_decref(site);
  } else {
    fprintf(out, "%s%s\t%s\t", heading->printable_identity, entry->place, entry->instruction);
    write_printable(out, *source ? source : "-");
    fprintf(out, "\t%s\n", heading->kernels_text);
  }
  lister->printed++;
  free(source);
}

static void print_backlog(struct lister *lister, struct code_object *object, struct backlog *backlog) {
  const struct entry *entries = backlog->entries.items;
  for (size_t i = 0; i < backlog->entries.count && !ferror(lister->out);) {
    const struct surveyed_function *function = entries[i].function;
    struct heading heading = heading_of(lister, object, function);
    for (; i < backlog->entries.count && entries[i].function == function; i++)
      if (heading.is_shown) print_entry(lister, object, &heading, &entries[i]);
    free(heading.identity);
    free(heading.printable_identity);
    free(heading.kernels_text);
    json_decref(heading.kernels);
    json_decref(heading.maybe_kernels);
  }
  VEC_FREE(&backlog->entries);
  arena_free(&backlog->arena);
}

static void note_sites(void *context, struct survey *survey, const struct surveyed_function *function) {
  struct lister *lister = context;
  struct backlog *backlog = function->function.kernel ? &lister->of_kernel : &lister->of_helpers;
  lister->matched_kernels += function->function.kernel != NULL;
  VEC_EACH (site, &survey->sites) {
    if (!is_wanted(lister, site)) continue;
    const char *text = site->kind == SITE_REGISTERS ? "the kernel descriptor" : site->line->code->text;
    char *place = place_identity(site), *other = consan_place_identity(site);
    VEC_PUSH(&backlog->entries,
             (struct entry){function, site->line->address, arena_text(&backlog->arena, place, strlen(place)),
                            arena_text(&backlog->arena, text, strlen(text)),
                            other ? arena_text(&backlog->arena, other, strlen(other)) : NULL});
    free(place);
    free(other);
  }
  print_backlog(lister, survey->object, &lister->of_kernel);
}

static bool list_object(struct lister *lister, struct code_object *object, struct error *error) {
  struct survey survey;
  bool ok =
      survey_start(&survey, object, error) && survey_visit(&survey, lister->options->kernel, note_sites, lister, error);
  if (ok) survey_find_callers(&survey);
  else lister->of_helpers.entries.count = 0;
  print_backlog(lister, object, &lister->of_helpers);
  survey_free(&survey);
  return ok;
}

static bool list_file(struct lister *lister, struct code_file *file, const char *target, struct error *error) {
  bool ok = true;
  for (size_t i = 0; ok && i < file->entry_count; i++) {
    if (target ? strcmp(file->entries[i].target, target) != 0 : !target_named(file->entries[i].target)) continue;
    struct code_object *object = code_file_object(file, i, error);
    ok = object && list_object(lister, object, error);
    code_object_close(object);
  }
  const char *pattern = lister->options->kernel;
  return ok &&
         (!pattern || lister->matched_kernels || fail(error, "no kernel in %s matches '%s'", file->path, pattern));
}

// Sets *target to NULL for every one that we know.
static bool choose_target(const struct code_file *file, const char *wanted, const char **target, struct error *error) {
  *target = wanted ? code_file_target(file, wanted, error) : NULL;
  if (wanted) return *target && (target_named(*target) || fail_unknown_target(*target, error));
  for (size_t i = 0; i < file->entry_count; i++)
    if (target_named(file->entries[i].target)) return true;
  return fail_unknown_target(file->entries[0].target, error);
}

int sites_command(const struct options *options, struct error *error) {
  const char *json_path = options->report_paths[FORM_JSON], *target = NULL;
  struct lister lister = {.options = options, .as_json = json_path};
  struct code_source source;
  struct output output;
  bool ok = code_source_open(&source, options->operands.items[0], error) &&
            choose_target(&source.file, options->target, &target, error);
  VEC_EACH (name, &options->faults) {
    const struct fault_kind *kind = ok ? fault_kind_named(*name, error) : NULL;
    ok = kind;
    VEC_PUSH(&lister.kinds, kind);
  }
  if (ok && (ok = output_open(&output, json_path ? json_path : "-", error))) {
    lister.out = output.stream;
    if (json_path)
      fprintf(lister.out, "{\"format\": \"consan-emu-sites\", \"version\": %d, \"sites\": [", SITES_VERSION);
    ok = list_file(&lister, &source.file, target, error);
    if (json_path && ok) fputs("\n]}\n", lister.out);
    if (!ok) discard_unfinished_output();
    struct error later;
    ok &= output_close(&output, ok ? error : &later);
  }
  VEC_FREE(&lister.kinds);
  code_source_close(&source);
  return ok ? 0 : EXIT_BAD_INPUT;
}
