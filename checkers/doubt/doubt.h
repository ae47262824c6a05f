// Doubtful values: unwritten bytes and registers, what a lane reads from an inactive one, and what a suspect gives
// (suspects.h). Compilers read such values all the time: padding, the other fields of a word, what a select then drops.
// So a read is no finding. The bits are followed through registers, LDS and scratch, and reported when they decide a
// branch, a lane mask or an address, go into an atomic, or are stored to global memory other than as padding.
//
// A wave runs at full speed until it reads a doubtful bit, and then goes through trials.h to the end of its block.
#pragma once

#include "checkers/checker.h"

extern const struct checker doubt_checker;
// For launches that run unchecked, with the first one's slot: it only notes what they write.
extern const struct checker written_checker;
