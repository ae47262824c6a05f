// The JSON of a diff, version 1.
#include "tools/diff/diff.h"

static const char *const verdict_names[] = {"same", "different", "not-comparable", NULL};

// clang-format off
static const struct layout side_layout = LAYOUT(diff_side,
    FIELD(diff_side, name),
    CHOICE(diff_side, source, source_names, NEEDED),
    CHOICE(diff_side, outcome, outcome_names, NEEDED),
    CHOICE(diff_side, ending, ending_names),
    NESTED(diff_side, device, FIELD_OBJECT, device_layout),
    NESTED(diff_side, settings, FIELD_OBJECT, settings_layout),
    NESTED(diff_side, consan, FIELD_OBJECT, analysis_layout));

static const struct layout first_layout = LAYOUT(first_difference,
    FIELD(first_difference, index, NEEDED),
    FIELD(first_difference, a),
    FIELD(first_difference, b));

static const struct layout difference_layout = LAYOUT(difference,
    FIELD(difference, what),
    FIELD(difference, text),
    FIELD(difference, count),
    NESTED(difference, first, FIELD_OBJECT, first_layout),
    FIELD(difference, largest_ulps),
    FIELD(difference, largest_error),
    FIELD(difference, buffer),
    FIELD(difference, only_in),
    NESTED(difference, finding, FIELD_OBJECT, finding_layout),
    NESTED(difference, evidence, FIELD_OBJECT, finding_layout),
    FIELD(difference, cause),
    FIELD(difference, explanation));

static const struct layout sorted_layout = LAYOUT(sorted_findings,
    NESTED(sorted_findings, both, FIELD_LIST, finding_layout, NEEDED),
    NESTED(sorted_findings, only_a, FIELD_LIST, finding_layout, NEEDED),
    NESTED(sorted_findings, only_b, FIELD_LIST, finding_layout, NEEDED));

const struct layout diff_layout = LAYOUT(diff,
    CHOICE(diff, verdict, verdict_names, NEEDED),
    NESTED(diff, a, FIELD_OBJECT, side_layout),
    NESTED(diff, b, FIELD_OBJECT, side_layout),
    NESTED(diff, differences, FIELD_LIST, difference_layout, NEEDED),
    NESTED(diff, findings, FIELD_OBJECT, sorted_layout),
    FIELD(diff, notes),
    FIELD(diff, reason));
// clang-format on

json_t *diff_to_json(const struct diff *diff) {
  json_t *document = json_document("consan-emu-diff", 1);
  json_object_update_new(document, layout_to_json(&diff_layout, diff, false));
  return document;
}
