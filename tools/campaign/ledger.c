// Judges and counts a campaign's rows.
//
// A trial counts for a detector only if the fault was applied and reached, is not declared equivalent, and the control
// with the same seed is clean under that detector. Only a diagnosis is a detection.
#include "tools/campaign/ledger.h"

#include "tools/campaign/gather.h"
#include "tools/options/options.h"

#include <math.h>
#include <string.h>

// What one fault came to, over its trials.
struct row_verdict {
  bool is_applied, is_reached, has_warned;
  json_t *detections; // by detector: "detected" and "trials"
  json_t *outcomes;   // by venue, then by outcome: whether any trial had it
};

static json_t *member(json_t *object, const char *key) {
  if (!json_object_get(object, key)) json_object_set_new(object, key, json_object());
  return json_object_get(object, key);
}

static void add(json_t *object, const char *key, i64 amount) {
  set_number(object, key, number_at(object, key) + amount);
}
static const json_t *rules_of(const json_t *row, const char *detector) {
  return json_object_get(json_object_get(row, "diagnosis"), detector);
}
static bool ran_well(const json_t *row) {
  return text_is(row, "execution", "finished") && !text_is(row, "output", "wrong");
}

static bool is_exact(const char *detector) {
  EACH_BIT (engine, EXACT_ENGINES) {
    if (!strcmp(engine_names[engine], detector)) return true;
  }
  return false;
}

// With no expected output, a fault's effect still shows against the control's buffers.
static const char *outcome_of(const json_t *row, const json_t *control) {
  if (!text_is(row, "execution", "finished")) return text_at(row, "execution");
  bool differs = text_is(row, "output", "unchecked") && !text_is(row, "buffers", text_at(control, "buffers"));
  return differs || text_is(row, "output", "wrong") ? "wrong-output" : "finished";
}

static void count_trial(struct row_verdict *verdict, const json_t *row, const json_t *control, enum venue venue) {
  json_t *outcomes = member(verdict->outcomes, venue_names[venue]), *rules;
  const char *detector;
  if (!ran_well(control)) return;
  set_number(outcomes, outcome_of(row, control), 1);
  if (length_at(row, "warnings") > length_at(control, "warnings")) verdict->has_warned = true;
  json_object_foreach (json_object_get(row, "diagnosis"), detector, rules) {
    if (!rules_of(control, detector) || json_array_size(rules_of(control, detector))) continue;
    add(member(verdict->detections, detector), "detected", json_array_size(rules) > 0);
    add(member(verdict->detections, detector), "trials", 1);
    if (json_array_size(rules)) set_number(outcomes, "diagnosed", 1);
  }
}

// A GPU does not tell what it has run, so there a fault is reached if the emulator reached it, or has not tried.
static struct row_verdict judge_fault(const struct gathering *gathering, size_t index) {
  const json_t *subject = plan_subject(gathering->plan, index);
  struct row_verdict verdict = {.detections = json_object(), .outcomes = json_object()};
  for (enum venue venue = 0; venue < VENUE_COUNT; venue++) {
    const json_t *row;
    for (struct row_key key = {venue, index, 0}; (row = gathered_row(gathering, key)); key.trial++) {
      bool is_assumed =
          venue == VENUE_HARDWARE && (verdict.is_reached || !json_object_size(gathering->rows[VENUE_EMULATED]));
      verdict.is_applied |= flag_at(row, "applied");
      if (!flag_at(row, "applied") || !(is_assumed || flag_at(row, "reached"))) continue;
      verdict.is_reached = true;
      count_trial(&verdict, row,
                  gathered_row(gathering, (struct row_key){venue, (size_t)number_at(subject, "control"), key.trial}),
                  venue);
    }
  }
  return verdict;
}

static void add_counts(json_t *totals, json_t *parts) {
  const char *name, *key;
  json_t *part, *count;
  json_object_foreach (parts, name, part) {
    json_object_foreach (part, key, count) add(member(totals, name), key, json_integer_value(count));
  }
}

static void tally(json_t *group, const json_t *subject, const struct row_verdict *verdict) {
  bool is_equivalent = verdict->is_reached && text_is(subject, "expect", "equivalent");
  add(group, "faults", 1);
  add(group, "applied", verdict->is_applied);
  add(group, "reached", verdict->is_reached);
  add(group, "equivalent", is_equivalent);
  json_t *detections = member(group, "detections"), *outcomes = member(group, "outcomes");
  if (is_equivalent) return;
  add_counts(detections, verdict->detections);
  add_counts(outcomes, verdict->outcomes);
}

static void list_subject(json_t *ledger, const char *list, const json_t *subject, const char *problem) {
  static const char *const shown[] = {"workload", "target", "fault", "value", "site", "source", "change"};
  json_t *entry = json_object();
  for (size_t i = 0; i < COUNT_OF(shown); i++) set_text(entry, shown[i], text_at(subject, shown[i]));
  set_text(entry, "problem", problem);
  json_array_append_new(json_object_get(ledger, list), entry);
}

