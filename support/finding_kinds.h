// The table of the kinds of finding. A new kind or cause is one row in finding_kinds.c, and a section in
// docs/findings.md.
#pragma once

#include "support/base.h"

enum finding_trait {
  FINDING_STOPS_RUN = 1 << 0,  // nothing after it was checked, so it cannot be suppressed
  FINDING_MAY_FAULT = 1 << 1,  // it stops the run where a GPU would fault
  FINDING_NO_VERDICT = 1 << 2, // it speaks of the run and not of the kernel, so --strict leaves it alone
  FINDING_IS_RACE = 1 << 3,    // two accesses that lack an order
  FINDING_ON_READER = 1 << 4,  // of a race: the step that is missing is the second wave's
  FINDING_FIRST = 1 << 5,      // it is the usual cause of other findings, so it is listed before them
};

struct finding_kind {
  const char *kind, *cause; // the row with no cause stands for the kind as a whole
  const char *summary;
  u32 traits;          // a cause has those of its kind too
  const char *check;   // of a kind: the word of --check that finds it, or NULL
  const char *effect;  // of a kind: how it can make two runs differ, or NULL
  const char *missing; // of a race: the step that is missing
};

// The kinds that most surely have their `effect` come first. NULL past the last.
const struct finding_kind *finding_kind_at(size_t index);
// `cause` may be NULL or "". A stored report may have a cause or a kind that this release lacks: the first gets the
// row of its kind, and the second a row with no traits.
const struct finding_kind *finding_kind_of(const char *kind, const char *cause);
bool finding_kind_has(const char *kind, const char *cause, enum finding_trait trait);
