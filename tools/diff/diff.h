// Compares two results of one launch, and gives each difference its likely cause. docs/hardware.md has the format.
#pragma once

#include "tools/report/report.h"

enum diff_verdict { DIFF_SAME, DIFF_DIFFERENT, DIFF_NOT_COMPARABLE };

struct diff_side {
  const char *name;
  enum report_source source;
  enum outcome outcome;
  enum ending ending;
  struct physical_device *device;
  struct report_settings *settings;
  struct consan_analysis *consan;
};

struct first_difference {
  i64 index;
  const char *a, *b;
};

struct difference {
  const char *what; // "outcome", "buffer" or "finding"
  const char *text, *cause, *explanation;
  const struct report_finding *evidence;

  const char *buffer;
  i64 count;
  struct first_difference *first;
  struct optional largest_ulps, largest_error;

  const char *only_in;
  const struct report_finding *finding;
};

struct sorted_findings {
  finding_list both, only_a, only_b;
};

// It points into the two reports.
struct diff {
  struct arena arena;
  enum diff_verdict verdict;
  struct diff_side *a, *b;
  VEC(struct difference) differences;
  struct sorted_findings *findings;
  text_list notes;
  const char *reason; // why they are not comparable
};
extern const struct layout diff_layout;

// A JSON report as it is, or a ConSan log as a report.
struct report *result_from_bytes(const struct blob *bytes, struct error *error);
struct report *result_read(const char *path, struct error *error);

// `names` are what it calls the two. The caller frees its arena.
struct diff diff_results(struct report *const results[2], const char *const names[2]);
json_t *diff_to_json(const struct diff *diff);
void render_diff(FILE *out, const struct diff *diff);
