// Heap memory for bookkeeping, which never comes back NULL. Memory whose size a user chooses (files, buffers) is
// asked for with malloc or mmap, and its lack is an ordinary error.
#pragma once

#include "support/base.h"

#include <stdlib.h>

void *allocate(size_t bytes); // zeroed
void *allocate_raw(size_t bytes);
void *allocate_aligned(size_t bytes); // on a cache line, zeroed
void *allocate_aligned_raw(size_t bytes);
void *reallocate(void *memory, size_t bytes);
char *copy_text(const char *text);
char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);

#define NEW(type) ((type *)allocate(sizeof(type)))

// Called when the above cannot go on. The default aborts; a program defines its own to say why and exit.
_Noreturn void out_of_memory(void);
