// NumPy's .npy files (numpy.lib.format): versions 1 to 3, in either byte order and either element order.
#pragma once

#include "tools/launch/array.h"

bool is_npy(const struct blob *file);
bool is_npy_path(const char *path);

// Replaces the file in `blob` by its elements, little-endian and in C order.
bool npy_decode(struct blob *blob, struct shape *shape, struct error *error);

// Raw bytes, unless the path ends in .npy.
bool array_save(const char *path, const struct shape *shape, const u8 *bytes, struct error *error);
