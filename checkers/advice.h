// Mends in the words of the language that a kernel was written in.
#pragma once

#include "isa/program.h"

enum advice {
  ADVISE_BARRIER,
  ADVISE_HAND_OVER,
  ADVISE_STREAM_ORDER,
  ADVISE_ATOMIC_UPDATE,
  ADVISE_ONE_WRITER,
  ADVISE_SCALAR_INVALIDATE,
  ADVISE_FILL_BUFFER,
  // These follow the mend in assembly, and are "" for a kernel that was written in that.
  ADVISE_DEVICE_SCOPE,
  ADVISE_SYSTEM_SCOPE,
  ADVISE_ATOMIC_POLL,
};

// `program` may be NULL, for a copy or a fill.
const char *advice(const struct program *program, enum advice advice);
// It follows the mend in assembly too.
const char *fence_advice(const struct program *program, struct arena *arena, bool releases, enum scope scope);
