// Seeded kernels whose waves all run the same loads and stores, on rows, tiles, broadcasts and swizzles of LDS and of
// three buffers. A barrier or a wait is left out here and there.
#pragma once

#include "isa/target.h"

#include <stdio.h>

enum { TILE_BUFFERS = 3, TILE_BUFFER_BYTES = 128 << 10, TILE_GROUPS = 18, MOST_TILE_ITEMS = 256 };

// Writes the kernel `k<seed>`, which takes the buffers' addresses.
void generate_tile_kernel(const struct target *target, u64 seed, FILE *assembly);
