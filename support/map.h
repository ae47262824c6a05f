// A hash table from 64-bit keys to non-null pointers. A zeroed one is empty and ready.
#pragma once

#include "support/base.h"

struct map {
  struct map_entry {
    u64 key;
    void *value;
  } *entries;
  size_t count, capacity;
};

void *map_get(const struct map *map, u64 key);
void map_put(struct map *map, u64 key, const void *value);
void map_remove(struct map *map, u64 key);
void map_free(struct map *map);

#define MAP_EACH(entry, map)                                                                                           \
  for (struct map_entry *entry = (map)->entries; entry && entry < (map)->entries + (map)->capacity; entry++)           \
    if (entry->value)
