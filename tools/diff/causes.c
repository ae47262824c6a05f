// The likely cause of each difference. A cause needs evidence in one of the two results; otherwise the difference is
// said to be unexplained.
#include "support/alloc.h"
#include "tools/diff/comparison.h"

#include <string.h>

// The kinds that can change what a kernel computes have an effect, and come first in the table, the surest foremost.
static const struct finding_kind *suspect_of(const json_t *finding) {
  const struct finding_kind *kind = finding_kind_of(text_at(finding, "kind"), NULL);
  return kind->effect ? kind : NULL;
}

// Returns true, to end a chain of attempts.
static bool blame(json_t *difference, const char *cause, const char *explanation) {
  set_text(difference, "cause", cause);
  set_text(difference, "explanation", explanation);
  return true;
}

static bool lacks_check(const struct side *side, const char *check) {
  const json_t *checks = json_object_get(side->settings, "checks");
  JSON_EACH (name, checks) {
    if (json_is_string(name) && !strcmp(json_string_value(name), check)) return false;
  }
  return checks;
}

static bool both_emulated(const struct comparison *comparison) {
  return comparison->sides[0].is_emulated && comparison->sides[1].is_emulated;
}

static bool settings_differ(const struct comparison *comparison, const char *key) {
  return !same_at(comparison->sides[0].settings, comparison->sides[1].settings, key);
}

// Between two emulated runs a bad register or a hazard does the same in both, unless --registers differs.
static int rank_of(const struct comparison *comparison, const json_t *finding) {
  const struct finding_kind *suspect = suspect_of(finding);
  if (!suspect || !finding_is_error(finding)) return -1;
  bool is_alike = text_is(finding, "kind", "hazard") ||
                  (text_is(finding, "kind", "register-overflow") && !settings_differ(comparison, "registers"));
  return (int)(suspect - finding_kind_at(0)) + (both_emulated(comparison) && is_alike ? INT16_MAX : 0);
}

static bool blame_findings(const struct comparison *comparison, json_t *difference) {
  json_t *best = NULL;
  for (int i = 0; i < 2; i++) {
    JSON_EACH (finding, comparison->sides[i].findings) {
      int rank = rank_of(comparison, finding);
      if (rank >= 0 && (!best || rank < rank_of(comparison, best))) best = finding;
    }
  }
  if (!best) return false;
  json_object_set(difference, "evidence", best);
  return blame(difference, text_is(best, "kind", "value-changed") ? "race" : text_at(best, "kind"),
               suspect_of(best)->effect);
}

// The emulator approximates alike under any settings, so that is no cause where two of its runs differ by one.
static bool blame_approximation(const struct comparison *comparison, json_t *difference) {
  const struct side *sides = comparison->sides;
  if (both_emulated(comparison) && !json_equal(sides[0].settings, sides[1].settings)) return false;
  json_t *mnemonics = json_object(), *value;
  for (int i = 0; i < 2; i++) {
    JSON_EACH (dispatch, json_object_get(sides[i].report, "dispatches")) {
      JSON_EACH (name, json_object_get(dispatch, "approximate"))
        json_object_set(mnemonics, json_string_value(name), name);
    }
  }
  struct text_stream text;
  fputs("the kernel executed instructions whose last bits may differ from a GPU's:", text_begin(&text));
  const char *mnemonic;
  json_object_foreach (mnemonics, mnemonic, value) fprintf(text.out, " %s", mnemonic);
  text_end(&text);
  bool is_blamed = json_object_size(mnemonics) && blame(difference, "approximate", text.text);
  free(text.text);
  json_decref(mnemonics);
  return is_blamed;
}

static void leave_unexplained(const struct comparison *comparison, json_t *difference) {
  bool was_checked = false;
  for (int i = 0; i < 2; i++) {
    bool has_all = comparison->sides[i].is_emulated;
    for (size_t k = 0; check_names[k]; k++) has_all &= !lacks_check(&comparison->sides[i], check_names[k]);
    was_checked |= has_all;
  }
  blame(difference, "unexplained",
        was_checked ? "no finding accounts for it; the order of atomics may, or a fault of the emulator"
                    : "no finding accounts for it; compare with an emulated run that has --check all");
}

void explain_buffer(const struct comparison *comparison, json_t *difference, bool may_be_rounding,
                    bool started_uninitialized) {
  if (blame_findings(comparison, difference)) return;
  if (may_be_rounding && blame_approximation(comparison, difference)) return;
  if (started_uninitialized)
    blame(difference, "uninitialized",
          "the buffer started uninitialized, so what the kernel does not write may hold anything");
  else leave_unexplained(comparison, difference);
}

static bool blame_limits(const struct comparison *comparison, json_t *difference) {
  for (int i = 0; i < 2; i++) {
    const struct side *side = &comparison->sides[i];
    if (side->is_emulated && text_is(side->report, "outcome", "timeout"))
      return blame(difference, "budget", "the emulated run used up --max-instructions");
    JSON_EACH (finding, side->findings) {
      if (!text_is(finding, "cause", "occupancy")) continue;
      json_object_set(difference, "evidence", finding);
      return blame(difference, "occupancy",
                   "workgroups wait for each other, which ends only where all of them fit at once");
    }
  }
  return false;
}

