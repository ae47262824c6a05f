// Reads folders of results, and refuses all that could make a ledger say more than its rows do.
#include "tools/campaign/gather.h"

#include "support/alloc.h"

#include <dirent.h>
#include <string.h>

static bool key_of_name(const json_t *plan, const char *name, struct row_key *key) {
  char *rest;
  key->subject = strtoull(name, &rest, 10);
  key->trial = *rest ? (u32)strtoul(rest + 1, NULL, 10) : 0;
  const json_t *subject = plan_subject(plan, key->subject);
  return subject && key->trial < trials_of(plan, subject) && !strcmp(row_name(*key).text, name);
}

static bool check_alike(const json_t *row, const json_t *other, const char *member, struct error *error) {
  return !other || text_is(row, member, text_at(other, member)) ||
         fail(error, "%s and %s are mixed: one has the %s '%.80s', the other '%.80s'", text_at(other, "path"),
              text_at(row, "path"), member, text_at(other, member), text_at(row, member));
}

// A fault that could not be applied has run nowhere, so its row has no source.
static const json_t *first_that_ran(json_t *rows) {
  const char *name;
  json_t *row;
  json_object_foreach (rows, name, row) {
    if (json_object_get(row, "source")) return row;
  }
  return NULL;
}

static bool add_row(struct gathering *gathering, const char *path, enum venue venue, struct error *error) {
  json_t *rows = gathering->rows[venue];
  const char *name = last_path_part(path);
  struct row_key key = {.venue = venue};
  if (!key_of_name(gathering->plan, name, &key)) return fail(error, "%s is stale: the plan has no such row", path);
  json_t *row = read_row(path, gathering->plan, key, error);
  if (!row) return false;
  set_text(row, "path", path);
  const json_t *first = json_object_iter_value(json_object_iter(rows));
  bool ok = check_alike(row, first, "build", error) &&
            (!json_object_get(row, "source") || check_alike(row, first_that_ran(rows), "source", error)) &&
            check_alike(row, json_object_get(rows, name), "checksum", error);
  if (ok && !json_object_get(rows, name)) json_object_set(rows, name, row);
  json_decref(row);
  return ok;
}

// A write that was cut short leaves a hidden file.
static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static bool add_rows(struct gathering *gathering, const char *folder, enum venue venue, struct error *error) {
  char *rows = format_text("%s/%s", folder, venue_names[venue]);
  struct dirent **entries = NULL;
  int count = scandir(rows, &entries, is_visible, alphasort);
  bool ok = true;
  for (int i = 0; i < count; i++) {
    char *path = format_text("%s/%s", rows, entries[i]->d_name);
    ok = ok && add_row(gathering, path, venue, error);
    free(path);
    free(entries[i]);
  }
  free((void *)entries);
  free(rows);
  return ok;
}

static bool check_complete(const struct gathering *gathering, enum venue venue, struct error *error) {
  size_t missing = 0;
  struct row_key first = {0};
  JSON_EACH (subject, json_object_get(gathering->plan, "subjects")) {
    for (struct row_key key = {venue, subject_index, 0}; key.trial < trials_of(gathering->plan, subject); key.trial++)
      if (!gathered_row(gathering, key) && !missing++) first = key;
  }
  const json_t *subject = plan_subject(gathering->plan, first.subject);
  return !missing ||
         fail(error,
              "%s %s missing, first %s/%s: %s on %s, %s %s\nresume the campaign, or name the folders of its other "
              "shards",
              counted(missing, "row").text, missing > 1 ? "are" : "is", venue_names[venue], row_name(first).text,
              text_at(subject, "workload"), text_at(subject, "target"),
              is_control(subject) ? "the clean control" : text_at(subject, "fault"), text_at(subject, "site"));
}

bool gather(struct gathering *gathering, const char *const *folders, size_t count, struct error *error) {
  *gathering = (struct gathering){.rows = {json_object(), json_object()}};
  for (size_t i = 0; i < count; i++) {
    json_t *plan = read_plan(folders[i], error);
    if (!plan) return false;
    if (!gathering->plan) gathering->plan = json_incref(plan);
    bool is_same = text_is(plan, "checksum", text_at(gathering->plan, "checksum"));
    json_decref(plan);
    if (!is_same)
      return fail(error, "%s and %s are mixed: their plans differ in workloads, faults or settings", folders[0],
                  folders[i]);
    for (enum venue venue = 0; venue < VENUE_COUNT; venue++)
      if (!add_rows(gathering, folders[i], venue, error)) return false;
  }
  bool has_hardware = json_object_size(gathering->rows[VENUE_HARDWARE]);
  return ((has_hardware && !json_object_size(gathering->rows[VENUE_EMULATED])) ||
          check_complete(gathering, VENUE_EMULATED, error)) &&
         (!has_hardware || check_complete(gathering, VENUE_HARDWARE, error));
}

void gathering_free(struct gathering *gathering) {
  json_decref(gathering->plan);
  for (enum venue venue = 0; venue < VENUE_COUNT; venue++) json_decref(gathering->rows[venue]);
}
