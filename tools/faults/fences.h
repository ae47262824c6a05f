// What is left of a fence in machine code: the waits and cache operations beside an access or a barrier.
#pragma once

#include "tools/faults/listing.h"

// The lines from `first` to `last`, among which other instructions may stand. `first` is NULL for none.
struct fence {
  const struct line *first, *last;
};

// The write-back and the waits for stores before a write.
struct fence release_fence_of(const struct listing *listing, const struct line *access);
// The invalidates after a read.
struct fence acquire_fence_of(const struct listing *listing, const struct line *access);
// The one that a cache operation belongs to.
struct fence fence_around(const struct listing *listing, const struct line *cache_operation);

// The counter in which global stores and write-backs complete.
enum counter store_counter(const struct listing *listing);
