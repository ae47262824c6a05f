// The code around a report's sites, which only the HTML page shows.
#pragma once

#include "loader/code_object.h"
#include "tools/report/model.h"

// Gives each site that lies in `object` its listing.
void report_add_listings(struct report *report, struct code_object *object);
