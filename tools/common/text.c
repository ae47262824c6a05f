// Text on its way in and out.
#include "tools/common/text.h"

#include "support/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

bool parse_count(const char *text, u64 least, u64 most, u64 *count, struct error *error) {
  char *end;
  errno = 0;
  *count = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
  if (!isdigit((u8)*text) || *end) return fail(error, "'%s' is not a whole number of %" PRIu64 " or more", text, least);
  if (errno || *count < least || *count > most)
    return fail(error, "%s is outside the range %" PRIu64 " to %" PRIu64, text, least, most);
  return true;
}

struct short_text short_format(const char *format, ...) {
  struct short_text result;
  va_list values;
  va_start(values, format);
  vsnprintf(result.text, sizeof result.text, format, values);
  va_end(values);
  return result;
}

struct short_text grouped(u64 count) {
  if (count < 1000) return short_format("%" PRIu64, count);
  return short_format("%s,%03" PRIu64, grouped(count / 1000).text, count % 1000);
}

struct short_text counted(u64 count, const char *noun) {
  return short_format("%s %s%s", grouped(count).text, noun, count == 1 ? "" : "s");
}

char *format_values(const char *format, va_list values) {
  char *text;
  if (vasprintf(&text, format, values) < 0) out_of_memory();
  return text;
}

bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text), tail = strlen(suffix);
  return length >= tail && !strcmp(text + length - tail, suffix);
}

bool is_among(const char *word, const char *words) {
  for (size_t length; (length = strcspn(words += strspn(words, " "), " ")); words += length)
    if (length == strlen(word) && !strncmp(words, word, length)) return true;
  return false;
}

int compare_texts(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

const char *last_path_part(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// The length of the character at `text`, or 0 if it is not valid UTF-8. The C library's decoder depends on a locale,
// which is not ours to set inside a user's program.
static size_t decode_character(const char *text, u32 *code) {
  static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  *code = (u8)*text;
  if (*code < 0x80) return 1;
  size_t length = (size_t)__builtin_clz(~(*code << 24));
  if (length < 2 || length > 4) return 0;
  *code &= 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if (((u8)text[i] & 0xc0) != 0x80) return 0;
    *code = *code << 6 | ((u8)text[i] & 0x3f);
  }
  bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
  return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

// C0 and C1 controls, the marks that reverse the direction of text, and the two characters that XML forbids.
static bool is_control(u32 code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

// `special` characters are written with `special_format`.
static void write_escaped(FILE *out, const char *text, bool keep_controls, const char *special,
                          const char *special_format) {
  for (const char *end = NULL; *text;) {
    const char *start = text;
    if (!end || text > end) end = text + strcspn(text, special);
    u32 code;
    for (size_t length; text < end && (length = decode_character(text, &code)) && (keep_controls || !is_control(code));)
      text += length;
    fwrite(start, 1, (size_t)(text - start), out);
    if (*text) fprintf(out, text == end ? special_format : "\\x%02x", (u8)*text);
    text += *text != 0;
  }
}

void write_printable(FILE *out, const char *text) { write_escaped(out, text, false, "", "%c"); }
void write_markup(FILE *out, const char *text) { write_escaped(out, text, false, "<>&\"'", "&#%d;"); }
void write_utf8(FILE *out, const char *text) { write_escaped(out, text, true, "", "%c"); }

void write_shell_word(FILE *out, const char *text) {
  bool is_plain = *text;
  for (const char *c = text; *c; c++) is_plain &= (u8)*c < 0x80 && (isalnum((u8)*c) || strchr("_-+=,./:@%", *c));
  if (is_plain) {
    fputs(text, out);
    return;
  }
  char *printable = rewritten(write_printable, text);
  if (strcmp(printable, text) != 0) {
    fputs("$'", out);
    write_escaped(out, text, false, "'\\", "\\%c");
  } else {
    fputc('\'', out);
    write_escaped(out, text, false, "'", "'\\%c'");
  }
  fputc('\'', out);
  free(printable);
}

char *rewritten(text_writer *writer, const char *text) {
  struct text_stream stream;
  writer(text_begin(&stream), text);
  return text_end(&stream);
}

FILE *text_begin(struct text_stream *stream) {
  stream->out = open_memstream(&stream->text, &stream->size);
  if (!stream->out) out_of_memory();
  return stream->out;
}

char *text_end(struct text_stream *stream) {
  if (ferror(stream->out) || fclose(stream->out) || !stream->text) out_of_memory();
  return stream->text;
}

void tell(const char *label, const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *message = format_values(format, values);
  va_end(values);
  struct text_stream stream;
  FILE *out = text_begin(&stream);
  fprintf(out, "consan-emu: %s: ", label);
  char *rest = message;
  write_printable(out, strsep(&rest, "\n"));
  while (rest) {
    fputs("\n  ", out);
    write_printable(out, strsep(&rest, "\n"));
  }
  char *line = text_end(&stream);
  fprintf(stderr, "%s\n", line);
  free(line);
  free(message);
}

static bool is_set(const char *variable) {
  const char *value = getenv(variable);
  return value && *value;
}

bool wants_colour(FILE *stream) {
  if (is_set("NO_COLOR")) return false;
  const char *terminal = getenv("TERM");
  return is_set("CLICOLOR_FORCE") || (isatty(fileno(stream)) && !(terminal && !strcmp(terminal, "dumb")));
}
