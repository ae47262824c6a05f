// The race detector. It is exact: every access is judged, byte by byte. docs/race-detector.md explains its parts.
#pragma once

#include "checkers/checker.h"

extern const struct checker race_checker;
