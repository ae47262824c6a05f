// printf for a kernel, whose format and values arrive as bytes that cannot be trusted.
#pragma once

#include "support/base.h"

#include <stdio.h>

// Each value takes 8 bytes, and a string is stored in place, padded to 8. With a null `format`, the first of them is
// the format. Returns what printf would.
int device_printf(FILE *out, const char *format, const u8 *values, size_t size);
