// Runs a device for somebody who is watching: a progress line on a terminal, and Ctrl-C.
#include "tools/run/progress.h"

#include "tools/common/text.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#define FIRST_LINE_SECONDS 1.0
#define LINE_SECONDS 0.2

static _Atomic int interrupted;

static void note_interrupt(UNUSED int number) { interrupted = 1; }

void catch_interrupts(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)},
            NULL);
}

bool interrupt_is_pending(void) { return interrupted; }

f64 seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (f64)now.tv_sec + (f64)now.tv_nsec * 1e-9;
}

bool run_with_progress(struct services *services) {
  struct consan_device *device = services->device;
  bool is_watched = isatty(STDERR_FILENO), has_line = false, was_cut = false;
  f64 start = seconds_now(), next_line = FIRST_LINE_SECONDS;
  while (services_advance(services) == CONSAN_BUSY) {
    if (interrupted) {
      was_cut = true;
      break;
    }
    f64 elapsed = is_watched ? seconds_now() - start : 0;
    if (elapsed < next_line) continue;
    next_line = elapsed + LINE_SECONDS;
    has_line = true;
    struct consan_progress progress = consan_progress(device);
    fprintf(stderr, "\r%s of %s, %s M instructions, %.0f s\033[K", grouped(progress.workgroups_done).text,
            counted(progress.workgroups_queued, "workgroup").text, grouped(progress.instructions / 1000000).text,
            elapsed);
  }
  // Work is left after Ctrl-C, or where a kernel waits for the host to do what we do not.
  consan_interrupt(device);
  if (has_line) fputs("\r\033[K", stderr);
  return !was_cut;
}
