// Zeroed memory. A large block costs nothing until it is touched.
#pragma once

#include "support/base.h"

enum { HUGE_PAGE = 2 << 20 };

// NULL if there is not that much. It is on huge pages where it is large enough.
void *pages_allocate(size_t bytes);
void pages_free(void *pages, size_t bytes);

void *pages_allocate_at(u64 address, size_t bytes); // NULL if that is taken
void pages_free_at(void *pages, size_t bytes);
