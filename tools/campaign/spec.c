// Reads what a campaign is to cover: a spec file, or one launch with every fault that fits it.
#include "tools/campaign/campaign.h"
#include "tools/common/members.h"
#include "tools/launch/code_file.h"
#include "tools/launch/launch_file.h"
#include "tools/launch/signature.h"
#include "tools/run/request.h"

#include <fnmatch.h>
#include <glob.h>
#include <string.h>

// clang-format off
#define MATCHED_MEMBERS                                                                                  \
  {"workload", MEMBER_TEXTS}, {"target", MEMBER_TEXTS}, {"fault", MEMBER_TEXTS}, {"site", MEMBER_TEXTS}, \
  {"source", MEMBER_TEXTS}, {"instruction", MEMBER_TEXTS}, {"change", MEMBER_TEXTS}
// clang-format on
static const struct member matched_members[] = {MATCHED_MEMBERS};
static const struct member fault_members[] = {
    MATCHED_MEMBERS,
    {"value", MEMBER_ANY},
    {0},
};
static const struct member expectation_members[] = {
    MATCHED_MEMBERS,
    {"expect", MEMBER_TEXT | MEMBER_NEEDED},
    {"why", MEMBER_TEXT},
    {0},
};
static const struct member workload_members[] = {
    {"name", MEMBER_TEXT},
    {"launch", MEMBER_TEXTS | MEMBER_NEEDED},
    {0},
};
static const struct member spec_members[] = {
    {"workloads", MEMBER_LIST | MEMBER_NEEDED},
    {"faults", MEMBER_LIST},
    {"engines", MEMBER_TEXTS},
    {"seeds", MEMBER_COUNT},
    {"trials", MEMBER_COUNT},
    {"options", MEMBER_TEXTS},
    {"expectations", MEMBER_LIST},
    {"format", MEMBER_ANY},
    {"version", MEMBER_ANY},
    {0},
};

// A member that is a text or a list of texts is read the same either way.
static const char *text_or_item(const json_t *value, size_t index) {
  return json_string_value(json_is_array(value) ? json_array_get(value, index) : index ? NULL : value);
}

bool rule_matches(const json_t *rule, const json_t *subject) {
  for (size_t member = 0; member < COUNT_OF(matched_members); member++) {
    const json_t *patterns = json_object_get(rule, matched_members[member].name);
    const char *text = text_at(subject, matched_members[member].name), *pattern;
    bool matches = !patterns;
    for (size_t i = 0; (pattern = text_or_item(patterns, i)); i++)
      matches |= !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
    if (!matches) return false;
  }
  return true;
}

static bool check_fault_names(const json_t *rule, struct error *error) {
  const char *name;
  for (size_t i = 0; (name = text_or_item(json_object_get(rule, "fault"), i)); i++)
    if (!strpbrk(name, "*?[") && !fault_kind_named(name, error)) return false;
  return true;
}

static bool check_fault(json_t *rule, struct error *error) {
  if (!check_members(rule, fault_members, error) || !check_fault_names(rule, error)) return false;
  json_t *value = json_object_get(rule, "value");
  if (!json_is_integer(value))
    return !value || json_is_string(value) || fail(error, "\"value\" must be a whole number or a text");
  set_text(rule, "value", short_format("%lld", json_integer_value(value)).text);
  return true;
}

static bool check_expectation(json_t *rule, struct error *error) {
  if (!check_members(rule, expectation_members, error) || !check_fault_names(rule, error)) return false;
  if (text_is(rule, "expect", "equivalent") && text_is(rule, "why", ""))
    return fail(error, "an equivalent fault needs a \"why\"");
  return is_among(text_at(rule, "expect"), "race hang equivalent nothing") ||
         fail(error, "\"expect\" must be race, hang, equivalent or nothing, not '%.80s'", text_at(rule, "expect"));
}

static bool check_workload(json_t *entry, struct error *error) { return check_members(entry, workload_members, error); }

// In a list that has a `short_form`, a text stands for an object with that one member.
static const struct list {
  const char *name, *short_form;
  bool (*check)(json_t *entry, struct error *error);
} lists[] = {{"workloads", "launch", check_workload},
             {"faults", "fault", check_fault},
             {"expectations", NULL, check_expectation}};

