// The log of ConSan, AMD's concurrency sanitizer, in both of its generations and among a program's other output.
#pragma once

#include "tools/common/json.h"

#define CONSAN_MARKER "[rocjitsu-dbi-hooks] ConSan "

// A log as a terminal or a web page has shown it: without colour codes, carriage returns and no-break spaces.
char *log_as_shown(const struct blob *bytes, struct error *error);

// Adds one process's clean text to *log, which starts as NULL and stays so until some text has a ConSan record.
void consan_log_read(json_t **log, const char *text);

// Gives a report the log's "findings", and "consan": its "engine", the "code_objects" that it names, whether it is
// "complete" and, if not, the "problem". An incomplete analysis does not leave the outcome clean.
void consan_log_apply(const json_t *log, json_t *report);
