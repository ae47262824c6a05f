// A diff as text.
#include "tools/diff/diff.h"
#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/source.h"

#include <inttypes.h>

enum { MOST_ALIKE = 3 };

static void render_side(FILE *out, const struct diff_side *side) {
  const struct report_settings *settings = side->settings;
  fprintf(out, "%s: %s", side->name, source_names[side->source]);
  if (settings)
    fprintf(out, " (seed %" PRId64 ", %s memory, %s registers)", settings->seed, settings->memory_model,
            settings->registers);
  if (side->device && *side->device->name) fprintf(out, " (%s)", side->device->name);
  if (side->consan && *side->consan->engine) fprintf(out, " (ConSan's %s engine)", side->consan->engine);
  bool lacks_verdict = side->source == SOURCE_CONSAN_LOG && side->outcome == OUTCOME_UNSUPPORTED;
  fprintf(out, ", %s\n", lacks_verdict ? "incomplete" : outcome_names[side->outcome]);
}

// Each finding that a cause rests on, once.
static void render_evidence(FILE *out, const struct diff *diff) {
  finding_list evidence = {0};
  VEC_EACH (difference, &diff->differences) {
    const struct difference *first = diff->differences.items;
    while (first->evidence != difference->evidence) first++;
    if (first == difference && difference->evidence) VEC_PUSH(&evidence, *difference->evidence);
  }
  struct report *safe = findings_for_display(&evidence, write_printable);
  if (evidence.count) fputs("the evidence:\n\n", out);
  VEC_EACH (finding, &safe->findings) render_finding(out, finding, wants_colour(out));
  report_destroy(safe);
  VEC_FREE(&evidence);
}

static bool are_alike(const struct difference *a, const struct difference *b) {
  return a->finding && b->finding && same_text(a->only_in, b->only_in) && same_text(a->explanation, b->explanation) &&
         same_text(finding_rule(a->finding).text, finding_rule(b->finding).text);
}

// Returns how many are unexplained. Findings of one kind in a row share their cause.
static size_t render_differences(FILE *out, const struct diff *diff) {
  size_t unexplained = 0, in_a_row = 0, left = diff->differences.count;
  VEC_EACH (difference, &diff->differences) {
    bool is_explained = !same_text(difference->cause, "unexplained");
    unexplained += !is_explained;
    if (++in_a_row <= MOST_ALIKE) fprintf(out, "%s: %s\n", difference->what, difference->text);
    if (--left && are_alike(difference, difference + 1)) continue;
    if (in_a_row > MOST_ALIKE) fprintf(out, "  and %s more like these\n", grouped(in_a_row - MOST_ALIKE).text);
    fprintf(out, "  %s%s: %s\n\n", is_explained ? "likely cause, " : "", difference->cause, difference->explanation);
    in_a_row = 0;
  }
  return unexplained;
}

void render_diff(FILE *out, const struct diff *diff) {
  struct arena arena = {0};
  const struct diff *safe = layout_copy(&arena, &diff_layout, diff, write_printable);
  render_side(out, safe->a);
  render_side(out, safe->b);
  fputc('\n', out);
  VEC_EACH (finding, &safe->findings->both) {
    fprintf(out, "both have %s%s", finding_rule(finding).text, finding->sites.count ? " at " : "");
    say_positions(out, finding);
    fputc('\n', out);
  }
  if (safe->findings->both.count) fputc('\n', out);
  size_t unexplained = render_differences(out, safe);
  render_evidence(out, diff);
  VEC_EACH (note, &safe->notes) fprintf(out, "note: %s\n", *note);
  if (safe->verdict == DIFF_SAME) fputs("same\n", out);
  if (safe->verdict == DIFF_DIFFERENT)
    fprintf(out, "different: %s, %zu unexplained\n", counted(safe->differences.count, "difference").text, unexplained);
  arena_free(&arena);
}
