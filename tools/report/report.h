// The JSON report. It is made once from the device's findings, and every other form is rendered from it, so a merged
// or stored report renders like a fresh one. docs/reference.md has its fields.
#pragma once

#include "support/finding_kinds.h"
#include "tools/common/json.h"
#include "tools/options/options.h"

#define REPORT_FORMAT "consan-emu-report"
enum { REPORT_VERSION = 1 };

enum { EXIT_BAD_INPUT = 2 };

// A clean report with no dispatch and no finding. `source` is "emulated", "hardware", ...
json_t *report_create(const char *source);
json_t *report_from_device(const struct consan_report *results, const struct consan_options *settings);

// Adds a sentence to "notes", unless it is there.
void report_note(json_t *report, const char *format, ...) PRINTF_LIKE(2, 3);

// Records what ended the run early, unless something that takes precedence has. Other outcomes are ignored.
void report_stop(json_t *report, const char *outcome);
// Records something that was not checked, such as a process or what lay past a cap. `check` may be NULL.
void report_add_gap(json_t *report, const char *check, const char *name, const char *format, ...) PRINTF_LIKE(4, 5);

// The one place that sets "outcome": from what stopped the run, the errors, the output, a program's status and the
// gaps.
void report_decide(json_t *report);
bool report_has_known_outcome(const json_t *report);
int report_exit_status(const json_t *report);
const char *outcome_of_exit_status(int status); // "" if there is none
bool report_finished(const json_t *report);     // nothing stopped the run

bool finding_is_error(const json_t *finding);
bool finding_may_have_stopped(const json_t *report, const json_t *finding); // the run
struct short_text finding_rule(const json_t *finding); // "race/no-sync", or the kind where there is no cause
struct short_text code_object_identity(u64 hash);      // "fnv1a64:..."
