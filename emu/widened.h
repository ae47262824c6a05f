// Compilers widen some accesses to the dword around them: a scalar load, and an atomic on a byte or a half with the
// load that seeds it. Such an access may stick out of its buffer, its view or LDS.
#pragma once

#include "isa/access.h"

// Whether a lane, whose access does not lie within [start, end), needs only the bytes that do.
bool is_widened_around(const struct access *access, u32 lane, u64 start, u64 end);
