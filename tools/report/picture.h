// The pictures of the HTML report: a race's timeline, and who waits for whom in a hang.
#pragma once

#include "tools/report/model.h"

// `finding` is from a report_for_display. Writes one element, or nothing for a kind that has no picture.
void render_picture(FILE *out, const struct report_finding *finding);
void render_arrow_heads(FILE *out); // once for a page
