// Large zeroed memory that costs nothing until it is touched.
#pragma once

#include "support/base.h"

enum { HUGE_PAGE = 2 << 20 };

// NULL if there is not that much. `dense` says that most of it will be used, which makes huge pages worth having.
void *pages_allocate(size_t bytes, bool dense);
void pages_free(void *pages, size_t bytes);
