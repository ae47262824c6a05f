// C++ symbol names as a person wrote them.
#include "loader/demangle.h"

#include <setjmp.h>
#include <string.h>

// __cxa_demangle with its output in pieces and no heap. A short name can expand exponentially, so we must be able to
// leave midway.
int __gcclibcxx_demangle_callback(const char *symbol, void (*append)(const char *, size_t, void *), void *context);

enum { MAX_SYMBOL = 1024 }; // the C++ runtime refuses longer ones

struct output {
  jmp_buf too_long;
  size_t length;
  char text[16384];
};

static void append(const char *piece, size_t length, void *context) {
  struct output *output = context;
  if (length > sizeof output->text - output->length) longjmp(output->too_long, 1);
  memcpy(output->text + output->length, piece, length);
  output->length += length;
}

static NOINLINE bool demangle_into(struct output *output, const char *symbol) {
  output->length = 0;
  if (setjmp(output->too_long)) return false;
  return __gcclibcxx_demangle_callback(symbol, append, output) == 0;
}

// GCC 12 does not know the mangling of _Float16, but does know that of the same type under the name `half`.
static const char *with_float16_as_half(const char *symbol, char *out) {
  char *end = out;
  while (*symbol) {
    if (!starts_with(symbol, "DF16_")) *end++ = *symbol++;
    else end = stpcpy(end, "Dh"), symbol += strlen("DF16_");
  }
  *end = 0;
  return out;
}

const char *demangle(struct arena *arena, const char *symbol) {
  if (strncmp(symbol, "_Z", 2) != 0 || strnlen(symbol, MAX_SYMBOL + 1) > MAX_SYMBOL) return symbol;
  struct output output;
  char respelled[MAX_SYMBOL + 1];
  if (!demangle_into(&output, with_float16_as_half(symbol, respelled))) return symbol;
  return arena_text(arena, output.text, output.length);
}
