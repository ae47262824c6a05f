// What the parts of a diff share.
#pragma once

#include "tools/diff/diff.h"

struct side {
  const char *name;
  const struct report *report;
  const struct report_settings *settings; // blank where the report has none
  const struct consan_analysis *consan;   // or NULL
  finding_list findings;                  // with the suppressed ones
  bool is_emulated;                       // with our checkers; a run through our HIP library shows none of them
  bool is_log;                            // so it tells nothing of the ending or the buffers
};

struct comparison {
  struct side sides[2];
  struct diff diff;
};

#define DIFF_NOTE(comparison, ...) add_note(&(comparison)->diff.arena, &(comparison)->diff.notes, __VA_ARGS__)

// Its address holds until the next is added.
struct difference *add_difference(struct comparison *comparison, const char *what, const char *format, ...)
    PRINTF_LIKE(3, 4);

void compare_buffers(struct comparison *comparison);
void compare_findings(struct comparison *comparison);

// Each sets a difference's cause and explanation, and its evidence where a finding is that.
void explain_outcome(struct comparison *comparison, struct difference *difference);
void explain_buffer(struct comparison *comparison, struct difference *difference, bool may_be_rounding,
                    bool started_uninitialized);
void explain_finding(struct comparison *comparison, struct difference *difference, int side,
                     const struct report_finding *finding);

bool is_lds_race(const struct report_finding *finding);
