// Worker threads that spin for a moment between tasks, and then sleep.
#include "support/pool.h"

#include "support/alloc.h"

#include <ck_ec.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { OPEN = 1 << 30, SPINS = 4000 };

struct pool_member {
  _Alignas(64) atomic_uint next_item;
  u32 end_item;
  struct pool *pool;
  pthread_t thread;
  u32 number;
};

// The event counts only wake sleepers. What a task reads and writes is ordered by `inside`, which sanitizers can see.
struct pool {
  struct ck_ec32 started, left;
  atomic_uint inside; // how many workers run the task, plus OPEN while more may join
  atomic_bool closing;
  pool_task *task;
  void *context;
  cpu_set_t cores; // that the caller may use
  pid_t owner;
  u32 count;
  struct pool_member members[]; // the first is the caller
};

static int read_clock(UNUSED const struct ck_ec_ops *ops, struct timespec *now) {
  return clock_gettime(CLOCK_MONOTONIC, now);
}

static void sleep_on(UNUSED const struct ck_ec_wait_state *state, const u32 *word, u32 expected,
                     const struct timespec *deadline) {
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void wake(UNUSED const struct ck_ec_ops *ops, const u32 *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static const struct ck_ec_ops futexes = {
    .gettime = read_clock, .wait32 = sleep_on, .wake32 = wake, .busy_loop_iter = SPINS};
static const struct ck_ec_mode mode = {.ops = &futexes};

static bool join_in(struct pool *pool) {
  for (u32 inside = pool->inside; inside & OPEN;)
    if (atomic_compare_exchange_weak(&pool->inside, &inside, inside + 1)) return true;
  return false;
}

static void *serve(void *argument) {
  const struct pool_member *member = argument;
  struct pool *pool = member->pool;
  sched_setaffinity(0, sizeof pool->cores, &pool->cores);
  for (;;) {
    u32 started = ck_ec32_value(&pool->started);
    if (pool->closing) return NULL;
    if (join_in(pool)) {
      pool->task(pool->context, member->number);
      if (--pool->inside == 0) ck_ec32_inc(&pool->left, &mode);
    }
    ck_ec32_wait(&pool->started, &mode, started, NULL);
  }
}

u32 pool_size_for(u32 wanted) {
  cpu_set_t cores;
  if (!wanted) wanted = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (u32)CPU_COUNT(&cores);
  return MIN(wanted, MOST_THREADS);
}

// Linux may leave a new thread on its parent's core for milliseconds, which is much of a short run. So a worker starts
// on another, and is then free to move.
static void start_elsewhere(struct pool *pool, pthread_attr_t *attributes) {
  sched_getaffinity(0, sizeof pool->cores, &pool->cores);
  cpu_set_t others = pool->cores;
  CPU_CLR(sched_getcpu(), &others);
  if (CPU_COUNT(&others)) pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

struct pool *pool_create(u32 threads) {
  size_t bytes = sizeof(struct pool) + threads * sizeof(struct pool_member);
  struct pool *pool = allocate_aligned(bytes);
  pool->owner = getpid();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  start_elsewhere(pool, &attributes);
  // Signals are for the program's own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pool->count = 1; pool->count < threads; pool->count++) {
    struct pool_member *member = &pool->members[pool->count];
    *member = (struct pool_member){.pool = pool, .number = pool->count};
    if (pthread_create(&member->thread, &attributes, serve, member)) break;
    pthread_setname_np(member->thread, "consan-emu"); // the HIP library tells ours from the program's
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return pool;
}

void pool_destroy(struct pool *pool) {
  if (!pool) return;
  pool->closing = true;
  ck_ec32_inc(&pool->started, &mode);
  // A forked child has none of the threads.
  for (u32 i = 1; i < pool->count && pool->owner == getpid(); i++) pthread_join(pool->members[i].thread, NULL);
  free(pool);
}

void pool_run(struct pool *pool, pool_task *task, void *context) {
  pool->task = task;
  pool->context = context;
  pool->inside = OPEN;
  ck_ec32_inc(&pool->started, &mode);
  task(context, 0);
  pool->inside -= OPEN;
  for (u32 left; left = ck_ec32_value(&pool->left), pool->inside;) ck_ec32_wait(&pool->left, &mode, left, NULL);
}

struct sharing {
  struct pool *pool;
  pool_item *each;
  void *context;
};

static void take_items(void *context, u32 worker) {
  const struct sharing *sharing = context;
  struct pool *pool = sharing->pool;
  for (u32 i = 0; i < pool->count; i++) {
    struct pool_member *member = &pool->members[(worker + i) % pool->count];
    for (u32 item; member->next_item < member->end_item && (item = member->next_item++) < member->end_item;)
      sharing->each(sharing->context, item, worker);
  }
}

void pool_share(struct pool *pool, u32 count, pool_item *each, void *context) {
  for (u64 i = 0; i < pool->count; i++) {
    atomic_store_explicit(&pool->members[i].next_item, (u32)divide_up(count * i, pool->count), memory_order_relaxed);
    pool->members[i].end_item = (u32)divide_up(count * (i + 1), pool->count);
  }
  pool_run(pool, take_items, &(struct sharing){pool, each, context});
}
