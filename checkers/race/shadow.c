// Finds the cells of a span, splitting lines where it must.
#include "checkers/race/shadow.h"

// A line's parts change in place and have one owner, so they stay out of the collector's heap.
static cell *take_parts(struct scribe *scribe, u32 shift) {
  cell *parts = scribe->free_parts[shift];
  if (!parts) return arena_raw(&scribe->parts, sizeof(cell) << (LINE_SHIFT - shift));
  scribe->free_parts[shift] = target_of(parts[0]);
  return parts;
}

void shadow_set_line(struct scribe *scribe, cell *line, cell value) {
  if (tag_of(*line) == TAG_SPLIT) {
    cell *parts = target_of(*line);
    parts[0] = (uintptr_t)scribe->free_parts[part_shift(*line)];
    scribe->free_parts[part_shift(*line)] = parts;
  }
  *line = value;
}

static cell *split_to(struct scribe *scribe, cell *line, u32 shift) {
  bool was_split = tag_of(*line) == TAG_SPLIT;
  u32 old_shift = was_split ? part_shift(*line) : LINE_SHIFT;
  const cell *old = was_split ? target_of(*line) : line;
  cell *parts = take_parts(scribe, shift);
  for (u32 i = 0; i < (u32)LINE_BYTES >> shift; i++) parts[i] = old[i >> (old_shift - shift)];
  shadow_set_line(scribe, line, (uintptr_t)parts | TAG_SPLIT | (u64)shift << ORIGIN_SHIFT);
  return parts;
}

static bool is_unchanged(const struct span *span, u64 address, u64 end) {
  return !memcmp(span->before + (address - span->address), span->after + (address - span->address), end - address);
}

// A store that leaves bytes as they were races with no earlier write to them.
static bool values_matter(const struct change *change, cell old) {
  return change->span->after && !is_atomic(&change->visit->record) && !change->visit->setting->same_value_races &&
         history_has_unordered_write(change, old);
}

static u32 value_shift(const struct visit *visit) { return (u32)__builtin_ctz(visit->record.bytes | 4U); }

ALWAYS_INLINE bool is_in_memo(const struct change *change, cell old, enum manner manner) {
  const struct scribe *scribe = change->scribe;
  return scribe->memo.from == shifted(old, -(change->span->origin << ORIGIN_SHIFT)) && manner != AS_SILENT &&
         scribe->memo.sequence == change->visit->sequence && scribe->memo.group == change->visit->record.group;
}

// Returns false, having done nothing, if the cell's bytes must be told apart by their values.
ALWAYS_INLINE bool change_cell(struct change *change, cell *at, enum manner manner) {
  struct scribe *scribe = change->scribe;
  const struct visit *visit = change->visit;
  cell origin = change->span->origin << ORIGIN_SHIFT, from = shifted(*at, -origin);
  if (is_in_memo(change, *at, manner)) {
    *at = shifted(scribe->memo.to, origin);
    return true;
  }
  bool by_value = tag_of(*at) != PLAIN_READS && values_matter(change, *at);
  if (by_value && is_unchanged(change->span, change->address, change->end)) manner = AS_SILENT;
  else if (by_value && change->end - change->address > 1U << value_shift(visit)) return false;
  change->has_raced = false;
  *at = history_add(change, *at, manner);
  if (!by_value && !change->has_raced && manner != AS_SILENT)
    scribe->memo = (__typeof__(scribe->memo)){visit->record.group, visit->sequence, from, shifted(*at, -origin)};
  return true;
}

static NOINLINE void change_parts(struct change *change, cell *line, u32 wanted_shift, enum manner manner) {
  u64 address = change->address, end = change->end;
  bool is_whole = end - address == LINE_BYTES;
  while (address < end) {
    bool is_fine_enough = tag_of(*line) == TAG_SPLIT && part_shift(*line) <= wanted_shift;
    cell *parts = is_fine_enough ? target_of(*line) : split_to(change->scribe, line, wanted_shift);
    u32 shift = part_shift(*line);
    for (u32 step = 1U << shift; address < end;) {
      cell *at = &parts[address % LINE_BYTES >> shift], old = *at;
      change->address = address;
      change->end = address + step;
      if (!change_cell(change, at, manner)) break;
      address += step;
      if (address == end || at[1] != old || !is_in_memo(change, old, manner)) continue;
      for (cell new = *at; address < end && *++at == old; address += step) *at = new;
    }
    wanted_shift = value_shift(change->visit);
  }
  const cell *parts = target_of(*line);
  if (is_whole && !memcmp(parts, parts + 1, ((LINE_BYTES >> part_shift(*line)) - 1) * sizeof(cell)))
    shadow_set_line(change->scribe, line, parts[0]);
}

ALWAYS_INLINE void change_span(struct shadow *shadow, struct scribe *scribe, const struct visit *visit,
                               const struct span *span, enum manner manner) {
  struct change change = {.scribe = scribe, .visit = visit, .span = span};
  cell *line = &shadow->lines[span->address / LINE_BYTES - shadow->first_line];
  for (u64 address = span->address, end; address < span->end; address = end, line++) {
    change.address = address;
    change.end = end = MIN((address | (LINE_BYTES - 1)) + 1, span->end);
    if (end - address < LINE_BYTES || tag_of(*line) == TAG_SPLIT)
      change_parts(&change, line, (u32)__builtin_ctzll(address | end | LINE_BYTES), manner);
    else if (!change_cell(&change, line, manner)) change_parts(&change, line, value_shift(visit), manner);
  }
}

static NOINLINE void visit_atomic(struct shadow *shadow, struct scribe *scribe, const struct visit *visit,
                                  const struct span *span) {
  if (!visit->record.insn->memory.is_swap) {
    bool is_silent = visit->release && span->after && is_unchanged(span, span->address, span->end);
    change_span(shadow, scribe, visit, span, is_silent ? AS_SILENT : AS_NEW);
    return;
  }
  // A compare-and-swap touches only the bytes that it changes: compilers build narrower atomics from it.
  struct span changed = *span;
  for (changed.address = span->address; changed.address < span->end; changed.address = changed.end + 1) {
    for (changed.end = changed.address; changed.end < span->end && !is_unchanged(span, changed.end, changed.end + 1);)
      changed.end++;
    change_span(shadow, scribe, visit, &changed, AS_NEW);
  }
}

void shadow_visit(struct shadow *shadow, struct scribe *scribe, const struct visit *visit, const struct span *span) {
  if (UNLIKELY(is_atomic(&visit->record))) visit_atomic(shadow, scribe, visit, span);
  else change_span(shadow, scribe, visit, span, AS_NEW);
}

void shadow_remember(struct shadow *shadow, struct scribe *scribe, const struct visit *visit, const struct span *span) {
  change_span(shadow, scribe, visit, span, AS_REMEMBERED);
}

struct entry *shadow_newest_write(const struct shadow *shadow, u64 *address) {
  cell value = shadow->lines[*address / LINE_BYTES - shadow->first_line];
  u32 shift = LINE_SHIFT;
  if (tag_of(value) == TAG_SPLIT) {
    shift = part_shift(value);
    value = ((const cell *)target_of(value))[*address % LINE_BYTES >> shift];
  }
  *address = (*address | low_bits(shift)) + 1;
  return history_newest_write(value);
}
