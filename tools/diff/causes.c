// The likely cause of each difference. A cause needs evidence in one of the two results; otherwise the difference is
// said to be unexplained.
#include "tools/diff/comparison.h"

// The kinds that can change what a kernel computes have an effect, and come first in the table, the surest foremost.
static const struct finding_kind *suspect_of(const struct report_finding *finding) {
  const struct finding_kind *kind = finding_kind_of(finding->kind, NULL);
  return kind->effect ? kind : NULL;
}

// Returns true, to end a chain of attempts.
static bool blame(struct difference *difference, const char *cause, const char *explanation) {
  difference->cause = cause;
  difference->explanation = explanation;
  return true;
}

static bool lacks_check(const struct side *side, const char *check) {
  return side->settings->checks.items && !has_text(&side->settings->checks, check);
}

static bool both_emulated(const struct comparison *comparison) {
  return comparison->sides[0].is_emulated && comparison->sides[1].is_emulated;
}

// Between two emulated runs a bad register or a hazard does the same in both, unless --registers differs.
static int rank_of(const struct comparison *comparison, const struct report_finding *finding) {
  const struct finding_kind *suspect = suspect_of(finding);
  if (!suspect || !finding_is_error(finding)) return -1;
  bool is_alike = same_text(finding->kind, "hazard") ||
                  (same_text(finding->kind, "register-overflow") &&
                   same_text(comparison->sides[0].settings->registers, comparison->sides[1].settings->registers));
  return (int)(suspect - finding_kind_at(0)) + (both_emulated(comparison) && is_alike ? INT16_MAX : 0);
}

static bool blame_findings(struct comparison *comparison, struct difference *difference) {
  const struct report_finding *best = NULL;
  for (int i = 0; i < 2; i++) {
    VEC_EACH (finding, &comparison->sides[i].findings) {
      int rank = rank_of(comparison, finding);
      if (rank >= 0 && (!best || rank < rank_of(comparison, best))) best = finding;
    }
  }
  if (!best) return false;
  difference->evidence = best;
  return blame(difference, same_text(best->kind, "value-changed") ? "race" : best->kind, suspect_of(best)->effect);
}

// The emulator approximates alike under any settings, so that is no cause where two of its runs differ by one.
static bool blame_approximation(struct comparison *comparison, struct difference *difference) {
  const struct side *sides = comparison->sides;
  if (both_emulated(comparison) && !layout_equal(&settings_layout, sides[0].settings, sides[1].settings)) return false;
  struct arena *arena = &comparison->diff.arena;
  text_list mnemonics = {0};
  for (int i = 0; i < 2; i++)
    VEC_EACH (dispatch, &sides[i].report->dispatches)
      VEC_EACH (name, &dispatch->approximate) add_note(arena, &mnemonics, "%s", *name);
  const char *text = "the kernel executed instructions whose last bits may differ from a GPU's:";
  VEC_EACH (name, &mnemonics) text = arena_format(arena, "%s %s", text, *name);
  return mnemonics.count && blame(difference, "approximate", text);
}

