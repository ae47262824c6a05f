// The report as JUnit XML: a test case for each finding, each checked buffer and each kernel that ran, so that a run
// fails here exactly when its exit status is not 0.
#include "support/alloc.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

enum case_verdict { PASSED, FAILED, BROKEN, SKIPPED, VERDICTS };

struct suite {
  struct text_stream cases;
  size_t counts[VERDICTS];
};

// All texts are safe for XML already.
static void add_case(struct suite *suite, enum case_verdict verdict, const char *group, const char *name,
                     const char *type, const char *message, const char *body) {
  static const char *const tags[] = {[FAILED] = "failure", [BROKEN] = "error"};
  FILE *out = suite->cases.out;
  suite->counts[verdict]++;
  fprintf(out, "  <testcase classname=\"%s\" name=\"%s\" time=\"0\">", *group ? group : "consan-emu", name);
  if (verdict == SKIPPED) fprintf(out, "<skipped message=\"%s\"/>", message);
  else if (verdict != PASSED)
    fprintf(out, "<%s type=\"%s\" message=\"%s\">%s</%s>", tags[verdict], type, message, body, tags[verdict]);
  else if (*body) fprintf(out, "<system-out>%s</system-out>", body);
  fputs("</testcase>\n", out);
}

static void add_finding(struct suite *suite, enum case_verdict verdict, const json_t *finding, const char *message) {
  struct text_stream body;
  render_finding(text_begin(&body), finding, false);
  struct short_text rule = finding_rule(finding);
  char *name = format_text("%s %s", rule.text, text_at(finding, "id"));
  add_case(suite, verdict, text_at(json_array_get(json_object_get(finding, "sites"), 0), "kernel"), name, rule.text,
           message, text_end(&body));
  free(name);
  free(body.text);
}

// `seen` holds the kernels that have a case already.
static void add_findings(struct suite *suite, const json_t *report, json_t *seen) {
  JSON_EACH (finding, json_object_get(report, "findings")) {
    bool is_no_verdict = finding_kind_has(text_at(finding, "kind"), NULL, FINDING_NO_VERDICT);
    enum case_verdict verdict = is_no_verdict ? BROKEN : finding_is_error(finding) ? FAILED : PASSED;
    add_finding(suite, verdict, finding, text_at(finding, "message"));
    JSON_EACH (site, verdict == PASSED ? NULL : json_object_get(finding, "sites"))
      set_number(seen, text_at(site, "kernel"), 1);
  }
  JSON_EACH (finding, json_object_get(report, "suppressed"))
    add_finding(suite, SKIPPED, finding, *text_at(finding, "reason") ? text_at(finding, "reason") : "suppressed");
}

static void add_cases(struct suite *suite, const json_t *report) {
  json_t *seen = json_object();
  add_findings(suite, report, seen);
  JSON_EACH (expectation, json_object_get(report, "expectations")) {
    char *mismatch = number_at(expectation, "mismatches") ? phrase_text(say_mismatch, expectation) : NULL;
    add_case(suite, mismatch ? FAILED : PASSED, "output", text_at(expectation, "buffer"), "wrong-output", mismatch,
             mismatch ? mismatch : "");
    free(mismatch);
  }
  JSON_EACH (dispatch, report_finished(report) ? json_object_get(report, "dispatches") : NULL) {
    const char *kernel = text_at(dispatch, "kernel");
    if (!json_object_get(seen, kernel)) add_case(suite, PASSED, kernel, "no errors", "", "", "");
    set_number(seen, kernel, 1);
  }
  json_decref(seen);
  if (!report_exit_status(report) || suite->counts[FAILED] || suite->counts[BROKEN]) return;
  char *summary = phrase_text(say_outcome, report);
  add_case(suite, report_finished(report) ? FAILED : BROKEN, "", "outcome", text_at(report, "outcome"), summary,
           summary);
  free(summary);
}

void render_junit(FILE *out, const json_t *report) {
  json_t *safe = report_for_display(report, write_markup, 0);
  struct suite suite = {0};
  text_begin(&suite.cases);
  add_cases(&suite, safe);
  const size_t *counts = suite.counts;
  struct short_text totals =
      short_format("tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
                   counts[PASSED] + counts[FAILED] + counts[BROKEN] + counts[SKIPPED], counts[FAILED], counts[BROKEN]);
  fprintf(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"consan-emu\" %s>\n", totals.text);
  fprintf(out, " <testsuite name=\"consan-emu\" %s skipped=\"%zu\" time=\"0\">\n%s </testsuite>\n</testsuites>\n",
          totals.text, counts[SKIPPED], text_end(&suite.cases));
  free(suite.cases.text);
  json_decref(safe);
}
