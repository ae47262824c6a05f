// Worker threads that all run one function together with the caller, and sleep in between.
#pragma once

#include "support/base.h"

enum { MOST_THREADS = 256 };

typedef void pool_task(void *context, u32 worker);

// How many threads to use where `wanted` were asked for; 0 asks for one per core.
u32 pool_size_for(u32 wanted);
// `threads` includes the caller, who is worker 0. There are fewer if the system refuses some.
struct pool *pool_create(u32 threads);
void pool_destroy(struct pool *pool);
// Returns when the caller's own call has, and that of each worker that joined in before then. A worker that is
// late stays out, so tasks take their work from a shared list.
void pool_run(struct pool *pool, pool_task *task, void *context);

// Calls `each` once for every item below `count`. A worker starts on its own stretch of them, so that from call to call
// it finds their memory in its cache, and then helps the others.
typedef void pool_item(void *context, u32 item, u32 worker);
void pool_share(struct pool *pool, u32 count, pool_item *each, void *context);
