// The weak model's caches. A line that a plain load has brought in stays as it was until it is invalidated, so a
// missing invalidate can give an old value. Workgroups share a few caches, as they share compute units and dies.
#pragma once

#include "memmodel/model.h"
#include "support/map.h"

struct stale_lines {
  struct map caches; // by launch and number
  size_t count;
};

// After a load has got its values from memory.
void stale_lines_load(struct stale_lines *lines, u64 seed, const struct requester *requester,
                      const struct access *access, const struct allocation *allocation);
void stale_lines_write(struct stale_lines *lines, u64 seed, const struct requester *requester,
                       const struct access *access);
void stale_lines_invalidate(struct stale_lines *lines, u64 seed, const struct requester *requester);
void stale_lines_clear(struct stale_lines *lines);