static bool check_spec(json_t *spec, struct error *error) {
  if (json_object_get(spec, "format") && !check_document(spec, SPEC_FORMAT, SPEC_VERSION, error)) return false;
  if (!check_members(spec, spec_members, error)) return false;
  for (const struct list *list = lists; list < lists + COUNT_OF(lists); list++) {
    json_t *entries = json_object_get(spec, list->name);
    JSON_EACH (entry, entries) {
      if (list->short_form && json_is_string(entry))
        json_array_set_new(entries, entry_index, entry = json_pack("{sO}", list->short_form, entry));
      if (!list->check(entry, error)) return fail_within(error, "entry %zu of \"%s\"", entry_index + 1, list->name);
    }
  }
  return true;
}

static void add_option(struct campaign *campaign, const char *name, const char *value) {
  VEC_PUSH(&campaign->words, copy_text(name));
  if (value) VEC_PUSH(&campaign->words, copy_text(value));
}

// The command line overrides the spec.
static bool read_settings(struct campaign *campaign, const struct options *options, struct error *error) {
  enum { MOST_SEEDS = 1 << 20 };
  const json_t *spec = campaign->spec;
  const char *word;
  for (size_t i = 0; (word = text_or_item(json_object_get(spec, "options"), i)); i++) add_option(campaign, word, NULL);
  for (size_t i = 0; !options->device.engines && (word = text_or_item(json_object_get(spec, "engines"), i)); i++)
    add_option(campaign, "--engine", word);
  if (number_at(spec, "seeds"))
    add_option(campaign, "--seeds", short_format("%lld", (long long)number_at(spec, "seeds")).text);
  if (number_at(spec, "trials"))
    add_option(campaign, "--trials", short_format("%lld", (long long)number_at(spec, "trials")).text);
  VEC_EACH (given, &options->given) {
    const char *name = given->row->name;
    if (given->row->groups & OPTIONS_CHECK || !strcmp(name, "--trials") || !strcmp(name, "--strict"))
      add_option(campaign, name, given->value);
  }
  VEC_PUSH(&campaign->words, NULL);
  struct options *settings = &campaign->settings;
  if (!options_parse(settings, (char **)campaign->words.items, error) ||
      !options_allow(settings, OPTIONS_CHECK | OPTIONS_CAMPAIGN, "a spec", error))
    return false;
  if (settings->operands.count || settings->program || settings->shard || settings->output || settings->on_hardware)
    return fail(error, "\"options\" holds options about how to run and check, a word in each entry");
  if (settings->trace_path || settings->device.trace.on_step)
    return fail(error, "a campaign keeps no trace; `inject` gives the launch of one row");
  if (!(settings->device.checks & CONSAN_CHECK_RACE)) return fail(error, "a campaign needs the race check");
  if (!settings->device.engines) settings->device.engines = 1 << CONSAN_INLINE_SHADOW;
  return settings->seeds <= MOST_SEEDS || fail(error, "a campaign takes at most %s", counted(MOST_SEEDS, "seed").text);
}

bool campaign_take_spec(struct campaign *campaign, const struct options *options, struct error *error) {
  return check_spec(campaign->spec, error) && read_settings(campaign, options, error);
}

// gemm-gfx942.json is the workload "gemm".
static char *name_of_file(const char *path, const char *target) {
  const char *file = last_path_part(path), *end = strrchr(file, '.'), *suffix = strstr(file, target);
  if (suffix && suffix > file + 1 && suffix + strlen(target) == end) end = suffix - 1;
  return format_text("%.*s", (int)(end && end > file ? (size_t)(end - file) : strlen(file)), file);
}

static bool add_workload(struct campaign *campaign, const char *name, const char *path, const struct options *options,
                         struct error *error) {
  struct workload workload = {0};
  if (!launch_load(&workload.launch, path, error)) return false;
  const char *target = workload.launch.object->target;
  const struct kernel *kernel = workload.launch.kernel;
  if ((options->target && strcmp(options->target, target) != 0) ||
      (options->kernel && !kernel_name_matches(options->kernel, kernel->name, kernel->plain_name)))
    return launch_free(&workload.launch), true;
  workload.name = *name ? copy_text(name) : name_of_file(path, target);
  VEC_PUSH(&campaign->workloads, workload);
  return true;
}

