// The pool hands out each item once, to workers that it has, and leaves them free to move.
#include "support/pool.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_ITEMS = 300 };

struct tally {
  atomic_uint calls[MOST_ITEMS + 1];
  atomic_uint workers; // a bit for each
};

static void count_call(void *context, u32 item, u32 worker) {
  struct tally *tally = context;
  tally->calls[MIN(item, MOST_ITEMS)]++;
  tally->workers |= 1U << worker;
}

Test(pool, every_item_is_taken_once_whatever_the_numbers_of_items_and_threads) {
  for (u32 threads = 1; threads <= 5; threads++) {
    struct pool *pool = pool_create(threads);
    for (u32 count = 0; count < MOST_ITEMS; count += 1 + count / 4) {
      struct tally tally = {0};
      pool_share(pool, count, count_call, &tally);
      for (u32 item = 0; item <= MOST_ITEMS; item++) cr_assert_eq(tally.calls[item], item < count);
      cr_assert_lt(tally.workers, 1U << threads);
    }
    pool_destroy(pool);
  }
}

struct placement {
  atomic_uint arrived;
  cpu_set_t cores[2];
};

static void note_cores(void *context, u32 worker) {
  struct placement *placement = context;
  sched_getaffinity(0, sizeof(cpu_set_t), &placement->cores[worker]);
  for (placement->arrived++; placement->arrived < 2;) sched_yield();
}

Test(pool, a_worker_may_use_every_core_that_the_caller_may) {
  struct pool *pool = pool_create(2);
  struct placement placement = {0};
  pool_run(pool, note_cores, &placement);
  cr_assert(CPU_EQUAL(&placement.cores[0], &placement.cores[1]));
  pool_destroy(pool);
}
