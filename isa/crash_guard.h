// Runs code that may crash, such as LLVM on a damaged instruction, so that the crash is an answer and not the end.
#pragma once

#include "support/base.h"

enum guarded { GUARDED_RETURNED, GUARDED_CRASHED, GUARDED_NOT_STARTED };

// `run` shares the caller's memory, so it must hold no lock where it may crash. It is no fork: its cost does not grow
// with the process, and the program's signal handlers, atfork handlers and calls of wait() never hear of it.
enum guarded run_guarded(void (*run)(void *context), void *context);

// For `run` and what it calls: ends it as a crash would.
_Noreturn void abandon_guarded_run(void);
