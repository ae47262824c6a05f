// A folder of results: plan.json, and a file for each row in emulated/ or hardware/. Each file is written whole or
// not at all and carries its checksum, so a campaign may be killed at any moment.
#pragma once

#include "emu/consan_emu.h"
#include "tools/common/json.h"

#define PLAN_FORMAT "consan-emu-campaign-plan"
#define ROW_FORMAT "consan-emu-campaign-row"
#define OTHER_CHECKS "other-checks" // in a row's "diagnosis", beside the engines
#define ON_HARDWARE "consan"        // likewise
enum { RESULTS_VERSION = 1, EXACT_ENGINES = 1 << CONSAN_INLINE_SHADOW | 1 << CONSAN_RECORD_REPLAY };

enum venue { VENUE_EMULATED, VENUE_HARDWARE, VENUE_COUNT };
extern const char *const venue_names[];

struct short_text checksum_of(const json_t *document); // of all but its "checksum"
void seal(json_t *document);

json_t *read_plan(const char *folder, struct error *error);
static inline json_t *plan_subject(const json_t *plan, size_t index) {
  return json_array_get(json_object_get(plan, "subjects"), index);
}
static inline bool is_control(const json_t *subject) { return !json_object_get(subject, "fault"); }
// How many rows a subject has. The seeds past the plan's "seeds" are for engines that need luck, so a fault that
// leaves every order in place goes without them.
u32 trials_of(const json_t *plan, const json_t *subject);

struct row_key {
  enum venue venue;
  size_t subject;
  u32 trial;
};
struct short_text row_name(struct row_key key); // within its venue's folder
char *row_path(const char *folder, struct row_key key);
json_t *row_create(const json_t *plan, struct row_key key);
// Refuses a row that is damaged, or is not this row of this plan.
json_t *read_row(const char *path, const json_t *plan, struct row_key key, struct error *error);

// Tells this executable from every other, since two builds of one version may differ in what they find.
const char *build_identity(void);
