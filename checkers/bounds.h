// Accesses outside any allocation, inside a freed one, or past a kernel's LDS or scratch.
#pragma once

#include "checkers/checker.h"

extern const struct checker bounds_checker;

// Also for a stray access that stops the run, which is reported with the checker on or off.
void report_stray(struct findings *findings, const struct stray_event *event);
