// Compilers widen some accesses to the dword around them: a scalar load, and an atomic on a byte or a half with the
// load that seeds it. Such an access may stick out of its buffer, its view or LDS.
#pragma once

#include "memmodel/memory.h"

// Whether a lane, whose access does not lie within [start, end), needs only the bytes that do.
bool is_widened_around(const struct access *access, u32 lane, u64 start, u64 end);
// The same for a lane that starts in the allocation. What follows the host's own memory is not ours to change.
bool is_widened_past(const struct access *access, u32 lane, const struct allocation *allocation);
