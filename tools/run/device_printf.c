// printf for a kernel. Each conversion is rebuilt from its parts, so the host's printf never sees the kernel's format.
#include "tools/run/device_printf.h"

#include "tools/common/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WIDTH = 4096 };

struct values {
  const u8 *next, *end;
  bool ran_out;
};

static u64 take_word(struct values *values) {
  u64 word = 0;
  values->ran_out |= values->end - values->next < (ptrdiff_t)sizeof word;
  if (values->ran_out) return 0;
  memcpy(&word, values->next, sizeof word);
  values->next += sizeof word;
  return word;
}

static const char *take_string(struct values *values) {
  const char *text = (const char *)values->next;
  size_t left = (size_t)(values->end - values->next), padded = round_up(strnlen(text, left) + 1, sizeof(u64));
  values->ran_out |= padded > left;
  if (values->ran_out) return "";
  values->next += padded;
  return text;
}

static int take_width(const char **format, struct values *values) {
  long width = **format == '*' ? (i32)take_word(values) : strtol(*format, NULL, 10);
  *format += **format == '*' ? 1 : strspn(*format, "0123456789");
  return (int)MAX(-MOST_WIDTH, MIN(width, MOST_WIDTH));
}

// `format` is just after a '%'. Returns where the conversion ends.
static const char *convert(FILE *out, const char *format, struct values *values) {
  const char *flags = format;
  int flag_count = (int)strspn(format, "-+ #0"), width, precision = -1;
  format += flag_count;
  width = take_width(&format, values);
  if (*format == '.') format++, precision = take_width(&format, values);
  size_t length = strspn(format, "hlLjzt");
  unsigned spare_bits = !length ? 32 : *format != 'h' ? 0 : length == 1 ? 48 : 56;
  char kind = format[length];
  if (!kind) return format + length;
  bool is_integer = strchr("diouxX", kind);
  struct short_text spec = short_format("%%%.*s*.*%s%c", MIN(flag_count, 8), flags, is_integer ? "ll" : "", kind);
  const char *text = kind == 's' ? take_string(values) : NULL;
  u64 word = strchr("s%", kind) ? 0 : take_word(values), high = word << spare_bits;
  f64 real;
  memcpy(&real, &word, sizeof real);
  if (values->ran_out) return "";
  if (kind == '%') fputc('%', out);
  else if (kind == 's') fprintf(out, spec.text, width, precision, text);
  else if (kind == 'c') fprintf(out, spec.text, width, precision, (int)word);
  else if (kind == 'p') fprintf(out, spec.text, width, precision, (void *)word);
  else if (strchr("di", kind)) fprintf(out, spec.text, width, precision, (long long)((i64)high >> spare_bits));
  else if (is_integer) fprintf(out, spec.text, width, precision, (unsigned long long)(high >> spare_bits));
  else if (strchr("aAeEfFgG", kind)) fprintf(out, spec.text, width, precision, real);
  return format + length + 1;
}

int device_printf(FILE *out, const char *format, const u8 *values, size_t size) {
  struct values left = {values, values + size, false};
  if (!format) format = take_string(&left);
  struct text_stream stream;
  text_begin(&stream);
  while (*format) {
    if (*format == '%') format = convert(stream.out, format + 1, &left);
    else fputc(*format++, stream.out);
  }
  text_end(&stream);
  fwrite(stream.text, 1, stream.size, out);
  free(stream.text);
  return (int)stream.size;
}
