// A report's life and its verdict.
#include "tools/report/report.h"

#include <inttypes.h>

enum { REPORT_VERSION = 1 };

static const int exit_statuses[] = {[OUTCOME_CLEAN] = 0,       [OUTCOME_WRONG_OUTPUT] = 5, [OUTCOME_DIAGNOSED] = 1,
                                    [OUTCOME_TIMEOUT] = 6,     [OUTCOME_FAULT] = 4,        [OUTCOME_HANG] = 3,
                                    [OUTCOME_DEVICE_LOST] = 8, [OUTCOME_UNSUPPORTED] = 7};

struct report *report_copy(const struct report *report, text_writer *writer) {
  struct report *copy = NEW(struct report);
  struct arena arena = {0};
  layout_copy_to(copy, &arena, &report_layout, report, writer);
  copy->arena = arena;
  return copy;
}

struct report *report_create(enum report_source source) {
  return report_copy(&(struct report){.source = source}, write_utf8);
}

void report_destroy(struct report *report) {
  if (report) arena_free(&report->arena);
  free(report);
}

json_t *report_to_json(const struct report *report, bool with_internal) {
  json_t *document = json_document(REPORT_FORMAT, REPORT_VERSION);
  json_object_update_new(document, layout_to_json(&report_layout, report, with_internal));
  return document;
}

struct report *report_from_json(const json_t *document, struct error *error) {
  struct report *report = NEW(struct report);
  if (check_document(document, REPORT_FORMAT, REPORT_VERSION, error) &&
      layout_from_json(report, &report->arena, &report_layout, document, error))
    return report;
  report_destroy(report);
  return NULL;
}

int report_exit_status(const struct report *report) { return exit_statuses[report->outcome]; }

enum outcome outcome_of_exit_status(int status) {
  for (enum outcome outcome = 0; outcome < COUNT_OF(exit_statuses); outcome++)
    if (exit_statuses[outcome] == status) return outcome;
  return OUTCOME_CLEAN;
}

void add_note(struct arena *arena, text_list *notes, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *text = format_values(format, values);
  va_end(values);
  if (!has_text(notes, text)) add_text(arena, notes, text);
  free(text);
}

void report_stop(struct report *report, enum outcome outcome) {
  if (outcome >= OUTCOME_TIMEOUT) report->stopped_by = MAX(report->stopped_by, outcome);
}

void report_interrupt(struct report *report) {
  report->interrupted = true;
  report_stop(report, OUTCOME_TIMEOUT);
}

void report_add_gap(struct report *report, const char *check, const char *name, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *message = format_values(format, values);
  va_end(values);
  bool is_new = true;
  VEC_EACH (gap, &report->gaps) is_new &= !same_text(gap->name, name) || !same_text(gap->message, message);
  if (is_new) REPORT_ADD(report, &report->gaps, gap_layout, (struct report_gap){check, name, message});
  free(message);
}

void report_decide(struct report *report) {
  bool has_error = false, is_wrong = report->output == OUTPUT_WRONG || report->exit_status.value;
  VEC_EACH (finding, &report->findings) has_error |= finding_is_error(finding);
  report->outcome = report->stopped_by   ? report->stopped_by
                    : has_error          ? OUTCOME_DIAGNOSED
                    : is_wrong           ? OUTCOME_WRONG_OUTPUT
                    : report->gaps.count ? OUTCOME_UNSUPPORTED
                                         : OUTCOME_CLEAN;
}

bool finding_may_have_stopped(const struct report *report, const struct report_finding *finding) {
  bool has_faulted = report->outcome == OUTCOME_FAULT || report->stopped_by == OUTCOME_FAULT;
  return finding_kind_has(finding->kind, NULL, FINDING_STOPS_RUN | (has_faulted ? FINDING_MAY_FAULT : 0));
}

struct short_text finding_rule(const struct report_finding *finding) {
  return short_format("%s%s%s", finding->kind, *finding->cause ? "/" : "", finding->cause);
}

const struct report_site *site_at(const struct report_finding *finding, size_t index) {
  static const struct report_site blank = {.role = "",
                                           .kernel = "",
                                           .argument_name = "",
                                           .tensor = "",
                                           .configuration = "",
                                           .code_object = "",
                                           .instruction = "",
                                           .frame = {.function = "", .file = "", .directory = "", .source = ""}};
  return index < finding->sites.count ? &finding->sites.items[index] : &blank;
}

bool in_one_workgroup(const struct report_site *a, const struct report_site *b) {
  return same_optional(a->dispatch, b->dispatch) && same_triple(a->workgroup, b->workgroup);
}

bool in_one_wave(const struct report_site *a, const struct report_site *b) {
  return in_one_workgroup(a, b) && same_optional(a->wave, b->wave);
}

i64 count_sum(i64 a, i64 b) { return (i64)MIN((u64)a + (u64)b, INT64_MAX); }

struct short_text code_object_identity(u64 hash) { return short_format("fnv1a64:%016" PRIx64, hash); }
