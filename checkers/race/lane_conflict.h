// Lanes of one store that meet in one byte. The hardware does not say which of different values wins; and where each
// lane stores what it has made of the old value, all updates but one are lost.
#pragma once

#include "checkers/checker.h"

void check_lane_conflict(const struct check_context *context, const struct access_event *event);
