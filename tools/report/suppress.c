// Known findings. An entry matches a finding that has all that the entry names.
#include "tools/report/suppress.h"

#include "support/alloc.h"
#include "tools/common/members.h"
#include "tools/launch/code_file.h"
#include "tools/report/finding_id.h"
#include "tools/report/grouping.h"
#include "tools/report/phrases.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define FORMAT "consan-emu-suppressions"
enum { VERSION = 1 };

// The conditions come first.
enum { CONDITION_COUNT = 7 };
static const struct member entry_members[] = {
    {"id", MEMBER_TEXT},
    {"kind", MEMBER_TEXT},
    {"cause", MEMBER_TEXT},
    {"kernel", MEMBER_TEXT},
    {"function", MEMBER_TEXT},
    {"file", MEMBER_TEXT},
    {"line", MEMBER_COUNT},
    {"text_id", MEMBER_TEXT},
    {"reason", MEMBER_TEXT},
    {"comment", MEMBER_TEXT},
    {0},
};

// An entry with no condition, or an empty one, would hide everything.
static bool check_entry(const json_t *entry, struct error *error) {
  if (!check_members(entry, entry_members, error)) return false;
  bool has_condition = false;
  for (const struct member *member = entry_members; member < entry_members + CONDITION_COUNT; member++) {
    const json_t *value = json_object_get(entry, member->name);
    if (json_is_string(value) && !json_string_length(value)) return fail(error, "\"%s\" is empty", member->name);
    has_condition |= value != NULL;
  }
  return has_condition || fail(error, "it names no id, kind, cause, kernel, function, file or line");
}

bool suppressions_from_json(json_t *entries, const json_t *document, const char *path, struct error *error) {
  if (text_is(document, "format", REPORT_FORMAT)) {
    if (!check_document(document, REPORT_FORMAT, REPORT_VERSION, error)) return false;
    json_t *baseline = baseline_of(document, false); // the source may have changed since
    bool ok = suppressions_from_json(entries, baseline, path, error);
    json_decref(baseline);
    return ok;
  }
  if (!check_document(document, FORMAT, VERSION, error)) return false;
  const json_t *list = json_object_get(document, "suppress");
  if (!json_is_array(list)) return fail(error, "\"suppress\" must be a list");
  JSON_EACH (entry, list) {
    if (!check_entry(entry, error)) return fail_within(error, "entry %zu", entry_index + 1);
    json_array_append_new(entries, json_pack("{sO so sI}", "entry", entry, "path", json_text(path), "number",
                                             (json_int_t)entry_index + 1));
  }
  return true;
}

bool suppressions_read(json_t *entries, const char *path, struct error *error) {
  json_t *document = read_json(path, error);
  bool ok = document && (suppressions_from_json(entries, document, path, error) || fail_within(error, "%s", path));
  json_decref(document);
  return ok;
}

// The pattern matches the whole path or its last parts, so "src/*.c" holds in any checkout.
static bool file_matches(const char *pattern, const json_t *frame) {
  char *wanted = copy_text(pattern + (starts_with(pattern, "./") ? 2 : 0)), *path = source_path(frame);
  for (char *c = wanted; (c = strchr(c, '\\'));) *c = '/';
  bool matches = false;
  for (const char *tail = *text_at(frame, "file") ? path : NULL; tail && !matches;) {
    matches = !strcmp(wanted, tail) || !fnmatch(wanted, tail, 0);
    tail = strchr(tail, '/');
    if (tail) tail++;
  }
  free(wanted);
  free(path);
  return matches;
}

static bool name_matches(const json_t *entry, const char *key, const json_t *place) {
  return !json_object_get(entry, key) ||
         (*text_at(place, key) && kernel_name_matches(text_at(entry, key), "", text_at(place, key)));
}

static bool frame_matches(const json_t *entry, const json_t *frame) {
  i64 line = number_at(entry, "line");
  return (!line || line == number_at(frame, "line")) && name_matches(entry, "function", frame) &&
         (!json_object_get(entry, "file") || file_matches(text_at(entry, "file"), frame));
}

static bool site_matches(const json_t *entry, const json_t *site) {
  if (!name_matches(entry, "kernel", site)) return false;
  JSON_EACH (frame, json_object_get(site, "inlined_into")) {
    if (frame_matches(entry, frame)) return true;
  }
  return frame_matches(entry, site);
}

