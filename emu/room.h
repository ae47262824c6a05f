// Experiments that tell whether a hang is for want of room on the device.
#pragma once

#include "emu/standing.h"

// The seed has given the launch less room than the device has, and started it out of order. Would it end in order?
bool ends_if_started_in_order(const struct dispatch *dispatch);
// Would a workgroup that has not started change the word that one of these waves waits for?
bool is_helped_by_more_room(const struct dispatch *dispatch, const standing_list *waves);
