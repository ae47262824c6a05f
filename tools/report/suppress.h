// Known findings: --suppress reads them, and --write-baseline writes today's. docs/reference.md has the format.
#pragma once

#include "tools/report/model.h"

// A zeroed one is empty and ready.
struct suppressions {
  struct arena arena;
  VEC(struct suppression) entries;
};
void suppressions_free(struct suppressions *suppressions);

// Appends the file's entries. A JSON report stands for its own baseline.
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);
bool suppressions_from_json(struct suppressions *suppressions, const json_t *document, const char *path,
                            struct error *error);

// Moves each finding that an entry matches among the suppressed ones, and notes which entries were used.
void suppressions_apply(struct suppressions *suppressions, struct report *report);
void suppressions_warn_of_unused(const struct suppressions *suppressions);

// A suppression file that matches each finding of the report, the suppressed ones included.
json_t *baseline_of(const struct report *report, bool reads_source);
