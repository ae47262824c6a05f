// One report from those of several processes.
#pragma once

#include "tools/report/model.h"

// Adds `part` to `report`. Equal launches and equal findings are counted together, and the earlier witness stays.
void report_merge(struct report *report, const struct report *part);
