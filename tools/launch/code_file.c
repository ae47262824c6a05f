// A FILE on the command line: its code objects, and the choice of a target and a kernel among them.
#include "tools/launch/code_file.h"

#include "isa/target.h"
#include "support/alloc.h"
#include "tools/common/text.h"
#include "tools/launch/signature.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

bool code_file_adopt(struct code_file *file, const char *path, struct blob blob, struct error *error) {
  *file = (struct code_file){.path = path, .blob = blob, .container = container_open(blob.bytes, blob.size, error)};
  if (!file->container) {
    blob_free(&file->blob);
    return fail_within(error, "%s", path);
  }
  file->entries = container_entries(file->container, &file->entry_count);
  return true;
}

void code_file_close(struct code_file *file) {
  container_close(file->container);
  blob_free(&file->blob);
}

struct code_object *code_file_object(struct code_file *file, size_t entry, struct error *error) {
  const void *bytes = container_extract(file->container, &file->entries[entry], error);
  struct code_object *object = bytes ? code_object_open(bytes, file->entries[entry].size, error) : NULL;
  if (!object) fail_within(error, "%s", file->path);
  return object;
}

char *canonical_target(const char *text) {
  const char *start = strcasestr(text, "gfx");
  if (!start) start = text;
  char *name = format_text("%.*s", (int)strcspn(start, ": \r\n"), start);
  for (char *c = name; *c; c++) *c = (char)tolower((u8)*c);
  return name;
}

// A feature that either leaves out fits both ways.
static bool features_fit(const char *features, const char *wanted) {
  for (const char *at = strchr(wanted, ':'); at; at = strchr(at + 1, ':')) {
    size_t length = strcspn(at, "+-");
    const char *same = strcasestr(features, short_format("%.*s", (int)length, at).text);
    if (same && at[length] && same[length] != at[length]) return false;
  }
  return true;
}

bool code_file_serves(const struct code_file *file, size_t entry, const char *target, const char *features) {
  const struct container_entry *own = &file->entries[entry], *first = NULL, *fitting = NULL;
  const char *wanted = features && *features ? features : ":xnack-"; // as GPUs start
  while (entry && file->entries[entry - 1].bundle == own->bundle) entry--;
  for (const struct container_entry *other = &file->entries[entry];
       other < file->entries + file->entry_count && other->bundle == own->bundle; other++) {
    if (strcmp(other->target, target) != 0) continue;
    first = first ?: other;
    if (!fitting && features_fit(other->features, wanted)) fitting = other;
  }
  return own == (fitting ?: wanted == features ? NULL : first);
}

bool fail_unknown_target(const char *name, struct error *error) {
  struct text_stream list;
  text_begin(&list);
  for (size_t i = 0; target_at(i); i++) fprintf(list.out, " %s", target_at(i)->name);
  fail(error, "%s is not a target that we emulate\nthe targets are%s", name, text_end(&list));
  free(list.text);
  return false;
}

static bool is_generic_for(const char *name, const char *wanted) {
  const struct target *member = target_named(wanted);
  return member && member->generic && !strcmp(member->generic, name);
}

static bool is_first_of_its_target(const struct code_file *file, size_t entry) {
  for (size_t i = 0; i < entry; i++)
    if (!strcmp(file->entries[i].target, file->entries[entry].target)) return false;
  return true;
}

const char *code_file_target(const struct code_file *file, const char *wanted, struct error *error) {
  const char *exact = NULL, *fitting = NULL;
  size_t fitting_count = 0;
  struct text_stream list;
  text_begin(&list);
  for (size_t i = 0; i < file->entry_count; i++) {
    const char *name = file->entries[i].target;
    if (!is_first_of_its_target(file, i)) continue;
    fprintf(list.out, " %s", name);
    if (wanted && !strcmp(name, wanted)) exact = name;
    if (wanted ? is_generic_for(name, wanted) : target_named(name) != NULL) fitting = name, fitting_count++;
  }
  char *targets = text_end(&list);
  const char *chosen = exact ? exact : fitting_count == 1 ? fitting : NULL;
  if (!chosen && wanted) fail(error, "%s has no code for %s, only for%s", file->path, wanted, targets);
  else if (!chosen && fitting) fail(error, "%s has several targets; choose one with --target:%s", file->path, targets);
  else if (!chosen) chosen = file->entries[0].target;
  free(targets);
  return chosen;
}

