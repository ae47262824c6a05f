// Finds the cells of an access, splitting lines where it must.
#include "checkers/race/shadow.h"

void shadow_writer_init(struct shadow_writer *writer, struct heap *heap, struct findings *findings,
                        struct stream_order *order) {
  writer->history = (struct history_writer){.cursor.heap = heap, .findings = findings, .order = order};
}

void shadow_writer_free(struct shadow_writer *writer) {
  VEC_FREE(&writer->history.kept);
  arena_free(&writer->parts);
}

static struct shadow_writer *writer_of(const struct cell_update *update) {
  return CONTAINER_OF(update->writer, struct shadow_writer, history);
}

// A line's parts change in place and have one owner, so they stay out of the collector's heap.
static cell *take_parts(struct shadow_writer *writer, u32 shift) {
  cell *parts = writer->free_parts[shift];
  if (!parts) return arena_raw(&writer->parts, sizeof(cell) << (LINE_SHIFT - shift));
  writer->free_parts[shift] = target_of(parts[0]);
  return parts;
}

void shadow_set_line(struct shadow_writer *writer, cell *line, cell value) {
  if (tag_of(*line) == TAG_SPLIT) {
    cell *parts = target_of(*line);
    parts[0] = (uintptr_t)writer->free_parts[part_shift(*line)];
    writer->free_parts[part_shift(*line)] = parts;
  }
  *line = value;
}

static cell *split_to(struct shadow_writer *writer, cell *line, u32 shift) {
  bool was_split = tag_of(*line) == TAG_SPLIT;
  u32 old_shift = was_split ? part_shift(*line) : LINE_SHIFT;
  const cell *old = was_split ? target_of(*line) : line;
  cell *parts = take_parts(writer, shift);
  for (u32 i = 0; i < (u32)LINE_BYTES >> shift; i++) parts[i] = old[i >> (old_shift - shift)];
  shadow_set_line(writer, line, (uintptr_t)parts | TAG_SPLIT | (u64)shift << ORIGIN_SHIFT);
  return parts;
}

static bool is_unchanged(const struct touched_bytes *bytes, u64 address, u64 end) {
  return !memcmp(bytes->before + (address - bytes->address), bytes->after + (address - bytes->address), end - address);
}

// A store that leaves bytes as they were races with no earlier write to them, unless it was meant to update them.
static bool values_matter(const struct cell_update *update, cell old) {
  return update->bytes->after && !(update->current->record.traits & (TRAIT_READS | TRAIT_UPDATE)) &&
         !update->current->rules->same_value_races && history_has_unordered_write(update, old);
}

static u32 value_shift(const struct current_access *current) { return (u32)__builtin_ctz(current->record.bytes | 4U); }

ALWAYS_INLINE bool is_in_memo(const struct cell_update *update, cell old, enum update_mode mode) {
  const struct shadow_writer *writer = writer_of(update);
  return writer->memo.from == shifted(old, -(update->bytes->origin << ORIGIN_SHIFT)) && mode != JUDGE_SILENT_WRITE &&
         same_key(writer->memo.key, key_of(update->current));
}

// Returns false, having done nothing, if the cell's bytes must be told apart by their values.
ALWAYS_INLINE bool update_cell(struct cell_update *update, cell *at, enum update_mode mode) {
  struct shadow_writer *writer = writer_of(update);
  const struct current_access *current = update->current;
  cell origin = update->bytes->origin << ORIGIN_SHIFT, from = shifted(*at, -origin);
  if (is_in_memo(update, *at, mode)) {
    *at = shifted(writer->memo.to, origin);
    return true;
  }
  bool by_value = tag_of(*at) != PLAIN_READS && values_matter(update, *at);
  if (by_value && is_unchanged(update->bytes, update->address, update->end)) mode = JUDGE_SILENT_WRITE;
  else if (by_value && update->end - update->address > 1U << value_shift(current)) return false;
  update->has_raced = false;
  *at = history_add(update, *at, mode);
  if (!by_value && !update->has_raced && mode != JUDGE_SILENT_WRITE)
    writer->memo = (__typeof__(writer->memo)){key_of(current), from, shifted(*at, -origin)};
  return true;
}

static NOINLINE void update_parts(struct cell_update *update, cell *line, u32 wanted_shift, enum update_mode mode) {
  u64 address = update->address, end = update->end;
  bool is_whole = end - address == LINE_BYTES;
  while (address < end) {
    bool is_fine_enough = tag_of(*line) == TAG_SPLIT && part_shift(*line) <= wanted_shift;
    cell *parts = is_fine_enough ? target_of(*line) : split_to(writer_of(update), line, wanted_shift);
    u32 shift = part_shift(*line);
    for (u32 step = 1U << shift; address < end;) {
      cell *at = &parts[address % LINE_BYTES >> shift], old = *at;
      update->address = address;
      update->end = address + step;
      if (!update_cell(update, at, mode)) break;
      address += step;
      if (address == end || at[1] != old || !is_in_memo(update, old, mode)) continue;
      for (cell new = *at; address < end && *++at == old; address += step) *at = new;
    }
    wanted_shift = value_shift(update->current);
  }
  const cell *parts = target_of(*line);
  if (is_whole && !memcmp(parts, parts + 1, ((LINE_BYTES >> part_shift(*line)) - 1) * sizeof(cell)))
    shadow_set_line(writer_of(update), line, parts[0]);
}

