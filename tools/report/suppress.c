// Known findings. An entry matches a finding that has all that the entry names.
#include "tools/report/suppress.h"

#include "support/hash.h"
#include "support/map.h"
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

struct suppression {
  const char *id, *text_id, *kind, *cause, *kernel, *function, *file, *comment, *reason;
  i64 line;
  const char *path; // of its file
  size_t number;    // there, from 1
  bool is_used;
};

static const struct layout suppression_layout =
    LAYOUT(suppression, FIELD(suppression, id), FIELD(suppression, text_id), FIELD(suppression, kind),
           FIELD(suppression, cause), FIELD(suppression, kernel), FIELD(suppression, function),
           FIELD(suppression, file), FIELD(suppression, line), FIELD(suppression, comment), FIELD(suppression, reason));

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

void suppressions_free(struct suppressions *suppressions) { arena_free(&suppressions->arena); }

bool suppressions_from_json(struct suppressions *suppressions, const json_t *document, const char *path,
                            struct error *error) {
  if (text_is(document, "format", REPORT_FORMAT)) {
    struct report *report = report_from_json(document, error);
    json_t *baseline = report ? baseline_of(report, false) : NULL; // the source may have changed since
    bool ok = baseline && suppressions_from_json(suppressions, baseline, path, error);
    json_decref(baseline);
    report_destroy(report);
    return ok;
  }
  if (!check_document(document, FORMAT, VERSION, error)) return false;
  const json_t *list = json_object_get(document, "suppress");
  if (!json_is_array(list)) return fail(error, "\"suppress\" must be a list");
  struct arena *arena = &suppressions->arena;
  path = keep_text(arena, path);
  JSON_EACH (object, list) {
    struct suppression entry = {.path = path, .number = object_index + 1};
    if (!check_entry(object, error) || !layout_from_json(&entry, arena, &suppression_layout, object, error))
      return fail_within(error, "entry %zu", entry.number);
    LIST_PUSH(arena, &suppressions->entries, entry);
  }
  return true;
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error) {
  json_t *document = read_json(path, error);
  bool ok = document && (suppressions_from_json(suppressions, document, path, error) || fail_within(error, "%s", path));
  json_decref(document);
  return ok;
}

// The pattern matches the whole path or its last parts, so "src/*.c" holds in any checkout.
static bool file_matches(const char *pattern, const struct report_frame *frame) {
  char *wanted = copy_text(pattern + (starts_with(pattern, "./") ? 2 : 0)), *path = source_path(frame);
  for (char *c = wanted; (c = strchr(c, '\\'));) *c = '/';
  bool matches = false;
  for (const char *tail = *frame->file ? path : NULL; tail && !matches;) {
    matches = !strcmp(wanted, tail) || !fnmatch(wanted, tail, 0);
    tail = strchr(tail, '/');
    if (tail) tail++;
  }
  free(wanted);
  free(path);
  return matches;
}

static bool name_matches(const char *pattern, const char *name) {
  return !*pattern || (*name && kernel_name_matches(pattern, "", name));
}

static bool frame_matches(const struct suppression *entry, const struct report_frame *frame) {
  return (!entry->line || entry->line == frame->line) && name_matches(entry->function, frame->function) &&
         (!*entry->file || file_matches(entry->file, frame));
}

static bool site_matches(const struct suppression *entry, const struct report_site *site) {
  if (!name_matches(entry->kernel, site->kernel)) return false;
  VEC_EACH (frame, &site->inlined_into)
    if (frame_matches(entry, frame)) return true;
  return frame_matches(entry, &site->frame);
}

// An entry follows its source text to the id that it has now. Where that text is gone, its own id holds.
static bool entry_matches(const struct suppression *entry, const struct map *ids_by_text,
                          const struct report_finding *finding) {
  const char *id = map_get(ids_by_text, hash_text(FNV1A_START, entry->text_id)) ?: entry->id;
  const char *kind = entry->kind, *cause = entry->cause;
  if (*id && strcasecmp(source_id(id).text, source_id(finding->id).text) != 0) return false;
  if (*kind && strcasecmp(kind, finding->kind) != 0 && strcasecmp(kind, finding_rule(finding).text) != 0) return false;
  if (*cause && strcasecmp(cause, finding->cause) != 0 && strcasecmp(cause, broad_cause(finding)) != 0) return false;
  VEC_EACH (site, &finding->sites)
    if (site_matches(entry, site)) return true;
  return site_matches(entry, site_at(finding, SIZE_MAX));
}

