// The report as one HTML page: each finding's picture beside its source and disassembly.

#include "tools/report/page.h"
#include "tools/report/phrases.h"
#include "tools/report/picture.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <inttypes.h>

enum { SOURCE_CONTEXT = 3 };

static void render_line(FILE *out, bool is_here, const char *label, const char *text) {
  fprintf(out, "<div%s><i>%s</i>%s</div>", is_here ? " class=\"here\"" : "", label, text);
}

static void render_source(FILE *out, const struct report_site *site) {
  if (site->excerpt.count) fputs("<div class=\"code source\">", out);
  VEC_EACH (line, &site->excerpt)
    render_line(out, line->line == site->frame.line, short_format("%" PRId64, line->line).text, line->source);
  if (site->excerpt.count) fputs("</div>\n", out);
  VEC_EACH (frame, &site->inlined_into) {
    fputs("<p class=\"faint\">inlined into ", out);
    say_frame(out, site, frame);
    fprintf(out, " <code>%s</code></p>\n", frame->source);
  }
}

static void render_instruction(FILE *out, const struct report_site *site, const struct report_site *line) {
  render_line(out, same_optional(line->pc, site->pc), short_format("0x%" PRIx64, (u64)line->pc.value).text,
              line->instruction);
}

static void render_site(FILE *out, const struct report_finding *finding, const struct report_site *site) {
  fputs("<h3>", out);
  say_actor(out, finding, site);
  fputs(" <span class=\"faint\">", out);
  say_position(out, site);
  fputs("</span></h3>\n", out);
  if (!site->pc.is_set) return;
  render_source(out, site);
  fputs("<div class=\"code disassembly\">", out);
  if (!site->listing) render_instruction(out, site, site);
  else
    VEC_EACH (line, &site->listing->around) render_instruction(out, site, line);
  fputs("</div>\n", out);
}

static void render_title(FILE *out, const struct report_finding *finding) {
  fprintf(out, "<span class=\"badge %s\">%s</span> %s <code class=\"faint\">%s</code>",
          finding_is_error(finding) ? "bad" : "warn", severity_names[finding->severity], finding->message,
          finding_rule(finding).text);
}

// Time runs down, with a column for each wave.
static void render_schedule(FILE *out, const struct report_finding *finding) {
  if (*finding->schedule) fprintf(out, "<p>Found with <code>--schedule %s</code></p>\n", finding->schedule);
  if (!finding->steps.count) return;
  VEC(const struct report_site *) columns = {0};
  fputs("<div class=\"scroll\"><table class=\"schedule\">\n<tr><th>step", out);
  VEC_EACH (step, &finding->steps) {
    bool is_new = true;
    VEC_EACH (column, &columns) is_new &= !in_one_wave(*column, step);
    if (!is_new) continue;
    VEC_PUSH(&columns, step);
    fprintf(out, "<th>wave %" PRId64 " of workgroup (%s)", step->wave.value, triple_text(step->workgroup).text);
  }
  VEC_EACH (step, &finding->steps) {
    fprintf(out, "\n<tr><td>%td", step - finding->steps.items + 1);
    VEC_EACH (column, &columns) {
      fputs("<td>", out);
      if (!in_one_wave(*column, step)) continue;
      fprintf(out, "%s <span class=\"faint\">", step->role);
      say_position(out, step);
      fputs("</span>", out);
    }
  }
  fputs("\n</table></div>\n", out);
  VEC_FREE(&columns);
}

static void render_card(FILE *out, const struct report_finding *finding) {
  fprintf(out, "<section class=\"card finding\" id=\"%s\">\n<h2>", finding->id);
  render_title(out, finding);
  fputs("</h2>\n<p class=\"faint\">", out);
  say_where(out, finding);
  fprintf(out, "; id <code>%s</code></p>\n", finding->id);
  const char *paragraphs[] = {finding->detail, finding->compiler, finding->more};
  for (size_t i = 0; i < COUNT_OF(paragraphs); i++)
    if (*paragraphs[i]) fprintf(out, "<p>%s</p>\n", paragraphs[i]);
  if (*finding->fix) fprintf(out, "<p><b class=\"good\">Fix:</b> %s</p>\n", finding->fix);
  render_schedule(out, finding);
  fputs("<div class=\"sides\">\n", out);
  render_picture(out, finding);
  fputs("<div>\n", out);
  VEC_EACH (site, &finding->sites) {
    render_site(out, finding, site);
    VEC_EACH (frame, &site->host) {
      fputs(frame != site->host.items ? "<p class=\"faint\">called from " : "<p class=\"faint\">from the host at ",
            out);
      say_frame(out, site, frame);
      fputs("</p>\n", out);
    }
  }
  fputs("</div>\n</div>\n</section>\n", out);
}

