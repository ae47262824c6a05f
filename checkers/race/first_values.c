// Keeps the first write to each dword of LDS.
#include "checkers/race/first_values.h"

enum { DWORD = 4 };

struct first_write {
  u32 number; // 0 where there is none
  u8 wave, queue;
};

void first_values_clear(struct first_values *values) {
  struct hull *hull = &values->hull;
  if (hull->end)
    memset(&values->of_dword[hull->start / DWORD], 0,
           (divide_up(hull->end, DWORD) - hull->start / DWORD) * sizeof(struct first_write));
  *hull = NOWHERE;
  values->solid = 0;
}

static void make_room(struct first_values *values, size_t lds_bytes) {
  if (!values->of_dword) values->of_dword = allocate((lds_bytes / DWORD + 1) * sizeof(struct first_write));
}

static void note_run(struct first_values *values, u32 start, u32 end, struct first_write write) {
  u32 first = MAX(start / DWORD, values->solid), last = (u32)divide_up(end, DWORD);
  for (struct first_write *at = values->of_dword + first; at < values->of_dword + last; at++)
    if (!at->number) *at = write;
  if (first == values->solid) values->solid = MAX(first, last);
}

static void note_write(struct first_values *values, const struct access *access, const struct access_record *write) {
  hull_widen(&values->hull, (struct hull){access->lowest, access->highest + access->bytes});
  EACH_RUN (run, access, access->repeats)
    note_run(values, access->offset[run.lane], access->offset[run.lane] + run.count * access->bytes,
             (struct first_write){write->number, write->wave, write->queue});
}

void first_values_on_store(struct first_values *values, size_t lds_bytes, const struct patterned_access *store,
                           const u32 *numbers) {
  if (store->lowest + (u32)MAX(store->distance, 0) + pattern_extent(store->pattern) <= (u64)values->solid * DWORD)
    return;
  make_room(values, lds_bytes);
  struct logged_access parts[MOST_PARTS];
  for (const struct logged_access *part = parts, *end = parts + list_parts(store, 0, numbers, parts); part < end;
       part++) {
    hull_widen(&values->hull, hull_of(part));
    EACH_LOGGED_RUN (run, part) {
      u32 start = logged_offset(part, run.lane);
      note_run(values, start, start + run.count * part->record.bytes,
               (struct first_write){part->record.number, part->record.wave, part->record.queue});
    }
  }
}

// Whether the wave knows of the first write to what some lane reads.
static bool follows_first_value(const struct first_values *values, const struct access *access,
                                const struct access_record *read, const struct wave_clocks *clocks,
                                struct heap_cursor *cursor) {
  EACH_BIT (lane, access->lanes & ~access->repeats) {
    struct first_write first = values->of_dword[access->offset[lane] / DWORD];
    struct clock_question question = {read->group, 0, first.wave, first.queue, first.number, 0, STEP_ISSUED};
    if (!first.number) continue;
    if (first.wave == read->wave ||
        (clocks->peers && epoch_answer(&epochs_of(clocks->peers)[first.wave], &question) & STEP_ISSUED) ||
        clock_answer(cursor, clocks->others, &question))
      return true;
  }
  return false;
}

void first_values_on_access(struct first_values *values, size_t lds_bytes, const struct access *access,
                            struct access_record *record, const struct wave_clocks *clocks,
                            struct heap_cursor *cursor) {
  make_room(values, lds_bytes);
  if (record->traits & (TRAIT_POLL | TRAIT_FLAG) && !follows_first_value(values, access, record, clocks, cursor))
    record->traits &= access->kind == ACCESS_LOAD ? TRAIT_READS : ~(TRAIT_POLL | TRAIT_FLAG);
  if (record->traits & TRAIT_FLAG && access->lowest != access->highest) record->traits |= TRAIT_SPREAD;
  if (access->kind != ACCESS_LOAD) note_write(values, access, record);
}
