// Errors travel up as values: a function that can fail returns false or NULL and fills the caller's `error`.
#pragma once

#include "support/base.h"

struct error {
  char message[1024];
};

// Both return false, so that `return fail(error, ...)` reads well.
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Puts "CONTEXT: " before the message that a callee left.
bool fail_within(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
