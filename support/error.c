// An error's message, and the context that callers put before it.
#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error->message, sizeof error->message, format, values);
  va_end(values);
  return false;
}

bool fail_within(struct error *error, const char *format, ...) {
  struct error context, cause = *error;
  va_list values;
  va_start(values, format);
  vsnprintf(context.message, sizeof context.message, format, values);
  va_end(values);
  return fail(error, "%s: %s", context.message, cause.message);
}
