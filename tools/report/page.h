// The frame of a self-contained HTML page: no script, and nothing that is fetched.
#pragma once

#include <stdio.h>

// `title` is markup already. The styles have a light and a dark form, and these classes for any page: card, badge
// (with good, bad or warn), faint and scroll.
void page_begin(FILE *out, const char *title);
void page_end(FILE *out);
