// Words the ledger once, as sections with tables, for all three forms that people read.
#include "support/alloc.h"
#include "tools/campaign/ledger.h"
#include "tools/campaign/results.h"
#include "tools/faults/faults.h"

#include <string.h>

static json_t *add_section(json_t *sections, const char *title, const char *text) {
  json_t *section = json_pack("{ss ss s[] s[]}", "title", title, "text", text, "header", "rows");
  json_array_append_new(sections, section);
  return section;
}

static void add_cell(json_t *row, const char *text) { json_array_append_new(row, json_text(text)); }
static void add_count(json_t *row, const json_t *object, const char *key) {
  add_cell(row, grouped((u64)number_at(object, key)).text);
}

static json_t *add_row(json_t *section, const char *first) {
  json_t *row = json_array();
  json_array_append_new(json_object_get(section, "rows"), row);
  add_cell(row, first);
  return row;
}

static void add_headings(json_t *section, const char *headings) {
  for (size_t length; *headings; headings += length + (headings[length] != 0))
    json_array_append_new(json_object_get(section, "header"), json_stringn(headings, length = strcspn(headings, ",")));
}

// A run through our own HIP library is never called physical.
static const char *venue_label(const json_t *ledger, enum venue venue) {
  const json_t *sources = json_object_get(ledger, "sources");
  if (!json_object_get(sources, venue_names[venue])) return NULL;
  return venue == VENUE_EMULATED                            ? "emulated"
         : text_is(sources, venue_names[venue], "hardware") ? "physical"
                                                            : "emulated HIP";
}

static json_t *detectors_of(const json_t *ledger) {
  json_t *detectors = json_array();
  if (venue_label(ledger, VENUE_EMULATED)) {
    json_array_extend(detectors, json_object_get(ledger, "engines"));
    add_cell(detectors, OTHER_CHECKS);
  }
  if (venue_label(ledger, VENUE_HARDWARE)) add_cell(detectors, ON_HARDWARE);
  return detectors;
}

static struct short_text rate_text(const json_t *counts, bool with_interval) {
  const json_t *wilson = json_object_get(counts, "wilson");
  i64 trials = number_at(counts, "trials");
  if (!trials) return (struct short_text){"-"};
  struct short_text rate =
      short_format("%s/%s", grouped((u64)number_at(counts, "detected")).text, grouped((u64)trials).text);
  if (!with_interval) return rate;
  return short_format("%s (%.0f-%.0f%%)%s", rate.text, 100 * json_real_value(json_array_get(wilson, 0)),
                      100 * json_real_value(json_array_get(wilson, 1)), trials < ENOUGH_TRIALS ? "*" : "");
}

static json_t *start_matrix(json_t *sections, const json_t *ledger, const char *title, const char *text,
                            const char *first) {
  json_t *section = add_section(sections, title, text), *detectors = detectors_of(ledger);
  add_headings(section, short_format("%s,faults,reached,equivalent", first).text);
  JSON_EACH (detector, detectors) {
    const char *name = json_string_value(detector);
    add_headings(section, strcmp(name, ON_HARDWARE)
                              ? name
                              : short_format("%s ConSan", venue_label(ledger, VENUE_HARDWARE)).text);
  }
  json_decref(detectors);
  return section;
}

static void add_group(json_t *section, const json_t *ledger, const char *name, const json_t *group,
                      bool with_intervals) {
  json_t *row = add_row(section, name), *detectors = detectors_of(ledger);
  add_count(row, group, "faults");
  add_count(row, group, "reached");
  add_count(row, group, "equivalent");
  JSON_EACH (detector, detectors)
    add_cell(row, rate_text(json_object_get(json_object_get(group, "detections"), json_string_value(detector)),
                            with_intervals)
                      .text);
  json_decref(detectors);
}

static void add_matrices(json_t *sections, const json_t *ledger) {
  json_t *section = start_matrix(sections, ledger, "Barrier and ordering faults, by workload",
                                 "Detections of trials, with the 95% Wilson interval; * marks fewer than 30 trials. "
                                 "Unreached and equivalent faults are no trials.",
                                 "workload"),
         *group;
  const char *name;
  json_object_foreach (json_object_get(ledger, "by_workload"), name, group)
    add_group(section, ledger, name, group, true);
  add_group(section, ledger, "all", json_object_get(ledger, "ordering"), true);

  section = start_matrix(sections, ledger, "All faults, by kind", "Detections of trials.", "fault");
  for (size_t i = 0; fault_kind_at(i); i++)
    if ((group = json_object_get(json_object_get(ledger, "by_fault"), name = fault_kind_at(i)->name)))
      add_group(section, ledger, name, group, false);
}

