// The report as JUnit XML: a test case for each finding, each checked buffer and each kernel that ran, so that a run
// fails here exactly when its exit status is not 0.
#include "support/hash.h"
#include "support/map.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

enum case_verdict { PASSED, FAILED, BROKEN, SKIPPED, VERDICTS };

struct suite {
  struct text_stream cases;
  size_t counts[VERDICTS];
  struct map seen; // the hashes of the kernels that have a case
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

static void add_finding(struct suite *suite, enum case_verdict verdict, const struct report_finding *finding,
                        const char *message) {
  struct text_stream body;
  render_finding(text_begin(&body), finding, false);
  struct short_text rule = finding_rule(finding);
  char *name = format_text("%s %s", rule.text, finding->id);
  add_case(suite, verdict, site_at(finding, 0)->kernel, name, rule.text, message, text_end(&body));
  free(name);
  free(body.text);
}

// Returns whether it is the first time.
static bool see_kernel(struct suite *suite, const char *kernel) {
  u64 hash = hash_text(FNV1A_START, kernel);
  bool is_new = !map_get(&suite->seen, hash);
  map_put(&suite->seen, hash, suite);
  return is_new;
}

static void add_findings(struct suite *suite, const struct report *report) {
  VEC_EACH (finding, &report->findings) {
    bool is_no_verdict = finding_kind_has(finding->kind, NULL, FINDING_NO_VERDICT);
    enum case_verdict verdict = is_no_verdict ? BROKEN : finding_is_error(finding) ? FAILED : PASSED;
    add_finding(suite, verdict, finding, finding->message);
    if (verdict != PASSED)
      VEC_EACH (site, &finding->sites) see_kernel(suite, site->kernel);
  }
  VEC_EACH (finding, &report->suppressed)
    add_finding(suite, SKIPPED, finding, *finding->reason ? finding->reason : "suppressed");
}

static void add_cases(struct suite *suite, const struct report *report) {
  add_findings(suite, report);
  VEC_EACH (comparison, &report->expectations) {
    char *mismatch = comparison->mismatches ? PHRASE_TEXT(say_mismatch, comparison) : NULL;
    add_case(suite, mismatch ? FAILED : PASSED, "output", comparison->buffer, "wrong-output", mismatch,
             mismatch ? mismatch : "");
    free(mismatch);
  }
  VEC_EACH (dispatch, &report->dispatches)
    if (report_finished(report) && see_kernel(suite, dispatch->kernel))
      add_case(suite, PASSED, dispatch->kernel, "no errors", "", "", "");
  if (!report_exit_status(report) || suite->counts[FAILED] || suite->counts[BROKEN]) return;
  char *summary = PHRASE_TEXT(say_outcome, report);
  add_case(suite, report_finished(report) ? FAILED : BROKEN, "", "outcome", outcome_names[report->outcome], summary,
           summary);
  free(summary);
}

void render_junit(FILE *out, const struct report *report) {
  struct report *safe = report_for_display(report, write_markup, 0);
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
  map_free(&suite.seen);

  report_destroy(safe);
}
