// The report for a terminal, in the manner of a compiler's diagnostics.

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

static void render_frame(FILE *out, const struct palette *paint, const char *lead, const struct report_site *site,
                         const struct report_frame *frame) {
  fprintf(out, "    %s%s", paint->faint, lead);
  say_frame(out, site, frame);
  fprintf(out, "%s%s%s\n", *frame->source ? " | " : "", paint->reset, frame->source);
}

static void render_host(FILE *out, const struct palette *paint, const char *lead, const frame_list *stack) {
  enum { MOST_FRAMES = 3 };
  for (size_t i = 0; i < MIN(stack->count, MOST_FRAMES); i++)
    if (!i || stack->items[i].line) render_frame(out, paint, i ? "called from " : lead, NULL, &stack->items[i]);
}

static void render_origin(FILE *out, const struct palette *paint, const struct report_finding *finding,
                          const struct report_site *site) {
  const struct report_site *last = last_site(finding);
  bool is_launch = site->pc.is_set;
  if (site != last && same_optional(site->dispatch, last->dispatch) && is_launch) return;
  struct short_text lead = !is_launch ? short_format("at ")
                           : same_optional(site_at(finding, 0)->stream, last->stream)
                               ? short_format("launched at ")
                               : short_format("launched in stream %d at ", (int)site->stream.value);
  render_host(out, paint, lead.text, &site->host);
  if (*site->configuration) fprintf(out, "    %swith %s%s\n", paint->faint, site->configuration, paint->reset);
}

static void render_sites(FILE *out, const struct palette *paint, const struct report_finding *finding,
                         const site_list *sites) {
  size_t width = 0;
  VEC_EACH (site, sites) {
    char *actor = PHRASE_TEXT(say_actor, finding, site);
    width = MAX(width, strnlen(actor, 60));
    free(actor);
  }
  VEC_EACH (site, sites) {
    char *actor = PHRASE_TEXT(say_actor, finding, site);
    if (!site->pc.is_set) {
      fprintf(out, "  %s\n", actor);
    } else {
      fprintf(out, "  %-*s   %s%s%s\n", (int)width, actor, paint->code, site->instruction, paint->reset);
      render_frame(out, paint, "", site, &site->frame);
      VEC_EACH (frame, &site->inlined_into) render_frame(out, paint, "inlined into ", site, frame);
    }
    if (sites == &finding->sites) render_origin(out, paint, finding, site);
    free(actor);
  }
}

void render_finding(FILE *out, const struct report_finding *finding, bool colour) {
  const struct palette *paint = &palettes[colour];
  fprintf(out, "%s%s:%s %s%s%s [%s]\n  ", finding_is_error(finding) ? paint->error : paint->warning,
          severity_names[finding->severity], paint->reset, paint->bold, finding->message, paint->reset,
          finding_rule(finding).text);
  say_where(out, finding);
  fputs("\n\n", out);
  render_sites(out, paint, finding, &finding->sites);
  if (finding->chain.count) fputs("\n  between them:\n", out);
  render_sites(out, paint, finding, &finding->chain);
  if (finding->allocated_at.count) fputs("\n  the buffer:\n", out);
  render_host(out, paint, "allocated at ", &finding->allocated_at);
  render_host(out, paint, "freed at ", &finding->freed_at);
  if (finding->sites.count) fputc('\n', out);
  if (*finding->detail) fprintf(out, "  %s\n", finding->detail);
  if (*finding->schedule) fprintf(out, "  Found under another schedule than the first: %s\n", finding->schedule);
  if (*finding->compiler) fprintf(out, "  %s\n", finding->compiler);
  if (*finding->more) fprintf(out, "  %s\n", finding->more);
  if (*finding->fix) fprintf(out, "  %sfix:%s %s\n", paint->good, paint->reset, finding->fix);
  if (*finding->detail || *finding->fix || *finding->more) fputc('\n', out);
}

static void render_findings(FILE *out, const finding_list *findings, bool colour) {
  bool lacks_lines = false;
  VEC_EACH (finding, findings) {
    if (finding - findings->items < MOST_FINDINGS_SHOWN) render_finding(out, finding, colour);
    lacks_lines |= *site_at(finding, 0)->instruction && !*site_at(finding, 0)->frame.file;
  }
  if (findings->count > MOST_FINDINGS_SHOWN)
    fprintf(out, "note: %s not shown; --json lists all\n",
            counted(findings->count - MOST_FINDINGS_SHOWN, "more finding").text);
  if (lacks_lines) fputs("note: compile with -g or -gline-tables-only to see source lines\n", out);
}

// A line for each engine, unless the default one ran alone.
static void render_coverage(FILE *out, const struct report *report) {
  VEC_EACH (engine, &report->coverage) {
    bool is_default = same_text(engine->engine, engine_names[CONSAN_INLINE_SHADOW]) && engine->exact;
    if (is_default && report->coverage.count == 1) return;
    fprintf(out, "%-13s  %s; checked %s of %s accesses (%.3g%%)\n", engine->engine,
            counted((u64)engine->findings, "finding").text, grouped((u64)engine->checked).text,
            grouped((u64)engine->accesses).text,
            engine->accesses ? 100 * (f64)engine->checked / (f64)engine->accesses : 100);
  }
}

void render_terminal(FILE *out, const struct report *report, bool colour) {
  const struct palette *paint = &palettes[colour];
  struct report *safe = report_for_display(report, write_printable, 0);
  render_findings(out, &safe->findings, colour);
  VEC_EACH (comparison, &safe->expectations) {
    if (!comparison->mismatches) continue;
    fprintf(out, "%serror:%s ", paint->error, paint->reset);
    say_mismatch(out, comparison);
    fputs(" [wrong-output]\n", out);
  }
  render_coverage(out, safe);
  VEC_EACH (gap, &safe->gaps) fprintf(out, "not checked: %s\n", gap->message);
  VEC_EACH (note, &safe->notes) fprintf(out, "note: %s\n", *note);
  fprintf(out, "%s%s:%s ", report_exit_status(safe) ? paint->error : paint->good, outcome_names[safe->outcome],
          paint->reset);
  say_summary(out, safe);
  fputc('\n', out);
  report_destroy(safe);
}
