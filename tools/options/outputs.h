// The files that a command line asks to have written.
#pragma once

#include "tools/options/options.h"

// Refuses one that cannot be written, or that would replace an input or another output. To be asked before the run.
bool check_outputs(const struct options *options, struct error *error);

// Whether one of them is standard output, which must then hold nothing else.
bool standard_output_is_taken(const struct options *options);
