// The code around a report's sites, which only the HTML page shows.
#pragma once

#include "loader/code_object.h"
#include "tools/common/json.h"

// Gives each site that lies in `object` a "listing", of three lists of instructions in the order of their addresses:
// "around" it, and the barriers, waits and cache operations "before" and "after" it, as far as the nearest barrier.
void report_add_listings(json_t *report, struct code_object *object);
void report_drop_listings(json_t *report);
