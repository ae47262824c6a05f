// Proves a hang in which memory goes round a cycle, as when waves poll under a lock, or give a semaphore back. It shows
// that in no order of the resident waves' accesses does any of them end.
#pragma once

#include "emu/standing.h"

// `budget` is in instructions. Once a proof is overdue it is enough that they cannot all end. On success `waves` has
// them all.
bool prove_cycle(const struct consan_device *machine, i64 budget, bool is_overdue, standing_list *waves);
