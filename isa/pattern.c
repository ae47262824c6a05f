// Works out address patterns, and keeps one of each for a program.
#include "isa/pattern.h"

#include "isa/ops/memory_moves.h"
#include "support/hash.h"

enum { MOST_PATTERN_BYTES = 8 << 20, LINE = 64 };

static bool has_overlap(const struct pattern_part *part, u32 bytes) {
  u32 end = 0;
  bool ascends = true, overlaps = false;
  EACH_BIT (lane, part->lanes) {
    ascends &= part->runs.offsets[lane] >= end;
    end = part->runs.offsets[lane] + bytes;
  }
  EACH_BIT (lane, ascends ? 0 : part->lanes)
    EACH_BIT (other, overlaps ? 0 : part->lanes & low_bits((u32)lane))
      overlaps |= part->runs.offsets[lane] - part->runs.offsets[other] + bytes - 1 < 2 * bytes - 1;
  return overlaps;
}

static void add_part(struct address_pattern *pattern, struct pattern_part *part, const struct access *access) {
  *part = (struct pattern_part){.lanes = access->lanes,
                                .repeats = access->repeats,
                                .runs = {.starts = run_starts(access, access->repeats), .continues = access->continues},
                                .start = access->lowest,
                                .span = access->highest - access->lowest,
                                .rows = access_rows(access)};
  EACH_BIT (lane, access->lanes) part->runs.offsets[lane] = access->offset[lane] - access->lowest;
  const struct pattern_part *twin = pattern->parts;
  while (twin->start != part->start || twin->lanes != part->lanes ||
         memcmp(&twin->runs, &part->runs, sizeof part->runs) != 0)
    twin++;
  part->twin = (u32)(twin - pattern->parts);
  pattern->has_twins |= twin != part;
  pattern->span = MAX(pattern->span, access->highest);
  pattern->active_lanes += (u32)__builtin_popcountll(access->lanes);
  pattern->runs += (u32)__builtin_popcountll(run_starts(access, 0));
  pattern->may_overlap |= has_overlap(part, pattern->bytes);
  pattern->has_rows &= part->rows.count > 0;
  pattern->has_single_place |= !part->span;
  pattern->is_tile &= !(part->start % LINE) && !is_scattered(access);
}

// Runs that go on from one wave into the next are one span.
static void list_spans(struct address_pattern *pattern, struct arena *arena) {
  struct lane_span *spans = ARENA_ARRAY(arena, struct lane_span, pattern->runs), *last = NULL;
  EACH_PART(part, pattern)
  for (struct run run = {.later_starts = part->runs.starts}; next_run(part->runs.continues, &run);) {
    struct lane_span span = {part->start + part->runs.offsets[run.lane],
                             (u16)((part - pattern->parts) * pattern->lanes + run.lane), (u16)run.count};
    if (last && last->lane + last->count == span.lane && last->offset + last->count * pattern->bytes == span.offset)
      last->count += span.count;
    else *(last = &spans[pattern->span_count++]) = span;
  }
  pattern->spans = spans;
}

static struct address_pattern *create_pattern(struct program *program, const struct missed_addresses *missed,
                                              u32 lowest, u64 key) {
  size_t size = sizeof(struct address_pattern) + missed->waves * sizeof(struct pattern_part);
  u8 *room = arena_raw(&program->arena, size + HOST_LINE);
  struct address_pattern *pattern = (struct address_pattern *)(room + -(uintptr_t)room % HOST_LINE);
  u32 first = (u32)__builtin_ctzll(missed->active[0]);
  *pattern = (struct address_pattern){key,
                                      missed->waves,
                                      missed->lanes,
                                      missed->bytes,
                                      .first_lane = first,
                                      .first_offset = missed->words[0][first] + missed->added - lowest,
                                      .has_rows = true,
                                      .is_tile = true};
  for (u32 wave = 0; wave < missed->waves; wave++) {
    struct access access = {.lanes = missed->active[wave], .bytes = (u8)missed->bytes};
    EACH_BIT (lane, access.lanes) access.offset[lane] = missed->words[wave][lane] + missed->added - lowest;
    access_classify(&access, missed->lanes);
    add_part(pattern, &pattern->parts[wave], &access);
  }
  list_spans(pattern, &program->arena);
  program->moves->find_shape(pattern);
  program->pattern_bytes += size + pattern->runs * sizeof(struct lane_span);
  return pattern;
}

