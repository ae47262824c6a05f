// A pipe is not read to its end beforehand, since in CI it may never have one. For each run a process feeds what has
// been read so far, and then more, which it keeps.
#include "tools/cli/same_input.h"

#include "support/alloc.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void same_input_open(struct same_input *input) {
  *input = (struct same_input){.start = lseek(STDIN_FILENO, 0, SEEK_CUR)};
  if (input->start < 0 && !isatty(STDIN_FILENO)) input->spool = tmpfile();
}

// It ends only between two steps, when the run has closed its end, so nothing that it has read is lost.
static _Noreturn void feed(int spool, int out) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  char bytes[4096];
  for (off_t at = 0;;) {
    ssize_t count = pread(spool, bytes, sizeof bytes, at);
    if (count > 0) {
      if (write(out, bytes, (size_t)count) != count) _exit(0);
      at += count;
      continue;
    }
    struct pollfd files[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = out}};
    if (poll(files, COUNT_OF(files), -1) < 0 || files[1].revents) _exit(0);
    count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count <= 0 || pwrite(spool, bytes, (size_t)count, at) != count) _exit(0);
  }
}

int same_input_begin(struct same_input *input) {
  if (input->start >= 0) lseek(STDIN_FILENO, input->start, SEEK_SET);
  if (!input->spool) return STDIN_FILENO;
  int channel[2];
  if (pipe2(channel, O_CLOEXEC) || (input->feeder = fork()) < 0) out_of_memory();
  close(channel[!!input->feeder]);
  if (!input->feeder) feed(fileno(input->spool), channel[1]);
  return input->file = channel[0];
}

void same_input_end(struct same_input *input) {
  if (!input->spool) return;
  close(input->file);
  waitpid(input->feeder, NULL, 0);
}

void same_input_close(struct same_input *input) {
  if (input->spool) fclose(input->spool);
}
