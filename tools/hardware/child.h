// Work in a child process with a time limit, since a GPU runtime may abort, or hang for ever.
#pragma once

#include "tools/common/files.h"

struct child_end {
  enum { CHILD_EXITED, CHILD_SIGNALLED, CHILD_TIMED_OUT, CHILD_UNKILLABLE } how;
  int number; // the exit status, or the signal
  char *log;  // its standard output and error, as clean text, for the caller to free
};

// The caller has one thread. The child ends by exit(), so that libraries say what they keep for the end.
bool run_child(void (*work)(void *context), void *context, f64 seconds, struct child_end *end, struct error *error);
