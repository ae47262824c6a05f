// Only what every target leaves stale is kept so: the line of an unmarked vector load, until an invalidate of device
// scope.
#include "memmodel/stale_lines.h"

#include "memmodel/transfer.h"
#include "support/hash.h"

enum { LINE = 128, CACHES = 2, MOST_LINES = 1 << 16 };

static u64 cache_of(u64 seed, const struct requester *requester) {
  return requester->launch * CACHES + hash_pair(seed, requester->cluster) % CACHES;
}

static void empty(struct stale_lines *lines, struct map *cache) {
  lines->count -= cache->count;
  MAP_EACH (line, cache) free(line->value);
  map_free(cache);
}

void stale_lines_clear(struct stale_lines *lines) {
  MAP_EACH (cache, &lines->caches) {
    empty(lines, cache->value);
    free(cache->value);
  }
  map_free(&lines->caches);
}

void stale_lines_invalidate(struct stale_lines *lines, u64 seed, const struct requester *requester) {
  struct map *cache = map_get(&lines->caches, cache_of(seed, requester));
  if (cache) empty(lines, cache);
}

void stale_lines_write(struct stale_lines *lines, u64 seed, const struct requester *requester,
                       const struct access *access) {
  struct map *cache = map_get(&lines->caches, cache_of(seed, requester));
  EACH_BIT (lane, cache ? access->lanes : 0)
    for (u64 start = access->base + access->offset[lane], line = start / LINE; line * LINE < start + access->bytes;
         line++) {
      lines->count -= map_get(cache, line) != NULL;
      free(map_get(cache, line));
      map_remove(cache, line);
    }
}

static u8 *bring_in(const struct allocation *allocation, u64 line) {
  u64 start = MAX(line * LINE, allocation->address),
      end = MIN((line + 1) * LINE, allocation->address + round_up(allocation->bytes, 4));
  u8 *bytes = allocate(LINE);
  memcpy(bytes + start % LINE, allocation_at(allocation, start), end - start);
  return bytes;
}

// A poll would never end, and the model invents no hang.
void stale_lines_load(struct stale_lines *lines, u64 seed, const struct requester *requester,
                      const struct access *access, const struct allocation *allocation) {
  const struct insn *insn = access->insn;
  if (insn->memory.scope || insn->memory.may_spin || insn->unit == UNIT_SMEM || allocation->host_visible ||
      allocation->unchecked)
    return;
  if (lines->count > MOST_LINES) stale_lines_clear(lines);
  struct map *cache = map_get(&lines->caches, cache_of(seed, requester));
  if (!cache) map_put(&lines->caches, cache_of(seed, requester), cache = NEW(struct map));
  EACH_BIT (lane, access->lanes) {
    u8 bytes[64], *line = NULL;
    lane_to_bytes(access, access->result, (u32)lane, bytes);
    for (u64 start = access->base + access->offset[lane], at = start; at < start + access->bytes; at++) {
      if (!line || at % LINE == 0) line = map_get(cache, at / LINE);
      if (!line) map_put(cache, at / LINE, line = bring_in(allocation, at / LINE)), lines->count++;
      if (line[at % LINE] != *allocation_at(allocation, at)) bytes[at - start] = line[at % LINE];
    }
    lane_from_bytes(access, (u32)lane, bytes);
  }
}
