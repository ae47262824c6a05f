// The report as one HTML page: each finding's picture beside its source and disassembly.
#include "tools/report/finding_id.h"
#include "tools/report/page.h"
#include "tools/report/phrases.h"
#include "tools/report/picture.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/source.h"

#include <inttypes.h>

enum { SOURCE_CONTEXT = 3 };

static void render_line(FILE *out, bool is_here, const char *label, const char *text) {
  fprintf(out, "<div%s><i>%s</i>%s</div>", is_here ? " class=\"here\"" : "", label, text ? text : "");
}

static void render_source(FILE *out, const json_t *site) {
  const json_t *excerpt = json_object_get(site, "excerpt");
  if (excerpt) fputs("<div class=\"code source\">", out);
  JSON_EACH (line, excerpt) {
    json_int_t number = json_integer_value(json_array_get(line, 0));
    render_line(out, number == number_at(site, "line"), short_format("%lld", number).text,
                json_string_value(json_array_get(line, 1)));
  }
  if (excerpt) fputs("</div>\n", out);
  JSON_EACH (frame, json_object_get(site, "inlined_into")) {
    fputs("<p class=\"faint\">inlined into ", out);
    say_position(out, frame);
    fprintf(out, " <code>%s</code></p>\n", text_at(frame, "source"));
  }
}

static void render_site(FILE *out, const json_t *finding, const json_t *site) {
  fputs("<h3>", out);
  say_actor(out, finding, site);
  fputs(" <span class=\"faint\">", out);
  say_position(out, site);
  fputs("</span></h3>\n", out);
  if (!json_object_get(site, "pc")) return;
  render_source(out, site);
  const json_t *around = json_object_get(json_object_get(site, "listing"), "around");
  fputs("<div class=\"code disassembly\">", out);
  if (!around) render_line(out, true, text_at(site, "pc"), text_at(site, "instruction"));
  JSON_EACH (line, around)
    render_line(out, text_is(line, "pc", text_at(site, "pc")), text_at(line, "pc"), text_at(line, "instruction"));
  fputs("</div>\n", out);
}

static void render_title(FILE *out, const json_t *finding) {
  fprintf(out, "<span class=\"badge %s\">%s</span> %s <code class=\"faint\">%s</code>",
          finding_is_error(finding) ? "bad" : "warn", text_at(finding, "severity"), text_at(finding, "message"),
          finding_rule(finding).text);
}

static size_t column_of(json_t *columns, const json_t *step) {
  struct short_text name = short_format("wave %d of workgroup (%s)", (int)number_at(step, "wave"),
                                        triple_text(json_object_get(step, "workgroup")).text);
  if (!json_object_get(columns, name.text)) set_number(columns, name.text, (i64)json_object_size(columns));
  return (size_t)number_at(columns, name.text);
}

// Time runs down, with a column for each wave.
static void render_schedule(FILE *out, const json_t *finding) {
  const json_t *steps = json_object_get(finding, "steps");
  if (*text_at(finding, "schedule"))
    fprintf(out, "<p>Found with <code>--schedule %s</code></p>\n", text_at(finding, "schedule"));
  if (!steps) return;
  json_t *columns = json_object();
  JSON_EACH (step, steps) column_of(columns, step);
  fputs("<div class=\"scroll\"><table class=\"schedule\">\n<tr><th>step", out);
  for (void *column = json_object_iter(columns); column; column = json_object_iter_next(columns, column))
    fprintf(out, "<th>%s", json_object_iter_key(column));
  JSON_EACH (step, steps) {
    fprintf(out, "\n<tr><td>%zu", step_index + 1);
    for (size_t column = 0; column < json_object_size(columns); column++) {
      fputs("<td>", out);
      if (column != column_of(columns, step)) continue;
      fprintf(out, "%s <span class=\"faint\">", text_at(step, "role"));
      say_position(out, step);
      fputs("</span>", out);
    }
  }
  fputs("\n</table></div>\n", out);
  json_decref(columns);
}

static void render_card(FILE *out, const json_t *finding) {
  fprintf(out, "<section class=\"card finding\" id=\"%s\">\n<h2>", text_at(finding, "id"));
  render_title(out, finding);
  fputs("</h2>\n<p class=\"faint\">", out);
  say_where(out, finding);
  fprintf(out, "; id <code>%s</code></p>\n", text_at(finding, "id"));
  static const char *const paragraphs[] = {"detail", "compiler", "more"};
  for (size_t i = 0; i < COUNT_OF(paragraphs); i++)
    if (*text_at(finding, paragraphs[i])) fprintf(out, "<p>%s</p>\n", text_at(finding, paragraphs[i]));
  if (*text_at(finding, "fix")) fprintf(out, "<p><b class=\"good\">Fix:</b> %s</p>\n", text_at(finding, "fix"));
  render_schedule(out, finding);
  fputs("<div class=\"sides\">\n", out);
  render_picture(out, finding);
  fputs("<div>\n", out);
  JSON_EACH (site, json_object_get(finding, "sites")) {
    render_site(out, finding, site);
    JSON_EACH (frame, json_object_get(site, "host")) {
      fputs(frame_index ? "<p class=\"faint\">called from " : "<p class=\"faint\">from the host at ", out);
      say_position(out, frame);
      fputs("</p>\n", out);
    }
  }
  fputs("</div>\n</div>\n</section>\n", out);
}

