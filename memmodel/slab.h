// The 2 MiB slabs from which ROCm's device library hands out a kernel's small blocks (ockl, dm.cl).
#pragma once

#include "memmodel/memory.h"

// The lanes that touch neither the slab's own records nor a single block that is in use.
u64 slab_stray_lanes(const struct allocation *slab, const struct access *access);
