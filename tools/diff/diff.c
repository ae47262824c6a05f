// Compares two results: first whether they are of the same launch, then how they ended, their buffers and findings.
#include "tools/diff/diff.h"

#include "support/alloc.h"
#include "tools/diff/comparison.h"
#include "tools/report/grouping.h"

#include <stdarg.h>
#include <string.h>

json_t *add_difference(struct comparison *comparison, const char *what, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *text = format_values(format, values);
  va_end(values);
  json_t *difference = json_pack("{ss so}", "what", what, "text", json_text(text));
  json_array_append_new(json_object_get(comparison->diff, "differences"), difference);
  free(text);
  return difference;
}

static struct short_text value_text(const json_t *value) {
  if (json_is_array(value)) return triple_text(value);
  if (json_is_integer(value)) return short_format("%lld", json_integer_value(value));
  return short_format("%s", json_is_string(value) ? json_string_value(value) : "none");
}

static bool check_same_launch(const struct side sides[2], struct error *reason) {
  static const struct {
    const char *key, *what;
  } parts[] = {{"target", "target"},
               {"code_object", "code"},
               {"kernel", "kernel"},
               {"grid", "grid"},
               {"block", "block"},
               {"cluster", "cluster"},
               {"last_block", "last workgroup"},
               {"global_offset", "global offset"},
               {"lds", "dynamic LDS"},
               {"inputs", "arguments and inputs"}};
  const json_t *a = json_object_get(sides[0].report, "launch"), *b = json_object_get(sides[1].report, "launch");
  for (size_t i = 0; a && b && i < COUNT_OF(parts); i++) {
    const char *key = parts[i].key;
    if (!same_at(a, b, key))
      return fail(reason, "they are not of the same %s: %s has %s, and %s has %s", parts[i].what, sides[0].name,
                  value_text(json_object_get(a, key)).text, sides[1].name, value_text(json_object_get(b, key)).text);
  }
  return true;
}

// A run that stopped may lack the other's later dispatches, but not its first.
static bool check_dispatches_within(const struct side *side, const struct side *other, struct error *reason) {
  JSON_EACH (dispatch, json_object_get(side->report, "dispatches")) {
    bool has_code = false, has_launch = dispatch_index && !report_finished(other->report);
    JSON_EACH (candidate, json_object_get(other->report, "dispatches")) {
      if (!same_at(dispatch, candidate, "code_object")) continue;
      has_code = true;
      has_launch |= same_at(dispatch, candidate, "kernel") && same_at(dispatch, candidate, "grid") &&
                    same_at(dispatch, candidate, "block");
    }
    if (!has_launch)
      return fail(reason, "they are not of the same %s: only %s ran %s of %s with grid %s and block %s",
                  has_code ? "launches" : "code", side->name, text_at(dispatch, "kernel"),
                  text_at(dispatch, "code_object"), value_text(json_object_get(dispatch, "grid")).text,
                  value_text(json_object_get(dispatch, "block")).text);
  }
  return true;
}

// A set of identities.
static json_t *code_objects_of(const struct side *side) {
  json_t *set = json_object();
  JSON_EACH (dispatch, json_object_get(side->report, "dispatches"))
    set_number(set, text_at(dispatch, "code_object"), 1);
  JSON_EACH (code, side->is_log ? json_object_get(side->consan, "code_objects") : NULL)
    set_number(set, value_text(code).text, 1);
  return set;
}

// A log covers every code object that its process loaded, so its findings in others are dropped.
static bool check_log_code(struct comparison *comparison, int index, struct error *reason) {
  struct side *log = &comparison->sides[index], *other = &comparison->sides[!index];
  json_t *ours = code_objects_of(log), *theirs = code_objects_of(other), *value;
  bool is_known = json_object_size(ours) && json_object_size(theirs), ok = !is_known;
  const char *code;
  json_object_foreach (ours, code, value) ok |= json_object_get(theirs, code) != NULL;
  if (!ok)
    fail(reason, "they are not of the same code: %s has %s, and %s has %s", log->name,
         json_object_iter_key(json_object_iter(ours)), other->name, json_object_iter_key(json_object_iter(theirs)));
  if (!json_object_size(ours))
    report_note(comparison->diff, "%s names no code object, so it may be of other code", log->name);
  size_t before = json_array_size(log->findings);
  for (size_t i = before; ok && is_known && i--;) {
    code = text_at(json_array_get(json_object_get(json_array_get(log->findings, i), "sites"), 0), "code_object");
    if (*code && !json_object_get(theirs, code)) json_array_remove(log->findings, i);
  }
  if (json_array_size(log->findings) < before)
    report_note(comparison->diff, "%s has %s in other code objects", log->name,
                counted(before - json_array_size(log->findings), "more finding").text);
  json_decref(ours);
  json_decref(theirs);
  return ok;
}

// What a GPU can show of an outcome: it neither proves a hang nor diagnoses.
static const char *ending_of(const struct side *side) {
  if (text_is(side->report, "ending", "finished") || report_finished(side->report)) return "finished";
  return text_is(side->report, "outcome", "hang") ? "timeout" : text_at(side->report, "outcome");
}

static bool check_has_verdict(const struct side *side, struct error *reason) {
  if (json_object_get(side->report, "interrupted")) return fail(reason, "%s was interrupted", side->name);
  return side->is_log || strcmp(ending_of(side), "unsupported") != 0 ||
         fail(reason, "%s has no verdict: its outcome is unsupported", side->name);
}

