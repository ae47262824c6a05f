// Compares two results: first whether they are of the same launch, then how they ended, their buffers and findings.
#include "tools/diff/comparison.h"
#include "tools/report/grouping.h"

#include <inttypes.h>

struct difference *add_difference(struct comparison *comparison, const char *what, const char *format, ...) {
  struct diff *diff = &comparison->diff;
  va_list values;
  va_start(values, format);
  char *text = format_values(format, values);
  va_end(values);
  LIST_PUSH(&diff->arena, &diff->differences, (struct difference){.what = what, .text = keep_text(&diff->arena, text)});
  free(text);
  return &diff->differences.items[diff->differences.count - 1];
}

enum { LAUNCH_PARTS = 10 };
static const char *const part_names[LAUNCH_PARTS] = {
    "target",  "code",           "kernel",        "grid",        "block",
    "cluster", "last workgroup", "global offset", "dynamic LDS", "arguments and inputs"};

static const char *extents_text(struct arena *arena, struct triple extents) {
  return extents.is_set ? keep_text(arena, triple_text(extents).text) : "none";
}

static const char *const *parts_of(struct arena *arena, const struct launch_identity *launch) {
  const char *parts[LAUNCH_PARTS] = {launch->target,
                                     launch->code_object,
                                     launch->kernel,
                                     extents_text(arena, launch->grid),
                                     extents_text(arena, launch->block),
                                     extents_text(arena, launch->cluster),
                                     extents_text(arena, launch->last_block),
                                     extents_text(arena, launch->global_offset),
                                     arena_format(arena, "%" PRId64, launch->lds),
                                     launch->inputs};
  return (const char *const *)arena_copy(arena, (const void *)parts, sizeof parts);
}

static bool check_same_launch(struct comparison *comparison, struct error *reason) {
  const struct side *sides = comparison->sides;
  if (!sides[0].report->launch || !sides[1].report->launch) return true;
  const char *const *a = parts_of(&comparison->diff.arena, sides[0].report->launch), *const *b = parts_of(
                                                                                         &comparison->diff.arena,
                                                                                         sides[1].report->launch);
  for (size_t i = 0; i < LAUNCH_PARTS; i++)
    if (!same_text(a[i], b[i]))
      return fail(reason, "they are not of the same %s: %s has %.95s, and %s has %.95s", part_names[i], sides[0].name,
                  a[i], sides[1].name, b[i]);
  return true;
}

// A run that stopped may lack the other's later dispatches, but not its first.
static bool check_dispatches_within(const struct side *side, const struct side *other, struct error *reason) {
  VEC_EACH (dispatch, &side->report->dispatches) {
    bool has_code = false, has_launch = dispatch != side->report->dispatches.items && !report_finished(other->report);
    VEC_EACH (candidate, &other->report->dispatches) {
      if (!same_text(dispatch->code_object, candidate->code_object)) continue;
      has_code = true;
      has_launch |= same_text(dispatch->kernel, candidate->kernel) && same_triple(dispatch->grid, candidate->grid) &&
                    same_triple(dispatch->block, candidate->block);
    }
    if (!has_launch)
      return fail(reason, "they are not of the same %s: only %s ran %s of %s with grid %s and block %s",
                  has_code ? "launches" : "code", side->name, dispatch->kernel, dispatch->code_object,
                  triple_text(dispatch->grid).text, triple_text(dispatch->block).text);
  }
  return true;
}

static text_list code_objects_of(struct arena *arena, const struct side *side) {
  text_list identities = {0};
  VEC_EACH (dispatch, &side->report->dispatches) add_note(arena, &identities, "%s", dispatch->code_object);
  return side->is_log ? side->consan->code_objects : identities;
}

// A log covers every code object that its process loaded, so its findings in others are dropped.
static bool check_log_code(struct comparison *comparison, int index, struct error *reason) {
  struct side *log = &comparison->sides[index], *other = &comparison->sides[!index];
  text_list ours = code_objects_of(&comparison->diff.arena, log),
            theirs = code_objects_of(&comparison->diff.arena, other);
  if (!ours.count) DIFF_NOTE(comparison, "%s names no code object, so it may be of other code", log->name);
  if (!ours.count || !theirs.count) return true;
  bool shares_code = false;
  VEC_EACH (code, &ours) shares_code |= has_text(&theirs, *code);
  if (!shares_code)
    return fail(reason, "they are not of the same code: %s has %s, and %s has %s", log->name, ours.items[0],
                other->name, theirs.items[0]);
  size_t kept = 0;
  VEC_EACH (finding, &log->findings) {
    const char *code = site_at(finding, 0)->code_object;
    if (!*code || has_text(&theirs, code)) log->findings.items[kept++] = *finding;
  }
  if (kept < log->findings.count)
    DIFF_NOTE(comparison, "%s has %s in other code objects", log->name,
              counted(log->findings.count - kept, "more finding").text);
  log->findings.count = kept;
  return true;
}

// What a GPU can show of an outcome, since it neither proves a hang nor diagnoses. OUTCOME_CLEAN: it finished.
static enum outcome visible_outcome(const struct side *side) {
  if (side->report->ending == ENDING_FINISHED || report_finished(side->report)) return OUTCOME_CLEAN;
  return side->report->outcome == OUTCOME_HANG ? OUTCOME_TIMEOUT : side->report->outcome;
}

