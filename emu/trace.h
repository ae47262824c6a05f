// Shows one wave's instructions, and the registers that they change, to the callback in the machine's options.
#pragma once

#include "checkers/checker.h"

extern const struct checker trace_checker;
