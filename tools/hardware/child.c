// Work in a child process with a time limit.
#include "tools/hardware/child.h"

#include "tools/hardware/consan_log.h"

#include "support/alloc.h"
#include "tools/common/input_limits.h"
#include "tools/common/text.h"
#include "tools/run/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECONDS_TO_DIE 10.0 // a process that is inside a wedged driver outlives SIGKILL

struct child_watch {
  pid_t child;
  int pipe, status;
  struct text_stream log;
  size_t kept;
};

// False if there was nothing to read.
static bool read_some(struct child_watch *watch, int milliseconds) {
  if (poll(&(struct pollfd){.fd = watch->pipe, .events = POLLIN}, 1, watch->pipe < 0 ? 1 : milliseconds) < 1)
    return false;
  char bytes[1 << 16];
  ssize_t got = read(watch->pipe, bytes, sizeof bytes);
  if (got > 0) {
    watch->kept += fwrite(bytes, 1, MIN((size_t)got, MAX_LOG_BYTES - watch->kept), watch->log.out);
  } else if (!got || errno != EINTR) {
    close(watch->pipe);
    watch->pipe = -1;
  }
  return got > 0;
}

static bool wait_for_end(struct child_watch *watch, f64 seconds) {
  for (f64 deadline = seconds_now() + seconds; waitpid(watch->child, &watch->status, WNOHANG) == 0;) {
    if (seconds_now() > deadline) return false;
    read_some(watch, 50);
  }
  return true;
}

static _Noreturn void be_the_child(void (*work)(void *context), void *context, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // a GPU fault aborts, and a campaign has thousands
  dup2(pipe, STDOUT_FILENO);
  dup2(pipe, STDERR_FILENO);
  work(context);
  exit(0);
}

bool run_child(void (*work)(void *context), void *context, f64 seconds, struct child_end *end, struct error *error) {
  *end = (struct child_end){0};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) return fail(error, "cannot make a pipe: %s", strerror(errno));
  fflush(NULL);
  struct child_watch watch = {.child = fork(), .pipe = ends[0]};
  if (!watch.child) be_the_child(work, context, ends[1]);
  if (watch.child < 0) fail(error, "cannot start a process: %s", strerror(errno));
  close(ends[1]);
  if (watch.child < 0) {
    close(ends[0]);
    return false;
  }
  text_begin(&watch.log);
  if (wait_for_end(&watch, seconds)) {
    end->how = WIFSIGNALED(watch.status) ? CHILD_SIGNALLED : CHILD_EXITED;
    end->number = WIFSIGNALED(watch.status) ? WTERMSIG(watch.status) : WEXITSTATUS(watch.status);
  } else {
    kill(watch.child, SIGKILL);
    end->how = wait_for_end(&watch, SECONDS_TO_DIE) ? CHILD_TIMED_OUT : CHILD_UNKILLABLE;
  }
  while (watch.kept < MAX_LOG_BYTES && read_some(&watch, 0)) {
  }
  if (watch.pipe >= 0) close(watch.pipe);
  struct blob log = {.bytes = (u8 *)text_end(&watch.log)};
  log.size = watch.log.size;
  end->log = log_as_shown(&log, error);
  blob_free(&log);
  return end->log;
}
