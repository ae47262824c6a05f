// Known findings: --suppress reads them, and --write-baseline writes today's. docs/reference.md has the format.
#pragma once

#include "tools/common/json.h"

// Appends the file's entries to the list `entries`. A JSON report stands for its own baseline.
bool suppressions_read(json_t *entries, const char *path, struct error *error);
bool suppressions_from_json(json_t *entries, const json_t *document, const char *path, struct error *error);

// Moves each finding that an entry matches from "findings" to "suppressed", and notes which entries were used.
void suppressions_apply(json_t *entries, json_t *report);
void suppressions_warn_of_unused(const json_t *entries);

// A suppression file that matches each finding of the report, the suppressed ones included.
json_t *baseline_of(const json_t *report, bool reads_source);
