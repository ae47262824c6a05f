// Which scalar registers still matter. Compilers widen scalar loads, and what they add was never read by the program.
#pragma once

#include "isa/analysis/flow_graph.h"

// Sets memory.dead_dwords of each scalar load.
void find_dead_dwords(const struct flow_graph *graph);
