// Sorts the findings of two runs into those of both and those of only one.
#include "tools/diff/comparison.h"
#include "tools/report/phrases.h"

bool is_lds_race(const struct report_finding *finding) {
  return is_among(finding->kind, "race value-changed") && same_text(finding->space, "lds");
}

// ConSan may not know a site's code object, offset or kind. What both know must agree.
static bool same_site(const struct report_site *a, const struct report_site *b) {
  bool is_opposite = is_among(a->role, "read write") && is_among(b->role, "read write") && !same_text(a->role, b->role);
  return (!*a->code_object || !*b->code_object || same_text(a->code_object, b->code_object)) &&
         (!a->pc.is_set || !b->pc.is_set || a->pc.value == b->pc.value) && !is_opposite;
}

static bool same_pair(const struct report_finding *a, const struct report_finding *b) {
  return (same_site(site_at(a, 0), site_at(b, 0)) && same_site(last_site(a), last_site(b))) ||
         (same_site(site_at(a, 0), last_site(b)) && same_site(last_site(a), site_at(b, 0)));
}

// Where the waves of a stopped run stand depends on the schedule, so its kind is enough.
static bool same_finding(const struct comparison *comparison, const struct report_finding *a,
                         const struct report_finding *b) {
  if (comparison->sides[0].consan || comparison->sides[1].consan)
    return is_lds_race(a) && is_lds_race(b) && same_pair(a, b);
  return same_text(a->kind, b->kind) && same_text(a->cause, b->cause) && a->severity == b->severity &&
         (is_among(a->kind, "hang timeout") || same_pair(a, b));
}

static void add_lone_finding(struct comparison *comparison, int index, const struct report_finding *finding) {
  const struct side *side = &comparison->sides[index], *other = &comparison->sides[!index];
  struct sorted_findings *sorted = comparison->diff.findings;
  LIST_PUSH(&comparison->diff.arena, index ? &sorted->only_b : &sorted->only_a, *finding);
  // ConSan has no warnings, its silence means nothing if it is incomplete, and a stop is compared as an outcome.
  if (other->consan && (!finding_is_error(finding) || !other->consan->complete)) return;
  if (other->consan && !other->is_log && finding_may_have_stopped(side->report, finding)) return;
  char *positions = PHRASE_TEXT(say_positions, finding);
  struct difference *difference = add_difference(comparison, "finding", "only %s has %s%s%s", side->name,
                                                 finding_rule(finding).text, *positions ? " at " : "", positions);
  free(positions);
  difference->only_in = index ? "b" : "a";
  difference->finding = finding;
  explain_finding(comparison, difference, index, finding);
}

void compare_findings(struct comparison *comparison) {
  const struct side *sides = comparison->sides;
  for (int i = 0; i < 2; i++) {
    if (sides[i].is_emulated || sides[i].consan) continue;
    if (sides[!i].findings.count)
      DIFF_NOTE(comparison, "%s has %s, not compared since nothing looked for any in %s", sides[!i].name,
                counted(sides[!i].findings.count, "finding").text, sides[i].name);
    return;
  }
  int fuller = !sides[0].is_emulated; // whose form of a shared finding is kept
  for (int i = 0; i < 2; i++) {
    VEC_EACH (finding, &sides[i].findings) {
      bool is_shared = false;
      VEC_EACH (other, &sides[!i].findings) is_shared = is_shared || same_finding(comparison, finding, other);
      if (!is_shared) add_lone_finding(comparison, i, finding);
      else if (i == fuller) LIST_PUSH(&comparison->diff.arena, &comparison->diff.findings->both, *finding);
      else if (sides[i].consan && !site_at(finding, 0)->pc.is_set)
        DIFF_NOTE(comparison, "%s does not say where one conflict is, so that stands for any race in LDS",
                  sides[i].name);
    }
  }
}