// Returns the first entry that matches, and marks all that do.
static const struct suppression *use_entries(struct suppressions *suppressions, const struct map *ids_by_text,
                                             const struct report_finding *finding) {
  const struct suppression *first = NULL;
  VEC_EACH (entry, &suppressions->entries) {
    if (!entry_matches(entry, ids_by_text, finding)) continue;
    entry->is_used = true;
    first = first ?: entry;
  }
  return first;
}

// This reads source files, so it is empty unless an entry has a use for it.
static struct map find_ids_by_text(const struct suppressions *suppressions, struct report *report) {
  struct map ids = {0};
  bool is_wanted = false;
  VEC_EACH (entry, &suppressions->entries) is_wanted |= *entry->text_id != 0;
  text_list text_ids = is_wanted ? text_ids_of(&report->arena, &report->findings) : (text_list){0};
  for (size_t i = 0; i < text_ids.count; i++)
    if (*text_ids.items[i]) map_put(&ids, hash_text(FNV1A_START, text_ids.items[i]), report->findings.items[i].id);
  return ids;
}

void suppressions_apply(struct suppressions *suppressions, struct report *report) {
  if (!suppressions->entries.count) return;
  struct map ids_by_text = find_ids_by_text(suppressions, report);
  size_t kept = 0;
  LIST_OPEN(&report->arena, &report->suppressed);
  VEC_EACH (finding, &report->findings) {
    const struct suppression *entry = use_entries(suppressions, &ids_by_text, finding);
    // What ended a run cannot be set aside, since nothing after it was checked.
    if (!entry || finding_may_have_stopped(report, finding)) {
      report->findings.items[kept++] = *finding;
      continue;
    }
    finding->reason = keep_text(&report->arena, entry->reason);
    LIST_PUSH(&report->arena, &report->suppressed, *finding);
  }
  report->findings.count = kept;
  map_free(&ids_by_text);
}

void suppressions_warn_of_unused(const struct suppressions *suppressions) {
  VEC_EACH (entry, &suppressions->entries) {
    if (entry->is_used) continue;
    json_t *object = layout_to_json(&suppression_layout, entry, false);
    char *text = json_dumps(object, 0);
    tell("warning", "%s: entry %zu matches nothing: %s", entry->path, entry->number, text);
    free(text);
    json_decref(object);
  }
}

json_t *baseline_of(const struct report *report, bool reads_source) {
  json_t *document = json_document(FORMAT, VERSION), *list = json_array();
  struct arena arena = {0};
  struct map seen = {0};
  finding_list findings = {0};
  add_ungrouped(&arena, &findings, &report->suppressed);
  add_ungrouped(&arena, &findings, &report->findings);
  text_list text_ids = reads_source ? text_ids_of(&arena, &findings) : (text_list){0};
  VEC_EACH (finding, &findings) {
    struct short_text id = source_id(finding->id);
    u64 key = hash_text(FNV1A_START, id.text);
    if (!*id.text || map_get(&seen, key) || finding_may_have_stopped(report, finding)) continue;
    map_put(&seen, key, finding);
    char *positions = PHRASE_TEXT(say_positions, finding);
    struct suppression entry = {.id = id.text,
                                .text_id = text_ids.items ? text_ids.items[finding - findings.items] : "",
                                .kind = finding->kind,
                                .cause = finding->cause,
                                .comment = positions,
                                .reason = finding->reason};
    json_array_append_new(list, layout_to_json(&suppression_layout, &entry, false));
    free(positions);
  }
  map_free(&seen);
  arena_free(&arena);
  json_object_set_new(document, "suppress", list);
  return document;
}
