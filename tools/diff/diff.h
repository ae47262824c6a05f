// Compares two results of one launch, and gives each difference its likely cause. docs/hardware.md has the format.
#pragma once

#include "tools/common/json.h"

// A JSON report as it is, or a ConSan log as a report whose "source" is "consan-log".
json_t *result_from_bytes(const struct blob *bytes, struct error *error);
json_t *result_read(const char *path, struct error *error);

// Its "verdict" is "same", "different" or "not-comparable". `names` are what it calls the two.
json_t *diff_results(json_t *const results[2], const char *const names[2]);
void render_diff(FILE *out, const json_t *diff);
