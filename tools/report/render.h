// The forms of a report. Each takes the JSON report as it is, and makes its strings safe itself.
#pragma once

#include "tools/common/json.h"

void render_terminal(FILE *out, const json_t *report, bool colour);
// One finding as the terminal shows it, from a report_for_display.
void render_finding(FILE *out, const json_t *finding, bool colour);

void render_sarif(FILE *out, const json_t *report);
void render_junit(FILE *out, const json_t *report);
void render_html(FILE *out, const json_t *report);
