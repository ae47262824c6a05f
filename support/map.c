// A hash table from 64-bit keys to non-null pointers.
#include "support/map.h"

#include "support/alloc.h"
#include "support/hash.h"

static struct map_entry *slot_of(const struct map *map, u64 key) {
  for (size_t at = hash_mix(key);; at++) {
    struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->value || entry->key == key) return entry;
  }
}

void *map_get(const struct map *map, u64 key) { return map->count ? slot_of(map, key)->value : NULL; }

static void grow(struct map *map) {
  struct map old = *map;
  map->capacity = MAX(old.capacity * 2, 16);
  map->entries = allocate(map->capacity * sizeof *map->entries);
  MAP_EACH (entry, &old) *slot_of(map, entry->key) = *entry;
  free(old.entries);
}

void map_put(struct map *map, u64 key, const void *value) {
  if (map->count * 2 >= map->capacity) grow(map);
  struct map_entry *entry = slot_of(map, key);
  map->count += !entry->value;
  *entry = (struct map_entry){key, (void *)value};
}

void map_remove(struct map *map, u64 key) {
  if (!map_get(map, key)) return;
  struct map_entry *entry = slot_of(map, key);
  entry->value = NULL;
  map->count--;
  // The entries that probed past the hole are placed again.
  for (size_t at = (size_t)(entry - map->entries) + 1; (entry = &map->entries[at & (map->capacity - 1)])->value; at++) {
    struct map_entry moved = *entry;
    entry->value = NULL;
    *slot_of(map, moved.key) = moved;
  }
}

void map_free(struct map *map) {
  free(map->entries);
  *map = (struct map){0};
}
