// A report's life and its verdict. Every form is rendered from the same struct, so a merged or stored report renders
// like a fresh one.
#pragma once

#include "support/finding_kinds.h"
#include "tools/options/options.h"
#include "tools/report/model.h"

#define REPORT_FORMAT "consan-emu-report"

enum { EXIT_BAD_INPUT = 2 };

struct report *report_create(enum report_source source); // clean, with no dispatch and no finding
struct report *report_copy(const struct report *report, text_writer *writer);
void report_destroy(struct report *report);

json_t *report_to_json(const struct report *report, bool with_internal);
struct report *report_from_json(const json_t *document, struct error *error);

// A copy, in the report's arena, of a struct that is written in place.
#define REPORT_KEEP(report, layout, ...) layout_copy(&(report)->arena, &(layout), &__VA_ARGS__, write_utf8)
// Appends such a copy to one of the report's lists, and gives its address.
#define REPORT_ADD(report, list, layout, ...)                                                                          \
  (LIST_OPEN(&(report)->arena, list),                                                                                  \
   layout_copy_to(&(list)->items[(list)->count], &(report)->arena, &(layout), &__VA_ARGS__, write_utf8),               \
   &(list)->items[(list)->count++])

// Adds a sentence, unless it is there.
void add_note(struct arena *arena, text_list *notes, const char *format, ...) PRINTF_LIKE(3, 4);
#define REPORT_NOTE(report, ...) add_note(&(report)->arena, &(report)->notes, __VA_ARGS__)

// Records what ended the run early, unless something that takes precedence has. Other outcomes are ignored.
void report_stop(struct report *report, enum outcome outcome);
void report_interrupt(struct report *report);
// Records something that was not checked, such as a process or what lay past a cap. `check` may be NULL.
void report_add_gap(struct report *report, const char *check, const char *name, const char *format, ...)
    PRINTF_LIKE(4, 5);

// The one place that sets the outcome: from what stopped the run, the errors, the output, a program's status and the
// gaps.
void report_decide(struct report *report);
int report_exit_status(const struct report *report);
enum outcome outcome_of_exit_status(int status); // OUTCOME_CLEAN if there is none
static inline bool report_finished(const struct report *report) { return report->outcome < OUTCOME_TIMEOUT; }

static inline bool finding_is_error(const struct report_finding *finding) {
  return finding->severity == SEVERITY_ERROR;
}
bool finding_may_have_stopped(const struct report *report, const struct report_finding *finding); // the run
struct short_text finding_rule(const struct report_finding *finding); // "race/no-sync", or the kind alone
// A blank site stands in where there is none.
const struct report_site *site_at(const struct report_finding *finding, size_t index);
static inline const struct report_site *last_site(const struct report_finding *finding) {
  return site_at(finding, finding->sites.count - 1);
}
bool in_one_workgroup(const struct report_site *a, const struct report_site *b);
bool in_one_wave(const struct report_site *a, const struct report_site *b);

i64 count_sum(i64 a, i64 b);                      // which stops at the largest
struct short_text code_object_identity(u64 hash); // "fnv1a64:..."
