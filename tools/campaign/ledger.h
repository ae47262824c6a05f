// The ledger: the rows of one campaign, from any number of folders, checked and counted.
#pragma once

#include "tools/common/json.h"

#define LEDGER_FORMAT "consan-emu-ledger"
enum { LEDGER_VERSION = 1, ENOUGH_TRIALS = 30 };

// Refuses rows that are missing, stale, damaged or mixed, by name.
json_t *ledger_create(const char *const *folders, size_t count, struct error *error);
bool ledger_holds(const json_t *ledger); // every control is clean, and every expectation met

// The ledger for people: a list of sections, each with a "title", and any of "text", "header" and "rows".
json_t *ledger_sections(const json_t *ledger, size_t most_listed);

typedef void ledger_renderer(FILE *out, const json_t *ledger);
ledger_renderer render_ledger_text, render_ledger_markdown, render_ledger_html;