ALWAYS_INLINE void update_bytes(struct shadow *shadow, struct shadow_writer *writer,
                                const struct current_access *current, const struct touched_bytes *bytes,
                                enum update_mode mode) {
  struct cell_update update = {.writer = &writer->history, .current = current, .bytes = bytes};
  cell *line = &shadow->lines[bytes->address / LINE_BYTES - shadow->first_line];
  for (u64 address = bytes->address, end; address < bytes->end; address = end, line++) {
    update.address = address;
    update.end = end = MIN((address | (LINE_BYTES - 1)) + 1, bytes->end);
    if (end - address < LINE_BYTES || tag_of(*line) == TAG_SPLIT)
      update_parts(&update, line, (u32)__builtin_ctzll(address | end | LINE_BYTES), mode);
    else if (!update_cell(&update, line, mode)) update_parts(&update, line, value_shift(current), mode);
  }
}

// A compare-and-swap writes only the bytes that it changes, since compilers build narrower atomics from it. One that
// changes none is a read.
static void add_swap(struct shadow *shadow, struct shadow_writer *writer, const struct current_access *current,
                     struct touched_bytes word) {
  if (is_unchanged(&word, word.address, word.end)) {
    struct current_access read = *current;
    read.record.traits = (read.record.traits & ~(TRAIT_WRITES | TRAIT_THROUGH)) | TRAIT_FAILED_SWAP;
    read.release = NULL;
    word.after = NULL;
    update_bytes(shadow, writer, &read, &word, JUDGE_ACCESS);
    return;
  }
  for (struct touched_bytes changed = word; changed.address < word.end; changed.address = changed.end + 1) {
    for (changed.end = changed.address; changed.end < word.end && !is_unchanged(&word, changed.end, changed.end + 1);)
      changed.end++;
    update_bytes(shadow, writer, current, &changed, JUDGE_ACCESS);
  }
}

static NOINLINE void add_atomic(struct shadow *shadow, struct shadow_writer *writer,
                                const struct current_access *current, const struct touched_bytes *bytes) {
  bool is_swap = current->record.insn->memory.is_swap;
  if (!is_swap && (!current->release || !bytes->after)) {
    update_bytes(shadow, writer, current, bytes, JUDGE_ACCESS);
    return;
  }
  // Runs of lanes that change their words, or leave them alone.
  u32 size = current->record.bytes;
  for (struct touched_bytes run = *bytes; run.address < bytes->end; run.address = run.end) {
    run.before = bytes->before + (run.address - bytes->address);
    run.after = bytes->after + (run.address - bytes->address);
    run.end = MIN(run.address + size, bytes->end);
    bool is_silent = is_unchanged(bytes, run.address, run.end);
    while (!is_swap && run.end + size <= bytes->end && is_unchanged(bytes, run.end, run.end + size) == is_silent)
      run.end += size;
    if (is_swap) add_swap(shadow, writer, current, run);
    else update_bytes(shadow, writer, current, &run, is_silent ? JUDGE_SILENT_WRITE : JUDGE_ACCESS);
  }
}

void shadow_access(struct shadow *shadow, struct shadow_writer *writer, const struct current_access *current,
                   const struct touched_bytes *bytes) {
  if (UNLIKELY(is_atomic(&current->record))) add_atomic(shadow, writer, current, bytes);
  else update_bytes(shadow, writer, current, bytes, JUDGE_ACCESS);
}

void shadow_remember(struct shadow *shadow, struct shadow_writer *writer, const struct current_access *current,
                     const struct touched_bytes *bytes) {
  update_bytes(shadow, writer, current, bytes, ONLY_REMEMBER);
}

struct history_entry *shadow_newest_write(const struct shadow *shadow, u64 *address) {
  cell value = shadow->lines[*address / LINE_BYTES - shadow->first_line];
  u32 shift = LINE_SHIFT;
  if (tag_of(value) == TAG_SPLIT) {
    shift = part_shift(value);
    value = ((const cell *)target_of(value))[*address % LINE_BYTES >> shift];
  }
  *address = (*address | low_bits(shift)) + 1;
  return history_newest_write(value);
}

void shadow_prefetch(const struct shadow *shadow, const u64 *addresses, u32 count) {
  const cell *cells[MAX_LANES];
  for (u32 i = 0; i < count; i++)
    __builtin_prefetch(cells[i] = &shadow->lines[addresses[i] / LINE_BYTES - shadow->first_line]);
  for (u32 i = 0; i < count; i++) {
    cell line = *cells[i];
    if (tag_of(line) == TAG_SPLIT)
      __builtin_prefetch(cells[i] = (const cell *)target_of(line) + (addresses[i] % LINE_BYTES >> part_shift(line)));
  }
  for (u32 i = 0; i < count; i++) __builtin_prefetch(target_of(*cells[i]));
  for (u32 i = 0; i < count; i++) {
    const struct history_entry *write = history_newest_write(*cells[i]);
    if (write) __builtin_prefetch(write->sent[0]);
  }
}
