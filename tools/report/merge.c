// One report from those of several processes.
#include "tools/report/merge.h"

#include "tools/report/finding_id.h"
#include "tools/report/report.h"

// Two entries of a list are one if they agree in `keys`, and their sites in `site_keys`.
static const struct list {
  const char *name, *keys[5], *site_keys[5], *sums[5];
} lists[] = {
    {"dispatches", {"kernel", "code_object", "grid", "block"}, {NULL}, {"launches", "instructions", "unchecked"}},
    {"findings", {"kind", "cause", "severity", "message"}, {"kernel", "code_object", "pc"}, {"count", "workgroups"}},
    {"suppressed", {"kind", "cause", "severity", "message"}, {"kernel", "code_object", "pc"}, {"count", "workgroups"}},
    {"coverage", {"engine"}, {NULL}, {"accesses", "checked", "findings"}},
};

static void add_values(json_t *values, const json_t *object, const char *const *keys) {
  for (; *keys; keys++) json_array_append(values, json_object_get(object, *keys) ?: json_null());
}

static char *identity(const struct list *list, const json_t *entry) {
  json_t *values = json_array();
  add_values(values, entry, list->keys);
  JSON_EACH (site, json_object_get(entry, "sites")) {
    add_values(values, site, list->site_keys);
    // What the host itself did has no instruction, only a line.
    if (!json_object_get(site, "pc"))
      json_array_append(values, json_array_get(json_object_get(site, "host"), 0) ?: json_null());
  }
  char *text = json_dumps(values, JSON_COMPACT);
  json_decref(values);
  return text;
}

static void merge_schedules(json_t *into, const json_t *from) {
  if (!into) return;
  set_number(into, "tried", MAX(number_at(into, "tried"), number_at(from, "tried")));
  json_object_set_new(into, "complete", json_boolean(flag_at(into, "complete") && flag_at(from, "complete")));
}

static void merge_list(const struct list *list, json_t *into, const json_t *from) {
  json_t *known = json_object();
  JSON_EACH (entry, into) {
    char *key = identity(list, entry);
    json_object_set(known, key, entry);
    free(key);
  }
  JSON_EACH (entry, from) {
    char *key = identity(list, entry);
    json_t *same = json_object_get(known, key);
    if (!same) json_array_append(into, entry);
    if (same) json_array_extend(json_object_get(same, "tests"), json_object_get(entry, "tests"));
    if (same) merge_schedules(json_object_get(same, "schedules"), json_object_get(entry, "schedules"));
    for (const char *const *sum = list->sums; same && *sum; sum++)
      if (json_object_get(entry, *sum))
        set_number(same, *sum, (i64)MIN((u64)number_at(same, *sum) + (u64)number_at(entry, *sum), INT64_MAX));
    free(key);
  }
  json_decref(known);
}

void report_merge(json_t *report, const json_t *part) {
  for (const struct list *list = lists; list < lists + COUNT_OF(lists); list++) {
    if (!length_at(part, list->name)) continue;
    if (!json_object_get(report, list->name)) json_object_set_new(report, list->name, json_array());
    merge_list(list, json_object_get(report, list->name), json_object_get(part, list->name));
  }
  if (*text_at(part, "stopped_by")) report_stop(report, text_at(part, "stopped_by"));
  JSON_EACH (gap, json_object_get(part, "gaps"))
    report_add_gap(report, text_at(gap, "check"), text_at(gap, "name"), "%s", text_at(gap, "message"));
  JSON_EACH (note, json_object_get(part, "notes")) report_note(report, "%s", json_string_value(note) ?: "");
  assign_finding_ids(json_object_get(report, "findings"));
  report_decide(report);
}