// How well a name matches. A kernel that is named exactly wins over those that only share a short name with it.
enum match { MATCH_NONE, MATCH_GLOB, MATCH_UNSCOPED, MATCH_SHORT, MATCH_EXACT };

static enum match match_name(const char *pattern, const char *symbol, const char *plain_name) {
  if (!strcmp(pattern, symbol) || !strcmp(pattern, plain_name)) return MATCH_EXACT;
  char *with_templates = short_kernel_name(plain_name, true), *bare = short_kernel_name(plain_name, false);
  const char *colon = strrchr(bare, ':');
  const char *forms[] = {with_templates, bare, colon ? colon + 1 : bare, symbol, plain_name};
  enum match match = MATCH_NONE;
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    if (!strcmp(pattern, forms[i])) match = MAX(match, i < 2 ? MATCH_SHORT : MATCH_UNSCOPED);
    else if (!fnmatch(pattern, forms[i], 0)) match = MAX(match, MATCH_GLOB);
  }
  free(with_templates);
  free(bare);
  return match;
}

bool kernel_name_matches(const char *pattern, const char *symbol, const char *plain_name) {
  return match_name(pattern, symbol, plain_name) != MATCH_NONE;
}

// The kernels that match equally well, of which the first few are named in an error.
struct candidates {
  enum match match;
  size_t count;
  char names[768];
  struct code_object *object;
  const struct kernel *kernel;
};

static void consider(struct candidates *best, struct code_object *object, const struct kernel *kernel,
                     enum match match) {
  // Each translation unit that uses a template holds its own copy of the kernel.
  if (match < best->match || (best->kernel && !strcmp(best->kernel->name, kernel->name))) return;
  if (match > best->match || !best->kernel) {
    if (best->object && best->object != object) code_object_close(best->object);
    *best = (struct candidates){.match = match, .object = object, .kernel = kernel};
  }
  size_t used = strlen(best->names);
  if (best->count++ < 8) snprintf(best->names + used, sizeof best->names - used, "\n%s", kernel->plain_name);
}

const struct kernel *code_file_kernel(struct code_file *file, const char *target, const char *features,
                                      const char *pattern,

                                      struct code_object **object, struct error *error) {
  *object = NULL;
  target = code_file_target(file, target, error);
  if (!target || (!target_named(target) && !fail_unknown_target(target, error))) return NULL;
  struct candidates best = {0};
  bool ok = true;
  for (size_t i = 0; ok && i < file->entry_count && !(pattern && best.match == MATCH_EXACT); i++) {
    if (!code_file_serves(file, i, target, features)) continue;
    struct code_object *next = code_file_object(file, i, error);
    ok = next;
    for (u32 k = 0; ok && k < next->kernel_count; k++) {
      const struct kernel *kernel = &next->kernels[k];
      consider(&best, next, kernel, pattern ? match_name(pattern, kernel->name, kernel->plain_name) : MATCH_GLOB);
    }
    if (ok && next != best.object) code_object_close(next);
  }
  const char *more = best.count > 8 ? "\n... (consan-emu info lists them all)" : "";
  if (ok && !best.kernel) ok = fail(error, "%s has no kernel for %s%s", file->path, target, features ?: "");
  if (ok && best.match == MATCH_NONE)
    ok = fail(error, "no kernel in %s matches '%s'; it has:%s%s", file->path, pattern, best.names, more);
  if (ok && best.count > 1)
    ok = fail(error, "%s has %zu %skernels; choose one with --kernel:%s%s", file->path, best.count,
              pattern ? "matching " : "", best.names, more);
  if (!ok && best.object) code_object_close(best.object);
  *object = ok ? best.object : NULL;
  return ok ? best.kernel : NULL;
}
