// Findings are one if a checker says that they share a mend, or if they are copies of one source position. Without line
// tables, copies are those that say the same of the same buffer.
#include "tools/report/grouping.h"

#include "support/alloc.h"
#include "tools/report/finding_id.h"
#include "tools/report/report.h"

// A pair leaves these out where they are as its finding has them.
static const char *const inherited[] = {"kind", "cause",  "severity", "message", "detail",
                                        "fix",  "target", "mend",     "leads"};

static size_t root_of(size_t *parents, size_t index) {
  while (parents[index] != index) index = parents[index] = parents[parents[index]];
  return index;
}

static void unite(size_t *parents, json_t *firsts, const json_t *finding, size_t index, const char *trait) {
  char *key = format_text("%s %s %d %s", finding_rule(finding).text, text_at(finding, "severity"),
                          !*text_at(finding, "compiler"), trait);
  if (!json_object_get(firsts, key)) set_number(firsts, key, (i64)index);
  size_t first = root_of(parents, (size_t)number_at(firsts, key)), own = root_of(parents, index);
  parents[MAX(first, own)] = MIN(first, own);
  free(key);
}

static char *copy_trait(const json_t *finding) {
  const json_t *site = json_array_get(json_object_get(finding, "sites"), 0);
  const char *object = text_at(site, "code_object");
  if (*text_at(site, "file") || !*object || *text_at(finding, "mend") || text_is(finding, "kind", "missing-wait") ||
      text_is(finding, "kind", "barrier"))
    return format_text("%s %s", object, source_id(text_at(finding, "id")).text);
  return format_text("%s %s %s %s", object, text_at(site, "kernel"), text_at(finding, "buffer"),
                     text_at(finding, "message"));
}

static void add_pair(json_t *lead, json_t *finding) {
  json_t *pair = json_copy(finding);
  json_object_del(pair, "pairs");
  for (size_t i = 0; i < COUNT_OF(inherited); i++)
    if (same_at(lead, pair, inherited[i])) json_object_del(pair, inherited[i]);
  json_array_append_new(json_object_get(lead, "pairs"), pair);
}

static json_t *grouped_findings(const json_t *findings) {
  size_t *parents = allocate(json_array_size(findings) * sizeof *parents);
  json_t *firsts = json_object(), *leads = json_array();
  JSON_EACH (finding, findings) {
    parents[finding_index] = finding_index;
    if (!*text_at(finding, "id")) continue;
    char *trait = copy_trait(finding);
    unite(parents, firsts, finding, finding_index, trait);
    free(trait);
    if (*text_at(finding, "mend")) unite(parents, firsts, finding, finding_index, text_at(finding, "mend"));
  }
  JSON_EACH (finding, findings) {
    json_t *lead = json_array_get(findings, root_of(parents, finding_index));
    if (lead == finding) {
      json_array_append(leads, finding);
      continue;
    }
    if (!json_object_get(lead, "pairs")) {
      json_object_set_new(lead, "pairs", json_array());
      add_pair(lead, lead);
    }
    add_pair(lead, finding);
    set_number(lead, "count", (i64)MIN((u64)number_at(lead, "count") + (u64)number_at(finding, "count"), INT64_MAX));
  }
  JSON_EACH (lead, leads) json_object_del(lead, "mend");
  json_decref(firsts);
  free(parents);
  return leads;
}

// A misused barrier is the likely cause of races, and a race of what else went wrong.
enum urgency { MISUSED_BARRIER, RACE, OTHER_ERROR, WARNING, URGENCY_COUNT };

static enum urgency urgency_of(const json_t *finding, bool has_race) {
  const char *kind = text_at(finding, "kind");
  if (flag_at(finding, "leads") && (has_race || finding_is_error(finding))) return MISUSED_BARRIER;
  return !finding_is_error(finding) ? WARNING : finding_kind_has(kind, NULL, FINDING_IS_RACE) ? RACE : OTHER_ERROR;
}

static void group_list(json_t *report, const char *key) {
  if (!length_at(report, key)) return;
  json_t *leads = grouped_findings(json_object_get(report, key)), *sorted = json_array();
  bool has_race = false;
  JSON_EACH (finding, leads) has_race |= urgency_of(finding, false) == RACE;
  for (enum urgency urgency = 0; urgency < URGENCY_COUNT; urgency++)
    JSON_EACH (finding, leads)
      if (urgency_of(finding, has_race) == urgency) json_array_append(sorted, finding);
  JSON_EACH (finding, leads) json_object_del(finding, "leads");
  json_object_set_new(report, key, sorted);
  json_decref(leads);
}

void report_group(json_t *report) {
  group_list(report, "findings");
  group_list(report, "suppressed");
}

void add_ungrouped(json_t *all, const json_t *findings) {
  JSON_EACH (finding, findings) {
    if (!length_at(finding, "pairs")) json_array_append(all, finding);
    JSON_EACH (pair, json_object_get(finding, "pairs")) {
      json_t *whole = json_copy(pair);
      for (size_t i = 0; i < COUNT_OF(inherited); i++)
        if (!json_object_get(whole, inherited[i]))
          json_object_set(whole, inherited[i], json_object_get(finding, inherited[i]));
      json_array_append_new(all, whole);
    }
  }
}
