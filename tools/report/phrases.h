// The phrases that every form of report shares. Each writes the report's strings as they are, so a renderer passes a
// copy that is already safe for its medium.
#pragma once

#include "tools/common/json.h"

typedef void phrase(FILE *out, const json_t *subject);

void say_where(FILE *out, const json_t *finding); // reverse (gfx942), workgroup (0,0,0), LDS byte 1020; 4 times
// "write by wave 3, lane 63", with the workgroup and the kernel where the finding's sites differ in them.
void say_actor(FILE *out, const json_t *finding, const json_t *site);
void say_position(FILE *out, const json_t *frame);       // reverse.c:10, or the address without line tables
void say_positions(FILE *out, const json_t *finding);    // reverse: reverse.c:10, reverse.c:12
void say_mismatch(FILE *out, const json_t *expectation); // how a buffer differs from what was expected
void say_summary(FILE *out, const json_t *report);       // what follows the outcome's name
void say_outcome(FILE *out, const json_t *report);       // the name and the summary

char *phrase_text(phrase *say, const json_t *subject); // for the caller to free
