// How many workgroups of a kernel one unit holds at once. A unit is a compute unit on GFX9, and a WGP later.
#pragma once

#include "emu/device.h"

struct occupancy {
  u32 groups;
  const char *limit; // what runs out first, as words
};

struct occupancy occupancy_of(const struct consan_kernel *kernel, u32 block, u32 dynamic_lds);
u32 named_barriers_of(const struct consan_kernel *kernel);
