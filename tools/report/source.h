// The source text that a report's sites point at. It is read when a report is rendered and never stored in one,
// since it depends on the machine.
#pragma once

#include "tools/common/json.h"

// Where a site's or a frame's file is, as compiled. The caller frees it.
char *source_path(const json_t *frame);

// Where there is room for one position: the site, or the first place that it was inlined into, that is in the kernel's
// own file. So it is the line that calls atomicAdd, not one in HIP's headers.
const json_t *own_frame(const json_t *site);

// A copy of the report, made safe by `writer`, in which each site and frame whose file can be read has "source": its
// line. With `context`, a site also has "excerpt": the lines around it, each as [number, text].
json_t *report_for_display(const json_t *report, text_writer *writer, u32 context);