// An entry follows its source text to the id that it has now. Where that text is gone, its own id holds.
static bool entry_matches(const json_t *entry, const json_t *ids_by_text, const json_t *finding) {
  const char *id = text_at(ids_by_text, text_at(entry, "text_id"));
  const char *kind = text_at(entry, "kind"), *cause = text_at(entry, "cause");
  if (!*id) id = text_at(entry, "id");
  if (*id && strcasecmp(source_id(id).text, source_id(text_at(finding, "id")).text) != 0) return false;
  if (*kind && strcasecmp(kind, text_at(finding, "kind")) != 0 && strcasecmp(kind, finding_rule(finding).text) != 0)
    return false;
  if (*cause && strcasecmp(cause, text_at(finding, "cause")) != 0 && strcasecmp(cause, broad_cause(finding)) != 0)
    return false;
  JSON_EACH (site, json_object_get(finding, "sites")) {
    if (site_matches(entry, site)) return true;
  }
  return site_matches(entry, NULL);
}

// Returns the first entry that matches, and marks all that do.
static const json_t *use_entries(json_t *entries, const json_t *ids_by_text, const json_t *finding) {
  const json_t *first = NULL;
  JSON_EACH (item, entries) {
    if (!entry_matches(json_object_get(item, "entry"), ids_by_text, finding)) continue;
    set_flag(item, "used", true);
    if (!first) first = json_object_get(item, "entry");
  }
  return first;
}

// This reads source files, so it is NULL unless an entry has a use for it.
static json_t *find_ids_by_text(const json_t *entries, const json_t *findings) {
  bool is_wanted = false;
  JSON_EACH (item, entries) is_wanted |= !text_is(json_object_get(item, "entry"), "text_id", "");
  if (!is_wanted) return NULL;
  json_t *text_ids = text_ids_of(findings), *ids = json_object(), *text_id;
  const char *id;
  json_object_foreach (text_ids, id, text_id) set_text(ids, json_string_value(text_id), id);
  json_decref(text_ids);
  return ids;
}

void suppressions_apply(json_t *entries, json_t *report) {
  if (!json_array_size(entries)) return;
  json_t *kept = json_array(), *suppressed = json_incref(json_object_get(report, "suppressed")) ?: json_array();
  json_t *ids_by_text = find_ids_by_text(entries, json_object_get(report, "findings"));
  JSON_EACH (finding, json_object_get(report, "findings")) {
    const json_t *entry = use_entries(entries, ids_by_text, finding);
    // What ended a run cannot be set aside, since nothing after it was checked.
    bool is_set_aside = entry && !finding_may_have_stopped(report, finding);
    if (is_set_aside) set_text(finding, "reason", text_at(entry, "reason"));
    json_array_append(is_set_aside ? suppressed : kept, finding);
  }
  json_object_set_new(report, "findings", kept);
  json_object_set_new(report, "suppressed", suppressed);
  json_decref(ids_by_text);
}

void suppressions_warn_of_unused(const json_t *entries) {
  JSON_EACH (item, entries) {
    if (json_object_get(item, "used")) continue;
    char *entry = json_dumps(json_object_get(item, "entry"), 0);
    tell("warning", "%s: entry %" PRId64 " matches nothing: %s", text_at(item, "path"), number_at(item, "number"),
         entry);
    free(entry);
  }
}

static json_t *baseline_entry(const json_t *finding, const char *id, const json_t *text_ids) {
  json_t *entry = json_object();
  char *positions = phrase_text(say_positions, finding);
  set_text(entry, "id", id);
  set_text(entry, "text_id", text_at(text_ids, id));
  set_text(entry, "kind", text_at(finding, "kind"));
  set_text(entry, "cause", text_at(finding, "cause"));
  set_text(entry, "comment", positions);
  set_text(entry, "reason", text_at(finding, "reason"));
  free(positions);
  return entry;
}

json_t *baseline_of(const json_t *report, bool reads_source) {
  json_t *document = json_document(FORMAT, VERSION), *list = json_array(), *findings = json_array();
  add_ungrouped(findings, json_object_get(report, "suppressed"));
  add_ungrouped(findings, json_object_get(report, "findings"));
  json_t *text_ids = reads_source ? text_ids_of(findings) : NULL, *seen = json_object();
  JSON_EACH (finding, findings) {
    struct short_text id = source_id(text_at(finding, "id"));
    if (!*id.text || flag_at(seen, id.text) || finding_may_have_stopped(report, finding)) continue;
    set_flag(seen, id.text, true);
    json_array_append_new(list, baseline_entry(finding, id.text, text_ids));
  }
  json_decref(seen);
  json_decref(text_ids);
  json_decref(findings);
  json_object_set_new(document, "suppress", list);
  return document;
}
