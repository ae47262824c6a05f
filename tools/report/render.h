// The forms of a report. Each takes the report as it is, and makes its strings safe itself.
#pragma once

#include "tools/report/model.h"

void render_terminal(FILE *out, const struct report *report, bool colour);
// One finding as the terminal shows it, from a report_for_display.
void render_finding(FILE *out, const struct report_finding *finding, bool colour);

// `input` is the file that was run, which stands for a place that is not known.
void render_sarif(FILE *out, const struct report *report, const char *input);
void render_junit(FILE *out, const struct report *report);
void render_html(FILE *out, const struct report *report);
