// One report from those of several processes.
#pragma once

#include "tools/common/json.h"

// Adds `part` to `report`. Equal launches and equal findings are counted together, and the earlier witness stays.
void report_merge(json_t *report, const json_t *part);
