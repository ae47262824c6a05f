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
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    struct sigaction before;
    if (numbers[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) || before.sa_handler != SIG_IGN) // as under nohup
      sigaction(numbers[i],
                &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)}, NULL);
  }
}

bool interrupt_is_pending(void) { return interrupted; }

f64 seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (f64)now.tv_sec + (f64)now.tv_nsec * 1e-9;
}

void show_progress(const struct consan_device *device, bool is_busy) {
  static struct {
    f64 start, next_line;
    bool is_asked, is_watched, has_line;
  } state;
  if (!state.is_asked) state = (__typeof__(state)){.is_asked = true, .is_watched = isatty(STDERR_FILENO)};
  if (!state.is_watched) return;
  if (!is_busy) {
    if (state.has_line) fputs("\r\033[K", stderr);
    state.start = state.has_line = 0;
    return;
  }
  if (!state.start) state.next_line = (state.start = seconds_now()) + FIRST_LINE_SECONDS;
  f64 now = seconds_now();
  if (now < state.next_line) return;
  state.next_line = now + LINE_SECONDS;
  state.has_line = true;
  struct consan_progress progress = consan_progress(device);
  if (progress.schedules_waiting)
    fprintf(stderr, "\r%s explored, %s waiting, %.0f s\033[K", counted(progress.schedules, "schedule").text,
            grouped(progress.schedules_waiting).text, now - state.start);
  else
    fprintf(stderr, "\r%s of %s, %s M instructions, %.0f s\033[K", grouped(progress.workgroups_done).text,
            counted(progress.workgroups_queued, "workgroup").text, grouped(progress.instructions / 1000000).text,
            now - state.start);
}

bool run_with_progress(struct services *services) {
  bool was_cut = false;
  while (!was_cut && services_advance(services) == CONSAN_BUSY) {
    was_cut = interrupted;
    show_progress(services->device, true);
  }
  // Work is left after Ctrl-C, or where a kernel waits for the host to do what we do not.
  consan_interrupt(services->device);
  show_progress(services->device, false);
  return !was_cut;
}
