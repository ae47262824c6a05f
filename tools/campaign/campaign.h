// A campaign: workloads, the faults that fit them, and what is expected of each, all fixed before anything runs.
// docs/campaigns.md has the formats.
#pragma once

#include "tools/common/json.h"
#include "tools/faults/faults.h"
#include "tools/launch/launch.h"
#include "tools/options/options.h"

#define SPEC_FORMAT "consan-emu-campaign"
enum { SPEC_VERSION = 1 };

struct workload {
  char *name; // shared by its launches for several targets
  struct launch launch;
  u64 budget; // in wave instructions, for a run with a fault
};

// What one process runs in one go, for every seed: a workload as it is, or with one fault.
struct subject {
  size_t workload;
  struct patch patch; // empty for a control
  u64 pc;             // of the site
};

struct campaign {
  json_t *spec;
  word_list words; // of the spec's options, then of the command line's
  struct options settings;
  VEC(struct workload) workloads;
  VEC(struct subject) subjects; // in the order of the plan's: the controls come first
  json_t *plan;
};

// From a spec file, a launch file or a file of code. Call campaign_free either way.
bool campaign_read(struct campaign *campaign, const struct options *options, struct error *error);
// The step of campaign_read that checks `spec` and reads its settings, before any launch file is opened.
bool campaign_take_spec(struct campaign *campaign, const struct options *options, struct error *error);
bool campaign_plan(struct campaign *campaign, struct error *error);
void campaign_free(struct campaign *campaign);

// Whether each pattern that `rule` has for a member of `subject` matches it.
bool rule_matches(const json_t *rule, const json_t *subject);

// Makes the plan, then runs those of the shard's rows that the output folder lacks.
bool campaign_run(struct campaign *campaign, const struct options *options, struct error *error);

// Adds what happened to a row: "reached", "execution", "output", "buffers" and "diagnosis".
bool emulate_trial(json_t *row, const struct campaign *campaign, const struct subject *subject,
                   const struct launch *launch, u32 trial, struct error *error);
// Likewise, but for "reached", which a GPU does not tell.
bool hardware_trial(json_t *row, const struct options *options, const struct launch *launch, struct error *error);
