// The report for a terminal, in the manner of a compiler's diagnostics.
#include "tools/report/coverage.h"

#include "tools/report/phrases.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

enum { MOST_FINDINGS_SHOWN = 50 };

struct palette {
  const char *error, *warning, *good, *bold, *code, *faint, *reset;
};
static const struct palette palettes[] = {
    {"", "", "", "", "", "", ""},
    {"\033[1;31m", "\033[1;35m", "\033[1;32m", "\033[1m", "\033[36m", "\033[2m", "\033[0m"},
};

static void render_frame(FILE *out, const struct palette *paint, const char *lead, const json_t *frame) {
  fprintf(out, "    %s%s", paint->faint, lead);
  say_position(out, frame);
  bool has_source = json_object_get(frame, "source");
  fprintf(out, "%s%s%s\n", has_source ? " | " : "", paint->reset, text_at(frame, "source"));
}

static void render_host(FILE *out, const struct palette *paint, const char *lead, const json_t *stack) {
  enum { MOST_FRAMES = 3 };
  JSON_EACH (frame, stack)
    if (frame_index < MOST_FRAMES && (!frame_index || number_at(frame, "line")))
      render_frame(out, paint, frame_index ? "called from " : lead, frame);
}

static void render_origin(FILE *out, const struct palette *paint, const json_t *finding, const json_t *site) {
  const json_t *sites = json_object_get(finding, "sites"), *last = json_array_get(sites, json_array_size(sites) - 1);
  bool is_launch = json_object_get(site, "pc");
  if (site != last && same_at(site, last, "dispatch") && is_launch) return;
  struct short_text lead = !is_launch ? short_format("at ")
                           : same_at(json_array_get(sites, 0), last, "stream")
                               ? short_format("launched at ")
                               : short_format("launched in stream %d at ", (int)number_at(site, "stream"));
  render_host(out, paint, lead.text, json_object_get(site, "host"));
  if (*text_at(site, "configuration"))
    fprintf(out, "    %swith %s%s\n", paint->faint, text_at(site, "configuration"), paint->reset);
}

static void render_sites(FILE *out, const struct palette *paint, const json_t *finding, const json_t *sites) {
  json_t *actors = json_array();
  size_t width = 0;
  JSON_EACH (site, sites) {
    struct text_stream actor;
    say_actor(text_begin(&actor), finding, site);
    json_array_append_new(actors, json_text(text_end(&actor)));
    width = MAX(width, MIN(actor.size, 60));
    free(actor.text);
  }
  JSON_EACH (site, sites) {
    const char *actor = json_string_value(json_array_get(actors, site_index));
    if (!json_object_get(site, "pc")) {
      fprintf(out, "  %s\n", actor);
    } else {
      fprintf(out, "  %-*s   %s%s%s\n", (int)width, actor, paint->code, text_at(site, "instruction"), paint->reset);
      render_frame(out, paint, "", site);
      JSON_EACH (frame, json_object_get(site, "inlined_into")) render_frame(out, paint, "inlined into ", frame);
    }
    if (sites == json_object_get(finding, "sites")) render_origin(out, paint, finding, site);
  }
  json_decref(actors);
}

void render_finding(FILE *out, const json_t *finding, bool colour) {
  const struct palette *paint = &palettes[colour];
  fprintf(out, "%s%s:%s %s%s%s [%s]\n  ", finding_is_error(finding) ? paint->error : paint->warning,
          text_at(finding, "severity"), paint->reset, paint->bold, text_at(finding, "message"), paint->reset,
          finding_rule(finding).text);
  say_where(out, finding);
  fputs("\n\n", out);
  const json_t *sites = json_object_get(finding, "sites"), *chain = json_object_get(finding, "chain");
  render_sites(out, paint, finding, sites);
  if (json_array_size(chain)) fputs("\n  between them:\n", out);
  render_sites(out, paint, finding, chain);
  if (length_at(finding, "allocated_at")) fputs("\n  the buffer:\n", out);
  render_host(out, paint, "allocated at ", json_object_get(finding, "allocated_at"));
  render_host(out, paint, "freed at ", json_object_get(finding, "freed_at"));
  if (json_array_size(sites)) fputc('\n', out);
  const char *detail = text_at(finding, "detail"), *fix = text_at(finding, "fix");
  if (*detail) fprintf(out, "  %s\n", detail);
  if (*text_at(finding, "schedule"))
    fprintf(out, "  Found under another schedule than the first: %s\n", text_at(finding, "schedule"));
  if (*text_at(finding, "compiler")) fprintf(out, "  %s\n", text_at(finding, "compiler"));
  if (*text_at(finding, "more")) fprintf(out, "  %s\n", text_at(finding, "more"));
  if (*fix) fprintf(out, "  %sfix:%s %s\n", paint->good, paint->reset, fix);
  if (*detail || *fix || *text_at(finding, "more")) fputc('\n', out);
}

static void render_findings(FILE *out, const json_t *findings, bool colour) {
  size_t shown = json_array_size(findings);
  bool lacks_lines = false;
  JSON_EACH (finding, findings) {
    if (finding_index < MOST_FINDINGS_SHOWN) render_finding(out, finding, colour);
    const json_t *site = json_array_get(json_object_get(finding, "sites"), 0);
    lacks_lines |= json_object_get(site, "instruction") && !json_object_get(site, "file");
  }
  if (shown > MOST_FINDINGS_SHOWN)
    fprintf(out, "note: %s not shown; --json lists all\n", counted(shown - MOST_FINDINGS_SHOWN, "more finding").text);
  if (lacks_lines) fputs("note: compile with -g or -gline-tables-only to see source lines\n", out);
}

void render_terminal(FILE *out, const json_t *report, bool colour) {
  const struct palette *paint = &palettes[colour];
  json_t *safe = report_for_display(report, write_printable, 0);
  render_findings(out, json_object_get(safe, "findings"), colour);
  JSON_EACH (expectation, json_object_get(safe, "expectations")) {
    if (!number_at(expectation, "mismatches")) continue;
    fprintf(out, "%serror:%s ", paint->error, paint->reset);
    say_mismatch(out, expectation);
    fputs(" [wrong-output]\n", out);
  }
  say_coverage(out, safe);
  JSON_EACH (gap, json_object_get(safe, "gaps")) fprintf(out, "not checked: %s\n", text_at(gap, "message"));
  JSON_EACH (note, json_object_get(safe, "notes")) {
    if (json_is_string(note)) fprintf(out, "note: %s\n", json_string_value(note));
  }
  fprintf(out, "%s%s:%s ", report_exit_status(safe) ? paint->error : paint->good, text_at(safe, "outcome"),
          paint->reset);
  say_summary(out, safe);
  fputc('\n', out);
  json_decref(safe);
}
