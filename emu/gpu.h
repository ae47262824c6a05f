// One GPU of a machine: its target, and how much its units hold. A unit is a compute unit on GFX9, and a WGP later.
#pragma once

#include "emu/machine.h"

// How many workgroups of a kernel one empty unit holds at once.
struct occupancy {
  u32 groups;
  const char *limit; // what runs out first, as words
};

struct occupancy occupancy_of(const struct consan_kernel *kernel, u32 block, u32 dynamic_lds);
u32 named_barriers_of(const struct consan_kernel *kernel);

// The running launch, queued before this one, that leaves no unit of their GPU room for one of its workgroups; or NULL.
// Where several do so together, it is the last of them.
const struct dispatch *launch_in_the_way(const struct dispatch *dispatch);
