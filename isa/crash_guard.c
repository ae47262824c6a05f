// A task that shares the caller's memory but not its signal handlers, while the caller waits.
#include "isa/crash_guard.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20 };

// glibc's own names. The sanitizers wrap the usual ones, and would take this task for a forked process.
int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

struct task {
  void (*run)(void *context);
  void *context;
  bool has_returned;
};

void abandon_guarded_run(void) {
  for (;;) syscall(SYS_exit, 0);
}

static void on_crash(UNUSED int number) { abandon_guarded_run(); }

static void set_blocked_signals(u64 blocked, u64 *before) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, before, sizeof blocked);
}

static int run_task(void *argument) {
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
  struct task *task = argument;
  u64 blocked = ~0ULL;
  for (size_t i = 0; i < COUNT_OF(crashes); i++) {
    __sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, NULL);
    blocked &= ~(1ULL << (crashes[i] - 1));
  }
  set_blocked_signals(blocked, NULL);
  task->run(task->context);
  task->has_returned = true;
  return 0;
}

enum guarded run_guarded(void (*run)(void *context), void *context) {
  struct task task = {run, context, false};
  u8 *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return GUARDED_NOT_STARTED;
  u64 blocked;
  set_blocked_signals(~0ULL, &blocked);
  pid_t child = __clone(run_task, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_FILES, &task);
  if (child > 0) waitpid(child, NULL, __WCLONE);
  set_blocked_signals(blocked, NULL);
  munmap(stack, STACK_BYTES);
  return child < 0 ? GUARDED_NOT_STARTED : task.has_returned ? GUARDED_RETURNED : GUARDED_CRASHED;
}
