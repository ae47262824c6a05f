// From a finished report to all that the options ask for: known findings set aside, files written, the terminal told.
#pragma once

#include "tools/report/report.h"
#include "tools/report/suppress.h"

struct publisher {
  const struct options *options;
  struct suppressions suppressions;
};

// Before the run, so that a bad suppression file costs no time. Call publisher_free either way.
bool publisher_prepare(struct publisher *publisher, const struct options *options, struct error *error);
void publisher_free(struct publisher *publisher);

// Applies --suppress and decides the outcome. Once for each report.
void publisher_judge(struct publisher *publisher, struct report *report);
// Shows the report on standard error, then writes each file. It goes on after a failure, and returns the first.
bool publisher_write(struct publisher *publisher, const struct report *report, struct error *error);
