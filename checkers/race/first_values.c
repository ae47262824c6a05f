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
}

static void note_write(struct first_values *values, const struct access *access, const struct access_record *write) {
  hull_widen(&values->hull, (struct hull){access->lowest, access->highest + access->bytes});
  EACH_RUN (run, access, access->repeats) {
    u32 start = access->offset[run.lane], end = start + run.count * access->bytes;
    for (u32 dword = start / DWORD; dword * DWORD < end; dword++)
      if (!values->of_dword[dword].number)
        values->of_dword[dword] = (struct first_write){write->number, write->wave, write->queue};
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
  if (!values->of_dword) values->of_dword = allocate((lds_bytes / DWORD + 1) * sizeof(struct first_write));
  if (record->traits & (TRAIT_POLL | TRAIT_FLAG) && !follows_first_value(values, access, record, clocks, cursor))
    record->traits &= access->kind == ACCESS_LOAD ? TRAIT_READS : ~(TRAIT_POLL | TRAIT_FLAG);
  if (record->traits & TRAIT_FLAG && access->lowest != access->highest) record->traits |= TRAIT_SPREAD;
  if (access->kind != ACCESS_LOAD) note_write(values, access, record);
}