static void render_list(FILE *out, const char *heading, const finding_list *findings, bool with_links) {
  fprintf(out, "<nav class=\"card\">\n<h2>%s</h2>\n", heading);
  VEC_EACH (finding, findings) {
    fputs("<p>", out);
    render_title(out, finding);
    if (with_links) fprintf(out, " <a href=\"#%s\">", finding->id);
    else fputc(' ', out);
    say_positions(out, finding);
    fprintf(out, "%s <span class=\"faint\">%s</span></p>\n", with_links ? "</a>" : "", finding->reason);
  }
  fputs("</nav>\n", out);
}

static void render_dispatches(FILE *out, const struct report *report) {
  fputs("<section class=\"card scroll\">\n<h2>What ran</h2>\n<table>\n<tr><th>kernel<th>target<th>grid<th>block"
        "<th>launches<th>wave instructions<th>schedules\n",
        out);
  VEC_EACH (dispatch, &report->dispatches) {
    struct schedule_count schedules = dispatch->schedules ? *dispatch->schedules : (struct schedule_count){0};
    fprintf(out, "<tr><td><code>%s</code><td>%s<td>%s<td>%s<td>%s<td>%s<td>%s%s\n", dispatch->kernel, dispatch->target,
            triple_text(dispatch->grid).text, triple_text(dispatch->block).text,
            grouped((u64)dispatch->launches.value).text, grouped((u64)dispatch->instructions.value).text,
            grouped((u64)MAX(schedules.tried, 1)).text, schedules.complete ? ", complete" : "");
  }
  fputs("</table>\n", out);
  const struct report_settings *settings = report->settings;
  if (settings) {
    fprintf(out, "<p class=\"faint\">Seed %" PRId64 ", memory model %s, %s registers; checks:", settings->seed,
            settings->memory_model, settings->registers);
    VEC_EACH (check, &settings->checks) fprintf(out, " %s", *check);
    fputs(settings->checks.count ? "</p>\n" : " none</p>\n", out);
  }
  fputs("</section>\n", out);
}

static void render_heading(FILE *out, const struct report *report) {
  fprintf(out, "<h1>consan-emu <span class=\"badge %s\">%s</span></h1>\n<p>",
          report_exit_status(report) ? "bad" : "good", outcome_names[report->outcome]);
  say_summary(out, report);
  fputs("</p>\n", out);
  VEC_EACH (expectation, &report->expectations) {
    if (!expectation->mismatches) continue;
    fputs("<p class=\"card\"><span class=\"badge bad\">wrong-output</span> ", out);
    say_mismatch(out, expectation);
    fputs("</p>\n", out);
  }
  VEC_EACH (gap, &report->gaps) fprintf(out, "<p>Not checked: %s</p>\n", gap->message);
  VEC_EACH (note, &report->notes) fprintf(out, "<p class=\"faint\">Note: %s</p>\n", *note);
}

void render_html(FILE *out, const struct report *report) {
  struct report *safe = report_for_display(report, write_markup, SOURCE_CONTEXT);
  page_begin(out, short_format("consan-emu: %s", outcome_names[safe->outcome]).text);
  render_arrow_heads(out);
  render_heading(out, safe);
  if (safe->findings.count > 1) render_list(out, "Findings", &safe->findings, true);
  VEC_EACH (finding, &safe->findings) render_card(out, finding);
  if (safe->suppressed.count) render_list(out, "Suppressed", &safe->suppressed, false);
  render_dispatches(out, safe);
  page_end(out);

  report_destroy(safe);
}
