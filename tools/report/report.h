// The JSON report. It is made once from the device's findings, and every other form is rendered from it, so a merged
// or stored report renders like a fresh one. docs/reference.md has its fields.
#pragma once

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

// Sets "outcome" again after "findings", "output" or "exit_status" (a program's) have changed.
// An incomplete analysis by ConSan is never clean.
void report_decide(json_t *report);
// Raises "outcome" to `outcome`, unless what it has takes precedence.
void report_raise_outcome(json_t *report, const char *outcome);
bool report_has_known_outcome(const json_t *report);
int report_exit_status(const json_t *report);
const char *outcome_of_exit_status(int status); // "" if there is none
bool report_finished(const json_t *report);     // nothing stopped the run

bool finding_is_error(const json_t *finding);
bool finding_may_have_stopped(const json_t *report, const json_t *finding); // the run
struct short_text finding_rule(const json_t *finding); // "race/no-sync", or the kind where there is no cause
struct short_text code_object_identity(u64 hash);      // "fnv1a64:..."