// Only the exact engines are held to an expectation, and only where --consan-limits has not narrowed them.
static void check_expectation(json_t *ledger, const json_t *subject, const struct row_verdict *verdict) {
  const json_t *emulated = json_object_get(verdict->outcomes, venue_names[VENUE_EMULATED]);
  bool is_limited = flag_at(json_object_get(ledger, "settings"), "consan_limits");
  const char *detector;
  json_t *counts;
  json_object_foreach (verdict->detections, detector, counts) {
    bool is_detected = number_at(counts, "detected");
    if (!is_exact(detector) || is_limited) continue;
    if (text_is(subject, "expect", "race") && !is_detected)
      list_subject(ledger, "unmet", subject, short_format("%s missed it", detector).text);
    if (text_is(subject, "expect", "equivalent") && is_detected)
      list_subject(ledger, "unmet", subject,
                   short_format("it is declared equivalent, but %s found a race", detector).text);
  }
  if (!json_object_size(emulated)) return;
  bool ends_well =
      json_object_size(emulated) == (size_t)(number_at(emulated, "finished") + number_at(emulated, "diagnosed"));
  if (text_is(subject, "expect", "hang") && !number_at(emulated, "hang"))
    list_subject(ledger, "unmet", subject, "it did not hang");
  if (text_is(subject, "expect", "equivalent") && !ends_well)
    list_subject(ledger, "unmet", subject, "it is declared equivalent, but changed the result");
  if (text_is(subject, "expect", "") && ends_well && !number_at(emulated, "diagnosed"))
    list_subject(ledger, "unnoticed", subject,
                 verdict->has_warned ? "only a warning, which --strict would count" : NULL);
}

static void add_fault(json_t *ledger, const struct gathering *gathering, size_t index) {
  const json_t *subject = plan_subject(gathering->plan, index);
  struct row_verdict verdict = judge_fault(gathering, index);
  tally(member(ledger, "total"), subject, &verdict);
  tally(member(member(ledger, "by_fault"), text_at(subject, "fault")), subject, &verdict);
  if (text_is(subject, "class", "ordering")) {
    tally(member(ledger, "ordering"), subject, &verdict);
    tally(member(member(ledger, "by_workload"), text_at(subject, "workload")), subject, &verdict);
  }
  if (verdict.is_reached && text_is(subject, "expect", "equivalent"))
    add(member(ledger, "equivalences"), text_at(subject, "why"), 1);
  if (!verdict.is_applied) list_subject(ledger, "unmet", subject, "it could not be applied");
  check_expectation(ledger, subject, &verdict);
  json_decref(verdict.detections);
  json_decref(verdict.outcomes);
}

static struct short_text complaint_about(const json_t *control) {
  const char *detector;
  json_t *rules;
  json_object_foreach (json_object_get(control, "diagnosis"), detector, rules) {
    const char *rule = json_string_value(json_array_get(rules, 0));
    if (rule) return short_format("%s reports %s", detector, rule);
  }
  if (ran_well(control)) return (struct short_text){""};
  return short_format("it ends as %s",
                      text_is(control, "output", "wrong") ? "wrong-output" : text_at(control, "execution"));
}

static void add_control(json_t *ledger, const struct gathering *gathering, size_t index) {
  json_t *controls = member(ledger, "controls");
  for (enum venue venue = 0; venue < VENUE_COUNT; venue++) {
    const json_t *row;
    bool is_listed = false;
    for (struct row_key key = {venue, index, 0}; (row = gathered_row(gathering, key)); key.trial++) {
      struct short_text complaint = complaint_about(row);
      add(controls, "runs", 1);
      add(controls, "clean", !*complaint.text);
      set_text(member(ledger, "sources"), venue_names[venue], text_at(row, "source"));
      if (text_at(row, "device")[0]) set_number(member(ledger, "devices"), text_at(row, "device"), 1);
      if (!*complaint.text || is_listed) continue;
      list_subject(ledger, "unclean_controls", plan_subject(gathering->plan, index),
                   short_format("%s/%s: %s", venue_names[venue], row_name(key).text, complaint.text).text);
      is_listed = true;
    }
  }
}

// Wilson's score interval, at 95%.
static void add_intervals(json_t *group) {
  const f64 z = 1.959963984540054;
  const char *detector;
  json_t *counts;
  json_object_foreach (json_object_get(group, "detections"), detector, counts) {
    f64 n = (f64)number_at(counts, "trials"), k = (f64)number_at(counts, "detected");
    f64 centre = (k + z * z / 2) / (n + z * z), half = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z);
    json_object_set_new(
        counts, "wilson",
        json_pack("[ff]", round(MAX(centre - half, 0) * 1e4) / 1e4, round((centre + half) * 1e4) / 1e4));
  }
}

static json_t *start_ledger(const struct gathering *gathering) {
  static const char *const copied[] = {"settings", "engines", "seeds", "trials"};
  json_t *ledger = json_document(LEDGER_FORMAT, LEDGER_VERSION);
  set_text(ledger, "plan", text_at(gathering->plan, "checksum"));
  for (size_t i = 0; i < COUNT_OF(copied); i++)
    json_object_set(ledger, copied[i], json_object_get(gathering->plan, copied[i]));
  json_object_update_new(ledger, json_pack("{s{} s{} s{} s{} s{} s{} s{} s[] s[] s[]}", "sources", "controls", "total",
                                           "ordering", "by_workload", "by_fault", "equivalences", "unclean_controls",
                                           "unmet", "unnoticed"));
  return ledger;
}

json_t *ledger_create(const char *const *folders, size_t count, struct error *error) {
  struct gathering gathering;
  json_t *ledger = gather(&gathering, folders, count, error) ? start_ledger(&gathering) : NULL, *group;
  JSON_EACH (subject, ledger ? json_object_get(gathering.plan, "subjects") : NULL)
    (is_control(subject) ? add_control : add_fault)(ledger, &gathering, subject_index);
  gathering_free(&gathering);
  const char *name;
  add_intervals(json_object_get(ledger, "total"));
  add_intervals(json_object_get(ledger, "ordering"));
  json_object_foreach (json_object_get(ledger, "by_workload"), name, group) add_intervals(group);
  json_object_foreach (json_object_get(ledger, "by_fault"), name, group) add_intervals(group);
  return ledger;
}

bool ledger_holds(const json_t *ledger) {
  return !length_at(ledger, "unclean_controls") && !length_at(ledger, "unmet");
}
