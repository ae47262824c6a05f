// Lanes of one store that meet in one byte. The hardware does not say which of different values wins; and where each
// lane stores what it has made of the old value, all updates but one are lost.
#pragma once

#include "checkers/checker.h"

// `patterns` is the caller's to free, and starts as NULL.
struct harmless_pattern;
void check_lane_conflict(struct harmless_pattern **patterns, const struct check_context *context,
                         const struct access_event *event);