static void leave_unexplained(struct comparison *comparison, struct difference *difference) {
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

void explain_buffer(struct comparison *comparison, struct difference *difference, bool may_be_rounding,
                    bool started_uninitialized) {
  if (blame_findings(comparison, difference)) return;
  if (may_be_rounding && blame_approximation(comparison, difference)) return;
  if (started_uninitialized)
    blame(difference, "uninitialized",
          "the buffer started uninitialized, so what the kernel does not write may hold anything");
  else leave_unexplained(comparison, difference);
}

static bool blame_limits(struct comparison *comparison, struct difference *difference) {
  for (int i = 0; i < 2; i++) {
    const struct side *side = &comparison->sides[i];
    if (side->is_emulated && side->report->outcome == OUTCOME_TIMEOUT)
      return blame(difference, "budget", "the emulated run used up --max-instructions");
    VEC_EACH (finding, &side->findings) {
      if (!same_text(finding->cause, "occupancy")) continue;
      difference->evidence = finding;
      return blame(difference, "occupancy",
                   "workgroups wait for each other, which ends only where all of them fit at once");
    }
  }
  return false;
}

void explain_outcome(struct comparison *comparison, struct difference *difference) {
  if (!blame_findings(comparison, difference) && !blame_limits(comparison, difference))
    leave_unexplained(comparison, difference);
}

static bool has_rows_of_waves(const struct side *side, const struct report_site *site) {
  VEC_EACH (dispatch, &side->report->dispatches)
    if (same_text(dispatch->kernel, site->kernel) && (dispatch->block.at[1] > 1 || dispatch->block.at[2] > 1))
      return true;
  return false;
}

// Why a complete analysis by ConSan lacks a finding that the other side has.
static bool blame_consan(struct difference *difference, const struct side *side, const struct consan_analysis *consan,
                         const struct report_finding *finding) {
  const struct report_site *first = site_at(finding, 0), *second = site_at(finding, 1);
  if (!is_lds_race(finding))
    return blame(difference, "outside-consan",
                 same_text(finding->kind, "race") ? "ConSan checks only LDS" : "ConSan looks only for races in LDS");
  if (same_text(finding->cause, "in-flight"))
    return blame(difference, "outside-consan", "ConSan ignores wait counters, so it takes the barrier for enough");
  if (side->is_emulated && !same_optional(first->pc, second->pc) && first->wave.is_set &&
      same_optional(first->wave, second->wave))
    return blame(difference, "outside-consan", "ConSan compares two instructions only in different waves");
  if (consan->capped) return blame(difference, "not-sampled", "ConSan logs only its first few conflicts");
  if (has_rows_of_waves(side, first))
    return blame(difference, "outside-consan", "ConSan takes waves that differ only in y or z for one");
  if (same_text(consan->engine, "supercollider"))
    return blame(difference, "not-sampled", "SuperCollider sees a race only if the value changes during its delay");
  if (same_text(consan->engine, "record-replay"))
    return blame(difference, "not-sampled", "Record/Replay keeps only each wave's first access at a site");
  if (!same_text(consan->engine, "inline-shadow"))
    return blame(difference, "not-sampled",
                 "ConSan's default engine watches only some workgroups and some cells of LDS");
  return (same_text(first->role, "read") || same_text(second->role, "read")) &&
         blame(difference, "not-sampled",
               "Inline Shadow keeps only the last access to a cell, so it loses earlier readers");
}

static bool are_two_writes(const struct report_finding *finding) {
  return same_text(site_at(finding, 0)->role, "write") && same_text(site_at(finding, 1)->role, "write");
}

// A report without coverage is of the default engine, which is exact.
static bool blame_engines(struct difference *difference, const struct side *side,
                          const struct report_finding *finding) {
  bool has_exact = !side->report->coverage.count, has_supercollider = false;
  VEC_EACH (engine, &side->report->coverage) {
    has_exact |= engine->exact;
    has_supercollider |= same_text(engine->engine, "supercollider");
  }
  if (!has_exact) return blame(difference, "not-sampled", "the other run had no engine that sees every race");
  return same_text(finding->kind, "value-changed") && !has_supercollider &&
         blame(difference, "settings", "the other run did not have the supercollider engine");
}

// Why an emulated run lacks a finding, where its settings say so.
static bool blame_settings(struct comparison *comparison, struct difference *difference, int index,
                           const struct report_finding *finding) {
  const struct side *side = &comparison->sides[index], *other = &comparison->sides[!index];
  const struct finding_kind *suspect = suspect_of(finding);
  if (suspect && lacks_check(other, suspect->check))
    return blame(difference, "settings",
                 arena_format(&comparison->diff.arena, "the other run had the %s check off", suspect->check));
  if (both_emulated(comparison) && side->settings->strict != other->settings->strict && !suspect)
    return blame(difference, "settings", "one run had --strict");
  if (!suspect || strcmp(suspect->check, "race") != 0) return false;
  if (are_two_writes(finding) && (side->consan || side->settings->same_value_races) &&
      !other->settings->same_value_races)
    return blame(difference, "same-value",
                 "writes of one value are a race to ConSan, and to us only with --same-value-races");
  return (side->is_emulated || same_text(finding->kind, "race")) && blame_engines(difference, other, finding);
}

void explain_finding(struct comparison *comparison, struct difference *difference, int side,
                     const struct report_finding *finding) {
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
