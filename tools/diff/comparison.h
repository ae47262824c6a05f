// What the parts of a diff share.
#pragma once

#include "tools/report/report.h"

struct side {
  const char *name;
  const json_t *report, *settings, *consan; // the last two may be NULL
  json_t *findings;                         // with the suppressed ones
  bool is_emulated;                         // with our checkers; a run through our HIP library shows none of them
  bool is_log;                              // so it tells nothing of the ending or the buffers
};

struct comparison {
  struct side sides[2];
  json_t *diff;
};

// `what` is "outcome", "buffer" or "finding".
json_t *add_difference(struct comparison *comparison, const char *what, const char *format, ...) PRINTF_LIKE(3, 4);

void compare_buffers(struct comparison *comparison);
void compare_findings(struct comparison *comparison);

// Each sets a difference's "cause" and "explanation", and "evidence" where a finding is that.
void explain_outcome(const struct comparison *comparison, json_t *difference);
void explain_buffer(const struct comparison *comparison, json_t *difference, bool may_be_rounding,
                    bool started_uninitialized);
void explain_finding(const struct comparison *comparison, json_t *difference, int side, json_t *finding);

bool is_lds_race(const json_t *finding);
