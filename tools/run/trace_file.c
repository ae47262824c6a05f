// --trace FILE: keeps a trace until it is whole.
#include "tools/run/trace_file.h"

#include "tools/common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void spool(void *context, const void *bytes, size_t size) {
  struct trace_file *file = context;
  for (size_t done = 0; done < size && !file->problem;) {
    ssize_t written = write(file->spool, (const u8 *)bytes + done, size - done);
    if (written >= 0) done += (size_t)written;
    else if (errno != EINTR) file->problem = errno;
  }
}

// Not a stream, whose buffer a user's program would copy when it forks.
bool trace_file_begin(struct trace_file *file, struct consan_options *settings, struct error *error) {
  FILE *nameless = tmpfile();
  *file = (struct trace_file){.spool = nameless ? fcntl(fileno(nameless), F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1};
  bool ok = file->spool > 0 || fail(error, "cannot make a temporary file for the trace: %s", strerror(errno));
  if (nameless) fclose(nameless);
  settings->write_trace = spool;
  settings->trace_context = file;
  return ok;
}

bool trace_file_save(struct trace_file *file, struct consan_device *device, const char *path, struct error *error) {
  consan_end_trace(device);
  if (file->problem)
    return fail(error, "cannot keep the trace for %s in a temporary file: %s", path, strerror(file->problem));
  struct output output;
  if (!output_open(&output, path, error)) return false;
  char piece[1 << 16];
  off_t at = 0;
  for (ssize_t size; (size = pread(file->spool, piece, sizeof piece, at)) > 0; at += size)
    fwrite(piece, 1, (size_t)size, output.stream);
  return output_close(&output, error);
}

void trace_file_discard(struct trace_file *file) {
  if (file->spool > 0) close(file->spool);
  *file = (struct trace_file){0};
}
