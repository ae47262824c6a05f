// What a report says of its engines: their settings, how much each has checked, and what each has found.
#pragma once

#include "emu/consan_emu.h"
#include "tools/common/json.h"

void add_engine_settings(json_t *settings, const struct consan_options *options);
// After the findings, which get their "engines" where several ran.
void report_coverage(json_t *report, const struct consan_report *results);

// A clean run that no exact engine has watched.
bool report_is_inconclusive(const json_t *report);
// A line for each engine, unless the default one ran alone.
void say_coverage(FILE *out, const json_t *report);