// Patterns are taken from the spec's folder, whose own name is no pattern.
static bool add_matches(struct campaign *campaign, const char *name, const char *pattern, const struct options *options,
                        struct error *error) {
  const char *spec_path = options->operands.items[0];
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  for (const char *c = spec_path; *pattern != '/' && c < last_path_part(spec_path); c++)
    fprintf(out, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
  fputs(pattern, out);
  glob_t found = {0};
  bool ok =
      !glob(text_end(&stream), GLOB_NOSORT, NULL, &found) || fail(error, "no launch file matches %s", stream.text);
  if (ok) qsort((void *)found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_texts);
  for (size_t i = 0; ok && i < found.gl_pathc; i++)
    ok = is_same_file(found.gl_pathv[i], spec_path) || add_workload(campaign, name, found.gl_pathv[i], options, error);
  globfree(&found);
  free(stream.text);
  return ok;
}

static bool read_workloads(struct campaign *campaign, const struct options *options, struct error *error) {
  JSON_EACH (entry, json_object_get(campaign->spec, "workloads")) {
    const char *pattern;
    for (size_t i = 0; (pattern = text_or_item(json_object_get(entry, "launch"), i)); i++)
      if (!add_matches(campaign, text_at(entry, "name"), pattern, options, error)) return false;
  }
  return campaign->workloads.count ||
         fail(error, "it has no workload%s", options->target || options->kernel ? " for that target or kernel" : "");
}

// Leaves *spec NULL for a file that is a launch, or code.
static bool read_if_spec(const char *path, json_t **spec, struct error *error) {
  struct blob blob;
  if (!read_file(path, &blob, error)) return false;
  bool ok = !looks_like_json(&blob) || (*spec = parse_json(&blob, error)) || fail_within(error, "%s", path);
  blob_free(&blob);
  // Only a spec may leave its format out.
  if (!text_is(*spec, "format", "") && !text_is(*spec, "format", SPEC_FORMAT)) json_decref(*spec), *spec = NULL;
  return ok;
}

static bool read_one_launch(struct campaign *campaign, const struct options *options, struct error *error) {
  campaign->spec = json_object();
  VEC_PUSH(&campaign->workloads, (struct workload){0});
  struct workload *workload = campaign->workloads.items;
  if (!launch_from_options(&workload->launch, options->operands.items[0], options, error)) return false;
  workload->name = short_kernel_name(workload->launch.kernel->plain_name, true);
  return read_settings(campaign, options, error);
}

bool campaign_read(struct campaign *campaign, const struct options *options, struct error *error) {
  const char *path = options->operands.items[0];
  *campaign = (struct campaign){0};
  if (!read_if_spec(path, &campaign->spec, error)) return false;
  if (!campaign->spec) {
    if (!read_one_launch(campaign, options, error)) return false;
  } else if (!options_allow(options,
                            OPTIONS_SELECT | OPTIONS_CHECK | OPTIONS_FAULT | OPTIONS_CAMPAIGN | OPTIONS_HARDWARE |
                                OPTIONS_JSON | OPTIONS_LEDGER,
                            "a spec", error) ||
             !campaign_take_spec(campaign, options, error) || !read_workloads(campaign, options, error)) {
    return fail_within(error, "%s", path);
  }
  json_t *faults = json_array();
  VEC_EACH (name, &options->faults) json_array_append_new(faults, json_pack("{so}", "fault", json_text(*name)));
  if (!options->faults.count) json_array_append_new(faults, json_object());
  if (options->faults.count || !json_object_get(campaign->spec, "faults"))
    json_object_set(campaign->spec, "faults", faults);
  bool ok = true;
  JSON_EACH (rule, faults) ok = ok && check_fault(rule, error);
  json_decref(faults);
  return ok;
}

void campaign_free(struct campaign *campaign) {
  VEC_EACH (workload, &campaign->workloads) {
    free(workload->name);
    launch_free(&workload->launch);
  }
  VEC_EACH (subject, &campaign->subjects) patch_free(&subject->patch);
  VEC_EACH (word, &campaign->words) free((void *)*word);
  VEC_FREE(&campaign->workloads);
  VEC_FREE(&campaign->subjects);
  VEC_FREE(&campaign->words);
  options_free(&campaign->settings);
  json_decref(campaign->spec);
  json_decref(campaign->plan);
}
