// Works out address patterns, and keeps one of each for a program.
#include "isa/pattern.h"

#include "isa/program.h"
#include "support/hash.h"

// An instruction that misses so often has no pattern.
enum { MOST_MISSES = 64, MOST_PATTERNS = 4096, WINDOW_BYTES = 32 };

static bool find_windows(struct address_pattern *pattern, u32 lanes) {
  u32 bytes = MIN(pattern->bytes, 4), extent = pattern->span + bytes;
  if (extent < WINDOW_BYTES) return false;
  for (u32 chunk = 0; chunk < lanes / CHUNK_LANES; chunk++) {
    const u32 *offsets = &pattern->runs.offsets[chunk * CHUNK_LANES];
    u32 window = extent - WINDOW_BYTES; // or it would reach past the access
    for (u32 lane = 0; lane < CHUNK_LANES; lane++) window = MIN(window, offsets[lane]);
    pattern->window[chunk] = window;
    for (u32 lane = 0; lane < CHUNK_LANES; lane++) {
      u32 at = pattern->in_window[chunk][lane] = offsets[lane] - window;
      if (at >= WINDOW_BYTES || at % 4 + bytes > 4) return false;
    }
  }
  return true;
}

static struct address_pattern *create_pattern(struct arena *arena, const struct access *access,
                                              const struct lane_runs *runs, u32 lanes) {
  struct address_pattern *pattern = ARENA_NEW(arena, struct address_pattern);
  *pattern = (struct address_pattern){*runs, access->repeats, access->highest - access->lowest, access->bytes,
                                      .rows = access_rows(access)};
  for (u32 lane = 1; lane < lanes; lane++)
    for (u32 other = 0; other < lane; other++)
      pattern->may_overlap |= runs->offsets[lane] - runs->offsets[other] + access->bytes - 1 < 2U * access->bytes - 1;
  u64 followers = access->lanes & 0xfefefefefefefefe;
  pattern->shape = !(followers & ~access->continues) ? CHUNKS_IN_RUNS
                   : !(followers & ~access->repeats) ? CHUNKS_AT_ONE_PLACE
                   : find_windows(pattern, lanes)    ? CHUNKS_IN_WINDOWS
                                                     : CHUNKS_SCATTERED;
  return pattern;
}

void learn_pattern(struct pattern_cache *cache, const struct wave *wave, struct access *access) {
  access_classify(access, wave->lanes);
  if (atomic_load_explicit(&cache->misses, memory_order_relaxed) >= MOST_MISSES ||
      (u64)access->highest + access->bytes > UINT32_MAX)
    return;
  cache->misses++;
  struct lane_runs runs = {0};
  access_list_runs(access, &runs);
  u64 key = access->bytes;
  for (u32 lane = 0; lane < wave->lanes; lane++)
    key = hash_mix(key + (runs.offsets[lane] = access->offset[lane] - access->lowest));
  struct program *program = (struct program *)access->insn->program;
  pthread_mutex_lock(&program->lock);
  const struct address_pattern *pattern = map_get(&program->patterns, key);
  if (!pattern && program->patterns.count < MOST_PATTERNS)
    map_put(&program->patterns, key, pattern = create_pattern(&program->arena, access, &runs, wave->lanes));
  pthread_mutex_unlock(&program->lock);
  cache->of_wave[wave->identity.wave_in_group % PATTERN_SLOTS] = pattern; // its next use compares it in full
}
