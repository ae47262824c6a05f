// The source text that a report's sites point at. It is read when a report is rendered and never stored in one,
// since it depends on the machine.
#pragma once

#include "tools/report/model.h"

// Where a frame's file is, as compiled. The caller frees it.
char *source_path(const struct report_frame *frame);

// Where there is room for one position: the site's, or the first place that it was inlined into, that is in the
// kernel's own file. So it is the line that calls atomicAdd, not one in HIP's headers.
const struct report_frame *own_frame(const struct report_site *site);

// A copy of the report, made safe by `writer`, in which each frame whose file can be read has its source. With
// `context`, a site also has an excerpt: that many lines on either side.
struct report *report_for_display(const struct report *report, text_writer *writer, u32 context);
struct report *findings_for_display(const finding_list *findings, text_writer *writer);
