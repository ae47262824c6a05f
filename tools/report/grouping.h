// One finding for one cause. A finding that stands for several has them all, itself included, as its pairs.
#pragma once

#include "tools/report/model.h"

// Groups the findings, and the suppressed ones, and puts the most urgent first.
void report_group(struct report *report);
// Appends each finding to `all`, or else each of its pairs. They share what they point to.
void add_ungrouped(struct arena *arena, finding_list *all, const finding_list *findings);
