// Ids for findings that survive a recompile.
#pragma once

#include "tools/common/json.h"

// Sets "id" in each finding of a list, so that no two are alike. Call it again after merging reports.
void assign_finding_ids(json_t *findings);

// Whether two ids are of findings at one place in the source.
bool same_source_finding(const char *id, const char *other);

// A new list of the errors and then the warnings, with one finding for each place in the source.
json_t *findings_to_show(const json_t *findings);
