// Ids for findings that survive a recompile.
#pragma once

#include "tools/common/json.h"

// Sets "id" in each finding of a list, so that no two are alike. Call it again after merging reports.
void assign_finding_ids(json_t *findings);

// The part of an id that all findings at one place in the source share.
struct short_text source_id(const char *id);

// A new object that gives, for the source id of each finding whose source can be read, an id made from its text.
json_t *text_ids_of(const json_t *findings);

// A lost update is a special case of another cause, by which ids and suppressions know it too.
const char *broad_cause(const json_t *finding);
