// A wave's private memory. As on the hardware, dword d of every lane lies together, so a spill is a plain copy.
// It grows as it is used, since most of a dynamic stack never is.
#pragma once

#include "isa/access.h"
#include "memmodel/garbage.h"

struct scratch {
  u32 *words;
  u32 dwords, capacity; // per lane
};

void scratch_access(struct scratch *scratch, const struct access *access, u32 lanes, const struct garbage *garbage);
