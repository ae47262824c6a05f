// One finding for one cause. A finding that stands for several has them all, itself included, in "pairs".
#pragma once

#include "tools/common/json.h"

// Groups "findings" and "suppressed", and puts the most urgent first.
void report_group(json_t *report);
// Appends each finding to `all`, or else each of its pairs as a whole finding.
void add_ungrouped(json_t *all, const json_t *findings);
