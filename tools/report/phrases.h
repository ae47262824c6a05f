// The phrases that every form of report shares. Each writes the report's strings as they are, so a renderer passes a
// copy that is already safe for its medium.
#pragma once

#include "tools/report/model.h"

// reverse (gfx942), workgroup (0,0,0), LDS byte 1020; 4 times
void say_where(FILE *out, const struct report_finding *finding);
// "write by wave 3, lane 63", with the workgroup and the kernel where the finding's sites differ in them.
void say_actor(FILE *out, const struct report_finding *finding, const struct report_site *site);
// reverse.c:10, or the address without line tables. `frame` is the site's own, or a caller of it.
void say_frame(FILE *out, const struct report_site *site, const struct report_frame *frame);
static inline void say_position(FILE *out, const struct report_site *site) { say_frame(out, site, &site->frame); }
void say_positions(FILE *out, const struct report_finding *finding);      // reverse: reverse.c:10, reverse.c:12
void say_mismatch(FILE *out, const struct output_comparison *comparison); // how a buffer differs from what was expected
void say_summary(FILE *out, const struct report *report);                 // what follows the outcome's name
void say_outcome(FILE *out, const struct report *report);                 // the name and the summary

// What `say` writes, for the caller to free.
#define PHRASE_TEXT(say, ...)                                                                                          \
  ({                                                                                                                   \
    struct text_stream phrase;                                                                                         \
    say(text_begin(&phrase), __VA_ARGS__);                                                                             \
    text_end(&phrase);                                                                                                 \
  })
