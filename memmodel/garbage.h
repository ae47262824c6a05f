// What fresh registers and memory hold: bytes drawn from the seed, never convenient zeros.
#pragma once

#include "support/hash.h"

#include <string.h>

enum { GARBAGE_RUN = 4096, GARBAGE_STARTS = 16 };

struct garbage {
  _Alignas(64) u64 words[(GARBAGE_RUN + GARBAGE_STARTS * 64) / 8];
};

static inline void garbage_init(struct garbage *garbage, u64 seed) {
  for (size_t i = 0; i < COUNT_OF(garbage->words); i++) garbage->words[i] = hash_pair(seed, i);
}

// Different salts mostly give different bytes.
static inline void garbage_fill(const struct garbage *garbage, void *memory, size_t bytes, u64 salt) {
  for (size_t done = 0; done < bytes; done += GARBAGE_RUN, salt++)
    memcpy((u8 *)memory + done, garbage->words + salt % GARBAGE_STARTS * 8, MIN(bytes - done, GARBAGE_RUN));
}
