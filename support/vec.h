// A growable array. A zeroed one is empty and ready.
#pragma once

#include "support/alloc.h"

#define VEC(type)                                                                                                      \
  struct {                                                                                                             \
    type *items;                                                                                                       \
    size_t count, capacity;                                                                                            \
  }

static inline void *vec_with_room(void *items, size_t count, size_t *capacity, size_t item_size) {
  if (LIKELY(count < *capacity)) return items;
  *capacity = MAX(count * 2, 8);
  return reallocate(items, *capacity * item_size);
}

// Gives the address of a new last element, to be filled in place.
#define VEC_APPEND(vec)                                                                                                \
  ((vec)->items = vec_with_room((vec)->items, (vec)->count, &(vec)->capacity, sizeof(__typeof__(*(vec)->items))),      \
   &(vec)->items[(vec)->count++])

#define VEC_PUSH(vec, ...)                                                                                             \
  do {                                                                                                                 \
    (vec)->items = vec_with_room((vec)->items, (vec)->count, &(vec)->capacity, sizeof(__typeof__(*(vec)->items)));     \
    (vec)->items[(vec)->count] = __VA_ARGS__;                                                                          \
    (vec)->count++;                                                                                                    \
  } while (0)

// `item` points at each element in turn; the array must not grow meanwhile.
#define VEC_EACH(item, vec)                                                                                            \
  for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
