// Which missing waits one instruction would mend.
#pragma once

#include "checkers/findings.h"
#include "emu/consan_emu.h"

// Gives them one `mend`, and names that instruction in the `fix` of each.
void find_shared_waits(struct arena *arena, struct kept_finding **kept, struct consan_finding *findings, size_t count);
