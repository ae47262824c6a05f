// --trace FILE. The trace grows in a nameless file, and takes its name only when it is whole.
#pragma once

#include "emu/consan_emu.h"
#include "support/error.h"

struct trace_file {
  int spool, problem; // an errno
};

// Points the settings at `file`, for one device.
bool trace_file_begin(struct trace_file *file, struct consan_options *settings, struct error *error);
bool trace_file_save(struct trace_file *file, struct consan_device *device, const char *path, struct error *error);
void trace_file_discard(struct trace_file *file); // either way; a zeroed one is fine
