// The ledger's sections as text, Markdown and HTML. Each form gets a copy whose strings are already safe for it.
#include "support/alloc.h"
#include "tools/campaign/ledger.h"

#include <string.h>

enum { MOST_LISTED = 20 };

static json_t *safe_sections(const json_t *ledger, size_t most_listed, text_writer *writer) {
  json_t *sections = ledger_sections(ledger, most_listed), *safe = json_rewritten(sections, writer);
  json_decref(sections);
  return safe;
}

// In characters, not bytes.
static int width_of(const json_t *cell) {
  int width = 0;
  for (const char *c = json_string_value(cell); c && *c; c++) width += ((u8)*c & 0xc0) != 0x80;
  return width;
}

static void print_aligned(FILE *out, const json_t *row, const int *widths) {
  JSON_EACH (cell, row)
    fprintf(out, "  %s%*s", json_string_value(cell),
            cell_index + 1 < json_array_size(row) ? widths[cell_index] - width_of(cell) : 0, "");
  fputc('\n', out);
}

void render_ledger_text(FILE *out, const json_t *ledger) {
  json_t *sections = safe_sections(ledger, MOST_LISTED, write_printable);
  JSON_EACH (section, sections) {
    const json_t *header = json_object_get(section, "header"), *rows = json_object_get(section, "rows");
    if (section_index) fprintf(out, "\n%s\n", text_at(section, "title"));
    fprintf(out, "%s\n", text_at(section, "text"));
    int *widths = allocate((json_array_size(header) + 1) * sizeof *widths);
    JSON_EACH (heading, header) {
      widths[heading_index] = width_of(heading);
      JSON_EACH (row, rows)
        widths[heading_index] = MAX(widths[heading_index], width_of(json_array_get(row, heading_index)));
    }
    if (json_array_size(rows)) fputc('\n', out), print_aligned(out, header, widths);
    JSON_EACH (row, rows) print_aligned(out, row, widths);
    free(widths);
  }
  json_decref(sections);
}

static void write_markdown(FILE *out, const char *text) {
  char *printable = rewritten(write_printable, text);
  for (const char *c = printable; *c; c++) {
    bool is_within_word =
        *c == '_' && c > printable && c[-1] != ' ' && c[-1] != '_' && c[1] && c[1] != ' ' && c[1] != '_';
    if (strchr("\\`*_[]<>|&~", *c) && !is_within_word) fputc('\\', out);
    fputc(*c, out);
  }
  free(printable);
}

static void print_cells(FILE *out, const json_t *row, const char *before, const char *after, const char *end) {
  JSON_EACH (cell, row) fprintf(out, "%s%s%s", before, json_string_value(cell), after);
  fputs(end, out);
}

void render_ledger_markdown(FILE *out, const json_t *ledger) {
  json_t *sections = safe_sections(ledger, MOST_LISTED, write_markdown);
  JSON_EACH (section, sections) {
    const json_t *header = json_object_get(section, "header"), *rows = json_object_get(section, "rows");
    fprintf(out, "%s %s\n\n%s\n", section_index ? "\n##" : "#", text_at(section, "title"), text_at(section, "text"));
    if (!json_array_size(rows)) continue;
    fputc('\n', out);
    print_cells(out, header, "| ", " ", "|\n");
    for (size_t i = 0; i < json_array_size(header); i++) fputs("|---", out);
    fputs("|\n", out);
    JSON_EACH (row, rows) print_cells(out, row, "| ", " ", "|\n");
  }
  json_decref(sections);
}

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>consan-emu "
    "ledger</title>\n<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
    "body { max-width: 84em; margin: 2em auto; padding: 0 1em }\n"
    "div { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .25em .7em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }\n"
    ".rate { white-space: nowrap; background: linear-gradient(90deg, #3a75 var(--rate), #d551 var(--rate)) }\n"
    "</style>\n";

// "1,200/2,400 ..." is shaded by half. Negative for any other cell.
static f64 rate_in(const char *cell) {
  f64 parts[2] = {0};
  size_t part = 0;
  for (; *cell && *cell != ' '; cell++) {
    if (*cell >= '0' && *cell <= '9') parts[part] = parts[part] * 10 + (*cell - '0');
    else if (*cell == '/' && !part) part++;
    else if (*cell != ',') return -1;
  }
  return parts[1] > 0 ? parts[0] / parts[1] : -1;
}

void render_ledger_html(FILE *out, const json_t *ledger) {
  json_t *sections = safe_sections(ledger, SIZE_MAX, write_markup);
  fputs(page_head, out);
  JSON_EACH (section, sections) {
    const json_t *rows = json_object_get(section, "rows");
    int level = section_index ? 2 : 1;
    fprintf(out, "<h%d>%s</h%d>\n<p>%s</p>\n", level, text_at(section, "title"), level, text_at(section, "text"));
    if (!json_array_size(rows)) continue;
    fputs("<div><table>\n<tr>", out);
    print_cells(out, json_object_get(section, "header"), "<th scope=\"col\">", "</th>", "</tr>\n");
    JSON_EACH (row, rows) {
      fputs("<tr>", out);
      JSON_EACH (cell, row) {
        f64 rate = rate_in(json_string_value(cell));
        if (rate < 0) fprintf(out, "<td>%s</td>", json_string_value(cell));
        else fprintf(out, "<td class=\"rate\" style=\"--rate: %.0f%%\">%s</td>", 100 * rate, json_string_value(cell));
      }
      fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
  }
  fputs("</html>\n", out);
  json_decref(sections);
}
