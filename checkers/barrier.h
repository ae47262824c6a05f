// Barriers that are used against their rules: signals and waits that do not pair up, waves that meet at different
// barriers, and named barriers that are not set up.
#pragma once

#include "checkers/checker.h"

extern const struct checker barrier_checker;