static void add_outcomes(json_t *sections, const json_t *ledger) {
  static const char *const outcomes[] = {"diagnosed", "wrong-output", "hang",       "timeout",
                                         "fault",     "unsupported",  "device-lost"};
  const json_t *total = json_object_get(json_object_get(ledger, "total"), "outcomes");
  json_t *section = add_section(sections, "What the faults did",
                                "Faults with that result in any trial. Only a diagnosis is a detection.");
  bool has_both = venue_label(ledger, VENUE_HARDWARE);
  add_headings(section, "fault");
  for (size_t k = 0; fault_kind_at(k); k++) {
    const json_t *group = json_object_get(json_object_get(ledger, "by_fault"), fault_kind_at(k)->name);
    if (!group) continue;
    json_t *row = add_row(section, fault_kind_at(k)->name);
    for (size_t i = 0; i < COUNT_OF(outcomes) * VENUE_COUNT; i++) {
      enum venue venue = i % VENUE_COUNT;
      const char *outcome = outcomes[i / VENUE_COUNT], *label = venue_label(ledger, venue);
      if (!label || (i / VENUE_COUNT > 1 && !number_at(json_object_get(total, venue_names[venue]), outcome))) continue;
      add_count(row, json_object_get(json_object_get(group, "outcomes"), venue_names[venue]), outcome);
      if (length_at(section, "rows") == 1)
        add_headings(section, has_both ? short_format("%s %s", label, outcome).text : outcome);
    }
  }
}

static void add_list(json_t *sections, const json_t *list, const char *title, const char *text, size_t most) {
  size_t count = json_array_size(list);
  if (!count) return;
  char *full_text = count > most
                        ? format_text("%s The first %zu of %zu; --json and --html have all.", text, most, count)
                        : copy_text(text);
  json_t *section = add_section(sections, title, full_text);
  free(full_text);
  add_headings(section, "workload,target,fault,pc,source,what");
  for (size_t i = 0; i < MIN(count, most); i++) {
    const json_t *entry = json_array_get(list, i);
    json_t *row = add_row(section, text_at(entry, "workload"));
    const char *pc = strstr(text_at(entry, "site"), "|pc=");
    add_cell(row, text_at(entry, "target"));
    add_cell(row, pc ? text_at(entry, "fault") : "-");
    add_cell(row, pc ? short_format("0x%llx", strtoull(pc + strlen("|pc="), NULL, 16)).text : "-");
    add_cell(row, *text_at(entry, "source") ? text_at(entry, "source") : "-");
    add_cell(row, text_at(entry, json_object_get(entry, "problem") ? "problem" : "change"));
  }
}

static void add_equivalences(json_t *sections, const json_t *ledger) {
  json_t *reasons = json_object_get(ledger, "equivalences"), *count;
  if (!json_object_size(reasons)) return;
  json_t *section = add_section(sections, "Equivalent faults", "Declared so in the spec, before the run.");
  add_headings(section, "faults,why");
  const char *why;
  json_object_foreach (reasons, why, count)
    add_cell(add_row(section, grouped((u64)json_integer_value(count)).text), why);
}

static void add_summary(json_t *sections, const json_t *ledger) {
  const json_t *total = json_object_get(ledger, "total"), *controls = json_object_get(ledger, "controls");
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  fprintf(out, "%s: %s applied, %s reached, %s of those equivalent. %s of %s clean. %s unmet.",
          counted((u64)number_at(total, "faults"), "fault").text, grouped((u64)number_at(total, "applied")).text,
          grouped((u64)number_at(total, "reached")).text, grouped((u64)number_at(total, "equivalent")).text,
          grouped((u64)number_at(controls, "clean")).text,
          counted((u64)number_at(controls, "runs"), "control run").text,
          counted(length_at(ledger, "unmet"), "expectation").text);
  if (!venue_label(ledger, VENUE_HARDWARE)) fputs(" Every run was emulated.", out);
  const char *device;
  json_t *unused;
  json_object_foreach (json_object_get(ledger, "devices"), device, unused)
    fprintf(out, " The %s runs were on %s.", venue_label(ledger, VENUE_HARDWARE), device);
  if (!venue_label(ledger, VENUE_EMULATED)) fputs(" With no emulated rows, every fault is taken as reached.", out);
  add_section(sections, "Ledger", text_end(&stream));
  free(stream.text);
}

json_t *ledger_sections(const json_t *ledger, size_t most_listed) {
  json_t *sections = json_array();
  add_summary(sections, ledger);
  add_matrices(sections, ledger);
  add_outcomes(sections, ledger);
  add_equivalences(sections, ledger);
  add_list(sections, json_object_get(ledger, "unclean_controls"), "Controls that are not clean",
           "The trials that rest on them are not counted.", most_listed);
  add_list(sections, json_object_get(ledger, "unmet"), "Unmet expectations", "The spec says otherwise.", most_listed);
  add_list(sections, json_object_get(ledger, "unnoticed"), "Faults that nothing noticed",
           "They were reached, with no error and the same output: the instruction is redundant, or this launch does "
           "not need it.",
           most_listed);
  return sections;
}
