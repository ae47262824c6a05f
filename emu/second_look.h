// Asks of a launch's provisional findings whether their values matter; see checkers/suspects.h.
#pragma once

#include "emu/dispatch.h"

bool has_provisional_findings(const struct consan_device *machine);
// When the launch has ended. Those that are shown to be harmless go, and the others stand.
void take_second_look(const struct dispatch *dispatch);