void learn_pattern(struct pattern_cache *cache, struct pattern_set *set, const struct insn *insn,
                   const struct missed_addresses *missed) {
  u32 way = cache->misses++ % PATTERN_WAYS, lowest = UINT32_MAX, highest = 0;
  u32 first = missed->words[0][__builtin_ctzll(missed->active[0])];
  u64 key = missed->bytes;
  for (u32 wave = 0; wave < missed->waves; wave++) {
    key = hash_pair(key, missed->active[wave]);
    EACH_BIT (lane, missed->active[wave]) {
      u32 word = missed->words[wave][lane];
      key = ((key ^ key >> 32) + (word - first)) * 0x9e3779b97f4a7c15;
      lowest = MIN(lowest, word + missed->added);
      highest = MAX(highest, word + missed->added);
    }
  }
  if ((u64)highest + missed->bytes > UINT32_MAX) return;
  key = hash_pair(key, (u64)missed->lanes << 32 | (first + missed->added - lowest));
  struct program *program = (struct program *)insn->program;
  pthread_mutex_lock(&program->lock);
  const struct address_pattern *pattern = map_get(&program->patterns, key);
  if (!pattern && set->last_miss == key && program->pattern_bytes < MOST_PATTERN_BYTES)
    map_put(&program->patterns, key, pattern = create_pattern(program, missed, lowest, key));
  set->last_miss = key;
  for (u32 other = PATTERN_WAYS; other--;)
    if (!set->ways[other] || set->ways[other] == pattern) way = other;
  if (pattern) set->ways[way] = pattern; // each use compares it in full
  pthread_mutex_unlock(&program->lock);
}

static bool take_pattern(const struct address_pattern *pattern, struct access *access) {
  const struct pattern_part *part = pattern->parts;
  if (pattern->waves != 1 || part->lanes != access->lanes || pattern->bytes != access->bytes) return false;
  u32 lowest = access->offset[0] - pattern->first_offset;
  u32v misplaced = {0};
  for (size_t half = 0; half < pattern->lanes; half += 32)
    UNROLLED for (size_t lane = 0; lane < 32; lane += VECTOR_LANES) {
      misplaced |= misplaced_lanes(part, access->offset, half + lane, lowest);
    }
  if (any_lane(misplaced != 0) || wraps(pattern, lowest)) return false;
  access->pattern = pattern;
  access->continues = part->runs.continues;
  access->repeats = part->repeats;
  access->lowest = lowest;
  access->highest = lowest + pattern->span;
  return true;
}

static NOINLINE void learn_from_wave(struct pattern_cache *cache, struct pattern_set *set, const struct wave *wave,
                                     const struct access *access) {
  learn_pattern(cache, set, access->insn,
                &(struct missed_addresses){1, wave->lanes, access->bytes, 0, {access->offset}, {access->lanes}});
}

void recognise_pattern(struct pattern_cache *cache, const struct wave *wave, struct access *access) {
  if (access->lanes == wave->all_lanes && may_have_pattern(cache)) {
    struct pattern_set *set = pattern_set_of(cache, wave->identity.wave_in_group, access->lanes);
    EACH_WAY(pattern, set)
    if (take_pattern(pattern, access)) return note_hit(cache);
    if (still_learns(cache)) learn_from_wave(cache, set, wave, access);
  }
  access_classify(access, wave->lanes);
}
