// The rows of one campaign, gathered from folders.
#pragma once

#include "tools/campaign/results.h"

struct gathering {
  json_t *plan;
  json_t *rows[VENUE_COUNT]; // by name. A venue has none of its rows, or all
};

// Call gathering_free either way.
bool gather(struct gathering *gathering, const char *const *folders, size_t count, struct error *error);
void gathering_free(struct gathering *gathering);

static inline const json_t *gathered_row(const struct gathering *gathering, struct row_key key) {
  return json_object_get(gathering->rows[key.venue], row_name(key).text);
}