static bool check_comparable(struct comparison *comparison, struct error *reason) {
  const struct side *sides = comparison->sides;
  if (!check_same_launch(sides, reason)) return false;
  for (int i = 0; i < 2; i++) {
    if (sides[i].is_log && !check_log_code(comparison, i, reason)) return false;
    if (!sides[0].is_log && !sides[1].is_log && !check_dispatches_within(&sides[i], &sides[!i], reason)) return false;
    if (sides[i].is_log && !sides[!i].is_emulated && !sides[!i].consan)
      return fail(reason, "%s has only findings, and nothing looked for any in %s", sides[i].name, sides[!i].name);
  }
  return check_has_verdict(&sides[0], reason) && check_has_verdict(&sides[1], reason);
}

static struct short_text outcome_text(const struct side *side) {
  const json_t *report = side->report;
  struct short_text text =
      short_format("%s", *text_at(report, "ending") ? text_at(report, "ending") : text_at(report, "outcome"));
  if (text_is(report, "output", "correct") || text_is(report, "output", "wrong"))
    text = short_format("%s with %s output", text.text, text_at(report, "output"));
  return number_at(report, "exit_status")
             ? short_format("%s, exit status %d", text.text, (int)number_at(report, "exit_status"))
             : text;
}

// Whether there are findings is left to their own comparison, and an output check that only one side made is none.
static void compare_outcomes(struct comparison *comparison) {
  const struct side *a = &comparison->sides[0], *b = &comparison->sides[1];
  bool both_checked = !text_is(a->report, "output", "unchecked") && !text_is(b->report, "output", "unchecked");
  bool same_ending = !strcmp(ending_of(a), ending_of(b));
  if (a->is_emulated && b->is_emulated && !report_finished(a->report))
    same_ending = same_at(a->report, b->report, "outcome");
  bool same_result = (!both_checked || same_at(a->report, b->report, "output")) &&
                     number_at(a->report, "exit_status") == number_at(b->report, "exit_status");
  if (same_ending && (same_result || strcmp(ending_of(a), "finished") != 0)) return;
  json_t *difference = add_difference(comparison, "outcome", "%s in %s, but %s in %s", outcome_text(a).text, a->name,
                                      outcome_text(b).text, b->name);
  if (same_ending) explain_buffer(comparison, difference, true, false);
  else explain_outcome(comparison, difference);
}

static bool is_incomplete(const struct side *side) { return side->consan && !flag_at(side->consan, "complete"); }

static bool compare(struct comparison *comparison, struct error *reason) {
  const struct side *sides = comparison->sides;
  if (!check_comparable(comparison, reason)) return false;
  if (!sides[0].is_log && !sides[1].is_log) {
    compare_outcomes(comparison);
    if (!strcmp(ending_of(&sides[0]), "finished") && !strcmp(ending_of(&sides[1]), "finished"))
      compare_buffers(comparison);
  }
  compare_findings(comparison);
  // An incomplete analysis can show a difference, but never that there is none.
  for (int i = 0; i < 2; i++) {
    if (!is_incomplete(&sides[i]) || !(sides[!i].is_emulated || sides[!i].consan)) continue;
    fail(reason, "ConSan's analysis in %s is incomplete: %s", sides[i].name, text_at(sides[i].consan, "problem"));
    if (!length_at(comparison->diff, "differences")) return false;
    report_note(comparison->diff, "%s", reason->message);
  }
  return true;
}

static struct side side_of(const json_t *report, const char *name) {
  struct side side = {name,
                      report,
                      json_object_get(report, "settings"),
                      json_object_get(report, "consan"),
                      json_array(),
                      text_is(report, "source", "emulated"),
                      text_is(report, "source", "consan-log")};
  add_ungrouped(side.findings, json_object_get(report, "findings"));
  add_ungrouped(side.findings, json_object_get(report, "suppressed"));
  return side;
}

static json_t *describe_side(const struct side *side) {
  static const char *const keys[] = {"source", "outcome", "ending", "device", "settings", "consan"};
  json_t *object = json_object();
  set_text(object, "name", side->name);
  for (size_t i = 0; i < COUNT_OF(keys); i++) json_object_set(object, keys[i], json_object_get(side->report, keys[i]));
  return object;
}

json_t *diff_results(json_t *const results[2], const char *const names[2]) {
  struct comparison comparison = {{side_of(results[0], names[0]), side_of(results[1], names[1])},
                                  json_document("consan-emu-diff", 1)};
  json_t *diff = comparison.diff;
  json_object_update_new(diff, json_pack("{ss so so s[] s{s[] s[] s[]}}", "verdict", "same", "a",
                                         describe_side(&comparison.sides[0]), "b", describe_side(&comparison.sides[1]),
                                         "differences", "findings", "both", "only_a", "only_b"));
  struct error reason;
  if (!compare(&comparison, &reason)) {
    set_text(diff, "verdict", "not-comparable");
    set_text(diff, "reason", reason.message);
  } else if (length_at(diff, "differences")) {
    set_text(diff, "verdict", "different");
  }
  for (int i = 0; i < 2; i++) json_decref(comparison.sides[i].findings);
  return diff;
}
