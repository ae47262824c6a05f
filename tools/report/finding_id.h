// Ids for findings that survive a recompile.
#pragma once

#include "tools/report/model.h"

// Gives each finding of a list an id, so that no two are alike. Call it again after merging reports.
void assign_finding_ids(struct arena *arena, finding_list *findings);

// The part of an id that all findings at one place in the source share.
struct short_text source_id(const char *id);

// For each finding, the source id that its source text gives; "" where that cannot be read.
text_list text_ids_of(struct arena *arena, const finding_list *findings);

// A lost update is a special case of another cause, by which ids and suppressions know it too.
const char *broad_cause(const struct report_finding *finding);
