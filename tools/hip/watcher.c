// A thread for what no call of the program's would do: it runs work that the host waits for by polling memory or on a
// callback, and it writes the report when a signal is about to end the process.
#include "tools/hip/memory.h"
#include "tools/hip/places.h"

#include <execinfo.h>

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_PATIENCE_MS = 200, LATER_PATIENCE_MS = 1, STALLED_SECONDS = 10 };

static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
static const int requests[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGXCPU, SIGPIPE};

static sem_t wake;
static pid_t watched;
static atomic_int fatal_signal;
static atomic_bool has_crashed;
static struct {
  u64 address;
  void *stack[16];
  int depth;
} crash;
static atomic_ulong activity; // calls and rounds

void watcher_note_activity(void) { atomic_fetch_add_explicit(&activity, 1, memory_order_relaxed); }

static void die_of(int number) {
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, NULL);
  raise(number);
}

static void on_request(int number, UNUSED siginfo_t *cause, UNUSED void *context) {
  if (getpid() != watched || atomic_exchange(&fatal_signal, number)) die_of(number);
  sem_post(&wake);
  // In a call, this thread must go on to give up the lock. Elsewhere it goes no further than it would have.
  for (unsigned long before = 0; !caller.holds_lock; sleep(STALLED_SECONDS)) {
    if (before == activity) die_of(number); // it may hold a lock of libc's that the watcher needs
    before = activity;
  }
}

static void on_crash(int number, siginfo_t *cause, void *context) {
  if (caller.holds_lock) die_of(number);
  if (!atomic_exchange(&has_crashed, true) && number == SIGSEGV && cause->si_code > 0) {
    crash.address = (uintptr_t)cause->si_addr;
    crash.depth = backtrace(crash.stack, COUNT_OF(crash.stack));
  }
  on_request(number, cause, context);
}

static void report_device_pointer(void) {
  enum { HANDLER_FRAMES = 2 }; // ours, and the one that returns from a signal
  struct consan_finding finding = finding_at("invalid-host-access", crash.address);
  if (!finding.buffer || crash.depth <= HANDLER_FRAMES) return;
  // That frame stands at the instruction itself, and not after a call.
  crash.stack[HANDLER_FRAMES] = (u8 *)crash.stack[HANDLER_FRAMES] + 1;
  finding.sites =
      &(struct consan_site){.role = "access by the host",
                            .kernel = "the host",
                            .origin = place_of_stack(crash.stack + HANDLER_FRAMES, (u32)crash.depth - HANDLER_FRAMES)};
  finding.message = finding.freed_at ? "the host touches memory that has been freed"
                                     : "the host touches memory that only the device can";
  finding.fix =
      "copy it with hipMemcpy, or allocate it with hipHostMalloc or hipMallocManaged and wait before the access";
  process_add_report(finding_in_call(finding, 0));
}

// A GPU would have begun the queued work before the crash, and it may hold the cause.
static void report_and_die(void) {
  if (crash.address) report_device_pointer();

  if (has_crashed ? !run_toward(NULL, UINT64_MAX) : !run_toward(NULL, 1)) consan_interrupt(runtime.device);
  process_write_report();
  die_of(fatal_signal);
}

static void *watch(UNUSED void *data) {
  long patience = FIRST_PATIENCE_MS;
  for (unsigned long before = 0;;) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + patience * 1000000;
    sem_timedwait(&wake, &(struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000});
    runtime_lock();
    bool is_watched_by_host = runtime.has_work && (runtime.host_blocks || runtime.callbacks_pending);
    if (is_watched_by_host && before == activity) {
      patience = LATER_PATIENCE_MS; // the schedule depends on time from here on anyway
      while (!fatal_signal && !run_toward(NULL, 1)) {
        u64 rounds = runtime.rounds;
        runtime_pause(20);
        if (rounds != runtime.rounds) break; // a waiting thread has taken over
      }
    }
    if (fatal_signal) report_and_die();
    before = activity;
    runtime_unlock();
  }
  return NULL;
}

static void catch_unless_handled(int number, void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction before;
  if (!sigaction(number, NULL, &before) && before.sa_handler == SIG_DFL)
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_RESTART | SA_SIGINFO}, NULL);
}

void watcher_start(void) {
  watched = getpid();
  backtrace(crash.stack, 1); // the first call loads a library, which a signal handler must not

  sem_init(&wake, 0, 0);
  start_thread(watch, NULL);
  for (size_t i = 0; i < COUNT_OF(crashes); i++) catch_unless_handled(crashes[i], on_crash);
  for (size_t i = 0; i < COUNT_OF(requests); i++) catch_unless_handled(requests[i], on_request);
}