static void render_list(FILE *out, const char *heading, const json_t *findings, bool with_links) {
  fprintf(out, "<nav class=\"card\">\n<h2>%s</h2>\n", heading);
  JSON_EACH (finding, findings) {
    fputs("<p>", out);
    render_title(out, finding);
    if (with_links) fprintf(out, " <a href=\"#%s\">", text_at(finding, "id"));
    else fputc(' ', out);
    say_positions(out, finding);
    fprintf(out, "%s <span class=\"faint\">%s</span></p>\n", with_links ? "</a>" : "", text_at(finding, "reason"));
  }
  fputs("</nav>\n", out);
}

static void render_dispatches(FILE *out, const json_t *report) {
  fputs("<section class=\"card scroll\">\n<h2>What ran</h2>\n<table>\n<tr><th>kernel<th>target<th>grid<th>block"
        "<th>launches<th>wave instructions<th>schedules\n",
        out);
  JSON_EACH (dispatch, json_object_get(report, "dispatches")) {
    const json_t *schedules = json_object_get(dispatch, "schedules");
    fprintf(out, "<tr><td><code>%s</code><td>%s<td>%s<td>%s<td>%s<td>%s<td>%s%s\n", text_at(dispatch, "kernel"),
            text_at(dispatch, "target"), triple_text(json_object_get(dispatch, "grid")).text,
            triple_text(json_object_get(dispatch, "block")).text, grouped((u64)number_at(dispatch, "launches")).text,
            grouped((u64)number_at(dispatch, "instructions")).text,
            grouped((u64)MAX(number_at(schedules, "tried"), 1)).text,
            flag_at(schedules, "complete") ? ", complete" : "");
  }
  fputs("</table>\n", out);
  const json_t *settings = json_object_get(report, "settings");
  if (settings) {
    fprintf(out,
            "<p class=\"faint\">Seed %" PRId64 ", memory model %s, %s registers; checks:", number_at(settings, "seed"),
            text_at(settings, "memory_model"), text_at(settings, "registers"));
    JSON_EACH (check, json_object_get(settings, "checks")) fprintf(out, " %s", json_string_value(check));
    fputs(length_at(settings, "checks") ? "</p>\n" : " none</p>\n", out);
  }
  fputs("</section>\n", out);
}

static void render_heading(FILE *out, const json_t *report) {
  fprintf(out, "<h1>consan-emu <span class=\"badge %s\">%s</span></h1>\n<p>",
          report_exit_status(report) ? "bad" : "good", text_at(report, "outcome"));
  say_summary(out, report);
  fputs("</p>\n", out);
  JSON_EACH (expectation, json_object_get(report, "expectations")) {
    if (!number_at(expectation, "mismatches")) continue;
    fputs("<p class=\"card\"><span class=\"badge bad\">wrong-output</span> ", out);
    say_mismatch(out, expectation);
    fputs("</p>\n", out);
  }
  JSON_EACH (gap, json_object_get(report, "gaps")) fprintf(out, "<p>Not checked: %s</p>\n", text_at(gap, "message"));
  JSON_EACH (note, json_object_get(report, "notes")) {
    if (json_is_string(note)) fprintf(out, "<p class=\"faint\">Note: %s</p>\n", json_string_value(note));
  }
}

void render_html(FILE *out, const json_t *report) {
  json_t *safe = report_for_display(report, write_markup, SOURCE_CONTEXT);
  const json_t *findings = json_object_get(safe, "findings"), *suppressed = json_object_get(safe, "suppressed");

  page_begin(out, short_format("consan-emu: %s", text_at(safe, "outcome")).text);
  render_arrow_heads(out);
  render_heading(out, safe);
  if (json_array_size(findings) > 1) render_list(out, "Findings", findings, true);
  JSON_EACH (finding, findings) render_card(out, finding);
  if (json_array_size(suppressed)) render_list(out, "Suppressed", suppressed, false);
  render_dispatches(out, safe);
  page_end(out);

  json_decref(safe);
}
