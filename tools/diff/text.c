// A diff as text.
#include "tools/diff/diff.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_ALIKE = 3 };

static void render_side(FILE *out, const json_t *side) {
  const json_t *settings = json_object_get(side, "settings");
  const char *device = text_at(json_object_get(side, "device"), "name"),
             *engine = text_at(json_object_get(side, "consan"), "engine");
  fprintf(out, "%s: %s", text_at(side, "name"), text_at(side, "source"));
  if (settings)
    fprintf(out, " (seed %" PRId64 ", %s memory, %s registers)", number_at(settings, "seed"),
            text_at(settings, "memory_model"), text_at(settings, "registers"));
  if (*device) fprintf(out, " (%s)", device);
  if (*engine) fprintf(out, " (ConSan's %s engine)", engine);
  bool lacks_verdict = text_is(side, "source", "consan-log") && text_is(side, "outcome", "unsupported");
  fprintf(out, ", %s\n", lacks_verdict ? "incomplete" : text_at(side, "outcome"));
}

// Each finding that a cause rests on, once.
static void render_evidence(FILE *out, const json_t *diff) {
  json_t *report = json_pack("{s[]}", "findings"), *findings = json_object_get(report, "findings");
  JSON_EACH (difference, json_object_get(diff, "differences")) {
    json_t *evidence = json_object_get(difference, "evidence");
    JSON_EACH (earlier, findings) evidence = earlier == evidence ? NULL : evidence;
    json_array_append(findings, evidence);
  }
  json_t *safe = report_for_display(report, write_printable, 0);
  if (json_array_size(findings)) fputs("the evidence:\n\n", out);
  JSON_EACH (finding, json_object_get(safe, "findings")) render_finding(out, finding, wants_colour(out));
  json_decref(safe);
  json_decref(report);
}

static bool are_alike(const json_t *difference, const json_t *other) {
  return text_is(difference, "what", "finding") && text_is(other, "only_in", text_at(difference, "only_in")) &&
         text_is(other, "explanation", text_at(difference, "explanation")) &&
         !strcmp(finding_rule(json_object_get(difference, "finding")).text,
                 finding_rule(json_object_get(other, "finding")).text);
}

// Returns how many are unexplained. Findings of one kind in a row share their cause.
static size_t render_differences(FILE *out, const json_t *differences) {
  size_t unexplained = 0, in_a_row = 0;
  JSON_EACH (difference, differences) {
    bool is_explained = !text_is(difference, "cause", "unexplained");
    unexplained += !is_explained;
    if (++in_a_row <= MOST_ALIKE) fprintf(out, "%s: %s\n", text_at(difference, "what"), text_at(difference, "text"));
    if (are_alike(difference, json_array_get(differences, difference_index + 1))) continue;
    if (in_a_row > MOST_ALIKE) fprintf(out, "  and %s more like these\n", grouped(in_a_row - MOST_ALIKE).text);
    fprintf(out, "  %s%s: %s\n\n", is_explained ? "likely cause, " : "", text_at(difference, "cause"),
            text_at(difference, "explanation"));
    in_a_row = 0;
  }
  return unexplained;
}

void render_diff(FILE *out, const json_t *diff) {
  json_t *safe = json_rewritten(diff, write_printable);
  const json_t *differences = json_object_get(safe, "differences"),
               *shared = json_object_get(json_object_get(safe, "findings"), "both");
  render_side(out, json_object_get(safe, "a"));
  render_side(out, json_object_get(safe, "b"));
  fputc('\n', out);
  JSON_EACH (finding, shared) {
    fprintf(out, "both have %s%s", finding_rule(finding).text, length_at(finding, "sites") ? " at " : "");
    say_positions(out, finding);
    fputs(finding_index + 1 < json_array_size(shared) ? "\n" : "\n\n", out);
  }
  size_t unexplained = render_differences(out, differences);
  render_evidence(out, diff);
  JSON_EACH (note, json_object_get(safe, "notes")) fprintf(out, "note: %s\n", json_string_value(note));
  if (text_is(safe, "verdict", "same")) fputs("same\n", out);
  if (text_is(safe, "verdict", "different"))
    fprintf(out, "different: %s, %zu unexplained\n", counted(json_array_size(differences), "difference").text,
            unexplained);
  json_decref(safe);
}
