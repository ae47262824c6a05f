// The race rule of docs/races.md in its plainest form: every access is compared with every earlier one, byte by byte.
// Where the manual leaves the detector a choice, a pair has a strict verdict and a lenient one.
#pragma once

#include "tests/checkers/slow_order.h"

// The cause of the race between two touches of one byte, or NULL.
const char *slow_cause(const touch_list *touches, size_t first, size_t second, bool is_lenient);

// The first race on a byte, if it is one that the detector must report.
bool slow_first_race(const touch_list *touches, size_t *first, size_t *second);
