// The log of ConSan, AMD's concurrency sanitizer, in both of its generations and among a program's other output.
#pragma once

#include "tools/report/model.h"

#define CONSAN_MARKER "[rocjitsu-dbi-hooks] ConSan "

// A log as a terminal or a web page has shown it: without colour codes, carriage returns and no-break spaces.
char *log_as_shown(const struct blob *bytes, struct error *error);

struct consan_log;

// Adds one process's clean text to *log, which starts as NULL and stays so until some text has a ConSan record.
void consan_log_read(struct consan_log **log, const char *text);
void consan_log_destroy(struct consan_log *log);

// Gives a report the log's findings and its analysis. An incomplete analysis does not leave the outcome clean.
void consan_log_apply(const struct consan_log *log, struct report *report);
