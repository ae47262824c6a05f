// Text on its way in and out: numbers as users type and read them, and names made safe for where they are shown.
#pragma once

#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>

// Decimal, or hexadecimal after 0x. The whole text must be the number.
bool parse_count(const char *text, u64 least, u64 most, u64 *count, struct error *error);

// Small enough to return by value, so `grouped(n).text` can be passed straight to printf.
struct short_text {
  char text[96];
};
struct short_text short_format(const char *format, ...) PRINTF_LIKE(1, 2);
struct short_text grouped(u64 count);                   // 1,024
struct short_text counted(u64 count, const char *noun); // 1 error, 1,024 errors

char *format_values(const char *format, va_list values) PRINTF_LIKE(1, 0); // for the caller to free

bool ends_with(const char *text, const char *suffix);
bool is_among(const char *word, const char *words); // which have spaces between them
int compare_texts(const void *a, const void *b);    // for qsort, on pointers to texts
const char *last_path_part(const char *path);

// Each writes `text` so that it stays text there. Control characters and invalid UTF-8 become \xNN.
typedef void text_writer(FILE *out, const char *text);
void write_printable(FILE *out, const char *text);
void write_markup(FILE *out, const char *text); // XML and HTML, attributes included
void write_shell_word(FILE *out, const char *text);
void write_utf8(FILE *out, const char *text); // keeps control characters, which JSON escapes itself
char *rewritten(text_writer *writer, const char *text);

// A stream into memory. text_end returns what was written, for the caller to free.
struct text_stream {
  FILE *out;
  char *text;
  size_t size;
};
FILE *text_begin(struct text_stream *stream);
char *text_end(struct text_stream *stream);

// A line on standard error: "consan-emu: LABEL: ...".
void tell(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);
bool wants_colour(FILE *stream);
