// Memory for things that die together.
#include "support/arena.h"

#include "support/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_CHUNK = 4096, LARGEST_CHUNK = 1 << 20 };

struct arena_chunk {
  struct arena_chunk *older;
  size_t size;
  _Alignas(16) char bytes[];
};

void *arena_grow(struct arena *arena, size_t bytes) {
  size_t usual = arena->newest ? MIN(arena->newest->size * 2, LARGEST_CHUNK) : FIRST_CHUNK;
  size_t size = MAX(usual, bytes);
  struct arena_chunk *chunk = allocate_raw(sizeof *chunk + size);
  chunk->older = arena->newest;
  chunk->size = size;
  *arena = (struct arena){chunk, chunk->bytes + bytes, chunk->bytes + size};
  return chunk->bytes;
}

void *arena_zeroed(struct arena *arena, size_t bytes) { return memset(arena_raw(arena, bytes), 0, bytes); }

void *arena_copy(struct arena *arena, const void *from, size_t bytes) {
  void *copy = arena_raw(arena, bytes);
  return bytes ? memcpy(copy, from, bytes) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length) {
  char *copy = arena_raw(arena, length + 1);
  if (length) memcpy(copy, text, length);
  copy[length] = 0;
  return copy;
}

char *arena_format(struct arena *arena, const char *format, ...) {
  va_list values, again;
  va_start(values, format);
  va_copy(again, values);
  int length = vsnprintf(NULL, 0, format, values);
  size_t size = (size_t)MAX(length, 0) + 1;
  char *text = arena_zeroed(arena, size);
  vsnprintf(text, size, format, again);
  va_end(again);
  va_end(values);
  return text;
}

static void free_chunks(struct arena_chunk *chunk) {
  for (struct arena_chunk *older; chunk; chunk = older) {
    older = chunk->older;
    free(chunk);
  }
}

void arena_reset(struct arena *arena) {
  if (!arena->newest) return;
  free_chunks(arena->newest->older);
  arena->newest->older = NULL;
  arena->next = arena->newest->bytes;
}

void arena_free(struct arena *arena) {
  free_chunks(arena->newest);
  *arena = (struct arena){0};
}
