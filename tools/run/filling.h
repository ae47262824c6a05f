// Gives a launch's buffers their first values, on several threads where they are large.
#pragma once

#include "tools/run/results.h"

// The caller's thread first runs `meanwhile`, which must leave the buffers' bytes alone. 0 threads are one per core.
void fill_buffers(const struct launch_memory *memory, const struct launch *launch, u32 threads,
                  void (*meanwhile)(void *), void *context);