static bool check_has_verdict(const struct side *side, struct error *reason) {
  if (side->report->interrupted) return fail(reason, "%s was interrupted", side->name);
  return side->is_log || visible_outcome(side) != OUTCOME_UNSUPPORTED ||
         fail(reason, "%s has no verdict: its outcome is unsupported", side->name);
}

static bool check_comparable(struct comparison *comparison, struct error *reason) {
  const struct side *sides = comparison->sides;
  if (!check_same_launch(comparison, reason)) return false;
  for (int i = 0; i < 2; i++) {
    if (sides[i].is_log && !check_log_code(comparison, i, reason)) return false;
    if (!sides[0].is_log && !sides[1].is_log && !check_dispatches_within(&sides[i], &sides[!i], reason)) return false;
    if (sides[i].is_log && !sides[!i].is_emulated && !sides[!i].consan)
      return fail(reason, "%s has only findings, and nothing looked for any in %s", sides[i].name, sides[!i].name);
  }
  return check_has_verdict(&sides[0], reason) && check_has_verdict(&sides[1], reason);
}

static struct short_text outcome_text(const struct report *report) {
  struct short_text text =
      short_format("%s", report->ending ? ending_names[report->ending] : outcome_names[report->outcome]);
  if (report->output != OUTPUT_UNCHECKED)
    text = short_format("%s with %s output", text.text, output_names[report->output]);
  return report->exit_status.value ? short_format("%s, exit status %d", text.text, (int)report->exit_status.value)
                                   : text;
}

// Whether there are findings is left to their own comparison, and an output check that only one side made is none.
static void compare_outcomes(struct comparison *comparison) {
  const struct side *sides = comparison->sides;
  const struct report *a = sides[0].report, *b = sides[1].report;
  bool both_checked = a->output != OUTPUT_UNCHECKED && b->output != OUTPUT_UNCHECKED;
  bool same_ending = visible_outcome(&sides[0]) == visible_outcome(&sides[1]);
  if (sides[0].is_emulated && sides[1].is_emulated && !report_finished(a)) same_ending = a->outcome == b->outcome;
  bool same_result = (!both_checked || a->output == b->output) && a->exit_status.value == b->exit_status.value;
  if (same_ending && (same_result || visible_outcome(&sides[0]) != OUTCOME_CLEAN)) return;
  struct difference *difference = add_difference(comparison, "outcome", "%s in %s, but %s in %s", outcome_text(a).text,
                                                 sides[0].name, outcome_text(b).text, sides[1].name);
  if (same_ending) explain_buffer(comparison, difference, true, false);
  else explain_outcome(comparison, difference);
}

static bool compare(struct comparison *comparison, struct error *reason) {
  const struct side *sides = comparison->sides;
  if (!check_comparable(comparison, reason)) return false;
  if (!sides[0].is_log && !sides[1].is_log) {
    compare_outcomes(comparison);
    if (visible_outcome(&sides[0]) == OUTCOME_CLEAN && visible_outcome(&sides[1]) == OUTCOME_CLEAN)
      compare_buffers(comparison);
  }
  compare_findings(comparison);
  // An incomplete analysis can show a difference, but never that there is none.
  for (int i = 0; i < 2; i++) {
    if (!sides[i].consan || sides[i].consan->complete || !(sides[!i].is_emulated || sides[!i].consan)) continue;
    fail(reason, "ConSan's analysis in %s is incomplete: %s", sides[i].name, sides[i].consan->problem);
    if (!comparison->diff.differences.count) return false;
    DIFF_NOTE(comparison, "%s", reason->message);
  }
  return true;
}

static struct diff_side *open_side(struct side *side, struct arena *arena, const struct report *report,
                                   const char *name) {
  *side = (struct side){
      .name = name,
      .report = report,
      .settings =
          report->settings ?: layout_copy(arena, &settings_layout, &(struct report_settings){.seed = 0}, write_utf8),
      .consan = report->consan,
      .is_emulated = report->source == SOURCE_EMULATED,
      .is_log = report->source == SOURCE_CONSAN_LOG};
  add_ungrouped(arena, &side->findings, &report->findings);
  add_ungrouped(arena, &side->findings, &report->suppressed);
  struct diff_side described = {name,           report->source,   report->outcome, report->ending,
                                report->device, report->settings, report->consan};
  return arena_copy(arena, &described, sizeof described);
}

struct diff diff_results(struct report *const results[2], const char *const names[2]) {
  struct comparison comparison = {.diff.verdict = DIFF_SAME};
  struct diff *diff = &comparison.diff;
  diff->a = open_side(&comparison.sides[0], &diff->arena, results[0], names[0]);
  diff->b = open_side(&comparison.sides[1], &diff->arena, results[1], names[1]);
  diff->findings = ARENA_NEW(&diff->arena, struct sorted_findings);
  struct error reason;
  bool is_comparable = compare(&comparison, &reason);
  if (!is_comparable) diff->reason = keep_text(&diff->arena, reason.message);
  diff->verdict = !is_comparable ? DIFF_NOT_COMPARABLE : diff->differences.count ? DIFF_DIFFERENT : DIFF_SAME;
  return *diff;
}
