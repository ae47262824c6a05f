// C++ symbol names as a person wrote them.
#pragma once

#include "support/arena.h"

// Gives `symbol` itself where it is not a mangled name, or where the result would pass 16 KiB.
const char *demangle(struct arena *arena, const char *symbol);
