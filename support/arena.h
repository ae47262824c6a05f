// Memory for things that die together. A zeroed arena is empty and ready.
#pragma once

#include "support/base.h"

struct arena {
  struct arena_chunk *newest;
  char *next, *end;
};

void *arena_grow(struct arena *arena, size_t bytes);

// Aligned to 16 and not zeroed.
static inline void *arena_raw(struct arena *arena, size_t bytes) {
  bytes = (bytes + 15) & ~(size_t)15;
  if (UNLIKELY(bytes >= (uintptr_t)arena->end - (uintptr_t)arena->next)) return arena_grow(arena, bytes);
  arena->next += bytes;
  return arena->next - bytes;
}

void *arena_zeroed(struct arena *arena, size_t bytes);
void *arena_copy(struct arena *arena, const void *from, size_t bytes);
char *arena_text(struct arena *arena, const char *text, size_t length);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_reset(struct arena *arena); // forgets the contents and keeps the largest chunk
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))
