// --trace-wave: which wave it names, and how that wave's steps are printed.
#pragma once

#include "emu/consan_emu.h"
#include "support/error.h"

// "WAVE" or "X[,Y[,Z]]:WAVE". The steps go to standard error.
bool parse_traced_wave(const char *text, struct consan_trace *trace, struct error *error);
// Says so if a wave was named and has never run.
void tell_if_nothing_was_traced(const struct consan_trace *trace);
