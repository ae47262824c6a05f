// A fault as the words that it changes in a code object. Nothing grows or moves, so every address, relocation and
// branch stays right, and a GPU's loader takes the result as it took the original.
#pragma once

#include "tools/common/files.h"
#include "tools/faults/sites.h"

enum { S_NOP_0 = 0xbf800000 }; // on every target

struct patch {
  VEC(struct edit {
    u64 offset; // in the file
    u32 word;
  })
  edits;
  // What decoding the result must give.
  VEC(struct promise {
    u64 address;
    u32 size;
    char start[64]; // of its text
  })
  promises;
  u32 lanes; // of the function that it changes
  char summary[256];
};

void patch_free(struct patch *patch);
void patch_describe(struct patch *patch, const char *format, ...) PRINTF_LIKE(2, 3);

// The line stays the instruction that it is, with other `bits` under `mask` in one of its words.
void patch_bits(struct patch *patch, const struct listing *listing, const struct line *line, u32 word, u32 mask,
                u32 bits);
void patch_drop(struct patch *patch, const struct listing *listing, const struct line *line); // s_nop takes its place
// Writes `count` lines from `address` on; NULL stands for an s_nop 0.
void patch_place(struct patch *patch, const struct listing *listing, u64 address, const struct line *const *lines,
                 size_t count);

// The patched file, once it has been opened and its changed instructions decoded again.
bool patch_apply(const struct patch *patch, const struct code_object *object, struct blob *file, struct error *error);
