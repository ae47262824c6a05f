// Sorts the findings of two runs into those of both and those of only one.
#include "support/alloc.h"
#include "tools/diff/comparison.h"
#include "tools/report/phrases.h"

#include <string.h>

bool is_lds_race(const json_t *finding) {
  return (text_is(finding, "kind", "race") || text_is(finding, "kind", "value-changed")) &&
         text_is(finding, "space", "lds");
}

// ConSan may not know a site's code object, offset or kind. What both know must agree.
static bool may_agree(const json_t *a, const json_t *b, const char *key) {
  return !*text_at(a, key) || !*text_at(b, key) || text_is(a, key, text_at(b, key));
}

static bool same_site(const json_t *a, const json_t *b) {
  bool is_opposite = (text_is(a, "role", "read") && text_is(b, "role", "write")) ||
                     (text_is(a, "role", "write") && text_is(b, "role", "read"));
  return may_agree(a, b, "code_object") && may_agree(a, b, "pc") && !is_opposite;
}

static bool same_pair(const json_t *a, const json_t *b) {
  const json_t *left = json_object_get(a, "sites"), *right = json_object_get(b, "sites");
  const json_t *a0 = json_array_get(left, 0), *a1 = json_array_get(left, json_array_size(left) - 1);
  const json_t *b0 = json_array_get(right, 0), *b1 = json_array_get(right, json_array_size(right) - 1);
  return (same_site(a0, b0) && same_site(a1, b1)) || (same_site(a0, b1) && same_site(a1, b0));
}

// Where the waves of a stopped run stand depends on the schedule, so its kind is enough.
static bool same_finding(const struct comparison *comparison, const json_t *a, const json_t *b) {
  if (comparison->sides[0].consan || comparison->sides[1].consan)
    return is_lds_race(a) && is_lds_race(b) && same_pair(a, b);
  return text_is(a, "kind", text_at(b, "kind")) && text_is(a, "cause", text_at(b, "cause")) &&
         finding_is_error(a) == finding_is_error(b) &&
         (text_is(a, "kind", "hang") || text_is(a, "kind", "timeout") || same_pair(a, b));
}

static void add_lone_finding(struct comparison *comparison, int index, json_t *finding) {
  const struct side *side = &comparison->sides[index], *other = &comparison->sides[!index];
  json_array_append(json_object_get(json_object_get(comparison->diff, "findings"), index ? "only_b" : "only_a"),
                    finding);
  // ConSan has no warnings, its silence means nothing if it is incomplete, and a stop is compared as an outcome.
  if (other->consan && (!finding_is_error(finding) || !flag_at(other->consan, "complete"))) return;
  if (other->consan && !other->is_log && finding_may_have_stopped(side->report, finding)) return;
  char *positions = phrase_text(say_positions, finding);
  json_t *difference = add_difference(comparison, "finding", "only %s has %s%s%s", side->name,
                                      finding_rule(finding).text, *positions ? " at " : "", positions);
  free(positions);
  set_text(difference, "only_in", index ? "b" : "a");
  json_object_set(difference, "finding", finding);
  explain_finding(comparison, difference, index, finding);
}

void compare_findings(struct comparison *comparison) {
  const struct side *sides = comparison->sides;
  for (int i = 0; i < 2; i++) {
    if (sides[i].is_emulated || sides[i].consan) continue;
    size_t count = json_array_size(sides[!i].findings);
    if (count)
      report_note(comparison->diff, "%s has %s, not compared since nothing looked for any in %s", sides[!i].name,
                  counted(count, "finding").text, sides[i].name);
    return;
  }
  int fuller = !sides[0].is_emulated; // whose form of a shared finding is kept
  for (int i = 0; i < 2; i++) {
    JSON_EACH (finding, sides[i].findings) {
      bool is_shared = false;
      JSON_EACH (other, sides[!i].findings) is_shared = is_shared || same_finding(comparison, finding, other);
      if (!is_shared) add_lone_finding(comparison, i, finding);
      else if (i == fuller)
        json_array_append(json_object_get(json_object_get(comparison->diff, "findings"), "both"), finding);
      else if (sides[i].consan && !*text_at(json_array_get(json_object_get(finding, "sites"), 0), "pc"))
        report_note(comparison->diff, "%s does not say where one conflict is, so that stands for any race in LDS",
                    sides[i].name);
    }
  }
}
