// C++ symbol names as a person wrote them, by LLVM's demangler.
//
// A short name can expand exponentially, and LLVM has no limit. So the build points its allocator at the functions
// below, which leave midway once it has asked for too much.
#include "loader/demangle.h"

#include <setjmp.h>

enum { LONGEST_SYMBOL = 4 << 10, LONGEST_NAME = 64 << 10 };

struct string_view {
  size_t size;
  const char *text;
};
char *
llvm_demangle(struct string_view symbol,
              bool with_parameters) __asm__("_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb");

static _Thread_local struct demangling {
  struct arena arena;
  jmp_buf too_long;
} *current;

struct sized_block {
  size_t size;
  _Alignas(16) char bytes[];
};

void *demangler_realloc(void *old, size_t size) {
  if (size > LONGEST_NAME) longjmp(current->too_long, 1);
  struct sized_block *block = arena_raw(&current->arena, sizeof *block + size);
  block->size = size;
  if (old) memcpy(block->bytes, old, MIN(size, CONTAINER_OF(old, struct sized_block, bytes)->size));
  return block->bytes;
}
void *demangler_malloc(size_t size) { return demangler_realloc(NULL, size); }
void demangler_free(UNUSED void *memory) {}

static NOINLINE const char *try_to_demangle(const char *symbol) {
  if (setjmp(current->too_long)) return NULL;
  return llvm_demangle((struct string_view){strlen(symbol), symbol}, true);
}

const char *demangle(struct arena *arena, const char *symbol) {
  if (!starts_with(symbol, "_Z") || strnlen(symbol, LONGEST_SYMBOL + 1) > LONGEST_SYMBOL) return symbol;
  struct demangling demangling = {0};
  current = &demangling;
  const char *name = try_to_demangle(symbol);
  current = NULL;
  name = name ? arena_text(arena, name, strlen(name)) : symbol;
  arena_free(&demangling.arena);
  return name;
}
