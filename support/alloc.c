// Heap memory that never comes back NULL.
#include "support/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) _Noreturn void out_of_memory(void) { abort(); }

static void *checked(void *memory) {
  if (!memory) out_of_memory();
  return memory;
}

void *allocate(size_t bytes) { return checked(calloc(1, MAX(bytes, 1))); }
void *allocate_raw(size_t bytes) { return checked(malloc(MAX(bytes, 1))); }
void *allocate_aligned_raw(size_t bytes) { return checked(aligned_alloc(64, round_up(MAX(bytes, 1), 64))); }
void *allocate_aligned(size_t bytes) { return memset(allocate_aligned_raw(bytes), 0, bytes); }
void *reallocate(void *memory, size_t bytes) { return checked(realloc(memory, MAX(bytes, 1))); }
char *copy_text(const char *text) { return checked(strdup(text)); }

char *format_text(const char *format, ...) {
  char *text;
  va_list values;
  va_start(values, format);
  int length = vasprintf(&text, format, values);
  va_end(values);
  return checked(length < 0 ? NULL : text);
}