void explain_outcome(const struct comparison *comparison, json_t *difference) {
  if (!blame_findings(comparison, difference) && !blame_limits(comparison, difference))
    leave_unexplained(comparison, difference);
}

static bool has_rows_of_waves(const struct side *side, const json_t *site) {
  JSON_EACH (dispatch, json_object_get(side->report, "dispatches")) {
    const json_t *block = json_object_get(dispatch, "block");
    if (text_is(dispatch, "kernel", text_at(site, "kernel")) &&
        (json_integer_value(json_array_get(block, 1)) > 1 || json_integer_value(json_array_get(block, 2)) > 1))
      return true;
  }
  return false;
}

// Why a complete analysis by ConSan lacks a finding that the other side has.
static bool blame_consan(json_t *difference, const struct side *side, const json_t *consan, const json_t *finding) {
  const json_t *first = json_array_get(json_object_get(finding, "sites"), 0),
               *second = json_array_get(json_object_get(finding, "sites"), 1);
  if (!is_lds_race(finding))
    return blame(difference, "outside-consan",
                 text_is(finding, "kind", "race") ? "ConSan checks only LDS" : "ConSan looks only for races in LDS");
  if (text_is(finding, "cause", "in-flight"))
    return blame(difference, "outside-consan", "ConSan ignores wait counters, so it takes the barrier for enough");
  if (side->is_emulated && !text_is(first, "pc", text_at(second, "pc")) &&
      json_equal(json_object_get(first, "wave"), json_object_get(second, "wave")))
    return blame(difference, "outside-consan", "ConSan compares two instructions only in different waves");
  if (flag_at(consan, "capped")) return blame(difference, "not-sampled", "ConSan logs only its first few conflicts");
  if (has_rows_of_waves(side, first))
    return blame(difference, "outside-consan", "ConSan takes waves that differ only in y or z for one");
  if (text_is(consan, "engine", "supercollider"))
    return blame(difference, "not-sampled", "SuperCollider sees a race only if the value changes during its delay");
  if (text_is(consan, "engine", "record-replay"))
    return blame(difference, "not-sampled", "Record/Replay keeps only each wave's first access at a site");
  if (!text_is(consan, "engine", "inline-shadow"))
    return blame(difference, "not-sampled",
                 "ConSan's default engine watches only some workgroups and some cells of LDS");
  return (text_is(first, "role", "read") || text_is(second, "role", "read")) &&
         blame(difference, "not-sampled",
               "Inline Shadow keeps only the last access to a cell, so it loses earlier readers");
}

static bool are_two_writes(const json_t *finding) {
  const json_t *sites = json_object_get(finding, "sites");
  return text_is(json_array_get(sites, 0), "role", "write") && text_is(json_array_get(sites, 1), "role", "write");
}

// A report without "coverage" is of the default engine, which is exact.
static bool blame_engines(json_t *difference, const struct side *side, const json_t *finding) {
  const json_t *coverage = json_object_get(side->report, "coverage");
  bool has_exact = !coverage, has_supercollider = false;
  JSON_EACH (engine, coverage) {
    has_exact |= flag_at(engine, "exact");
    has_supercollider |= text_is(engine, "engine", "supercollider");
  }
  if (!has_exact) return blame(difference, "not-sampled", "the other run had no engine that sees every race");
  return text_is(finding, "kind", "value-changed") && !has_supercollider &&
         blame(difference, "settings", "the other run did not have the supercollider engine");
}

// Why an emulated run lacks a finding, where its settings say so.
static bool blame_settings(const struct comparison *comparison, json_t *difference, int index, const json_t *finding) {
  const struct side *side = &comparison->sides[index], *other = &comparison->sides[!index];
  const struct finding_kind *suspect = suspect_of(finding);
  if (suspect && lacks_check(other, suspect->check))
    return blame(difference, "settings", short_format("the other run had the %s check off", suspect->check).text);
  if (both_emulated(comparison) && settings_differ(comparison, "strict") && !suspect)
    return blame(difference, "settings", "one run had --strict");
  if (!suspect || strcmp(suspect->check, "race") != 0) return false;
  if (are_two_writes(finding) && (side->consan || json_object_get(side->settings, "same_value_races")) &&
      !json_object_get(other->settings, "same_value_races"))
    return blame(difference, "same-value",
                 "writes of one value are a race to ConSan, and to us only with --same-value-races");
  return (side->is_emulated || text_is(finding, "kind", "race")) && blame_engines(difference, other, finding);
}

void explain_finding(const struct comparison *comparison, json_t *difference, int side, json_t *finding) {
  const struct side *own = &comparison->sides[side], *other = &comparison->sides[!side];
  if (other->consan ? blame_consan(difference, own, other->consan, finding)
                    : blame_settings(comparison, difference, side, finding))
    return;
  // Between two of our own runs, a fault of the kernel can send them down different paths.
  if (both_emulated(comparison)) explain_outcome(comparison, difference);
  else
    blame(difference, "unexplained",
          own->consan ? "the emulated run found no such race; another schedule may, with --seeds"
                      : "ConSan's engine should have seen it");
}
