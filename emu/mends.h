// Which findings one change would mend.
#pragma once

#include "checkers/findings.h"
#include "emu/consan_emu.h"

// Sets each finding's `mend`, from any that it or its checker has given, to a number that depends only on the code and
// the findings. A `fix` that it extends lives in `arena`.
void find_shared_mends(struct arena *arena, struct kept_finding **kept, struct consan_finding *findings, size_t count);
