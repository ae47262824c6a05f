// LDS starts as garbage, so a flag is of use only to a wave that is ordered after its first value. Until then a load
// that looks like a poll, or feeds a branch, is plain data: the barrier before it is missing.
#include "checkers/race/race.h"

enum { DWORD = 4, MOST_NUMBER = (1 << 23) - 1 };

struct first_write {
  u32 exists : 1, wave : 5, queue : 3;
  u32 number : 23; // a later one counts as this early
};

static size_t table_bytes(const struct race_lds *lds) {
  return (lds->shadow.line_count + 1) * (LINE_BYTES / DWORD) * sizeof(struct first_write);
}

void first_values_clear(struct race_lds *lds) {
  struct hull *hull = &lds->with_values;
  if (hull->end)
    memset(&lds->first_writes[hull->start / DWORD], 0,
           (divide_up(hull->end, DWORD) - hull->start / DWORD) * sizeof(struct first_write));
  *hull = NOWHERE;
}

static void note_write(struct race_lds *lds, const struct access *access, const struct record *write) {
  if (!lds->first_writes) lds->first_writes = allocate(table_bytes(lds));
  hull_widen(&lds->with_values, (struct hull){access->lowest, access->highest + access->bytes});
  struct first_write first = {true, write->wave, write->queue, MIN(write->number, MOST_NUMBER)};
  EACH_RUN (run, access, access->repeats) {
    u32 start = access->offset[run.lane], end = start + run.count * access->bytes;
    for (u32 dword = start / DWORD; dword * DWORD < end; dword++)
      if (!lds->first_writes[dword].exists) lds->first_writes[dword] = first;
  }
}

// Whether the wave knows of the first write to what some lane reads.
static bool follows_first_value(const struct race_lds *lds, const struct access *access, u32 wave,
                                const struct knowledge *known) {
  EACH_BIT (lane, lds->first_writes ? access->lanes : 0) {
    struct first_write first = lds->first_writes[access->offset[lane] / DWORD];
    if (!first.exists) continue;
    if (first.wave == wave) return true;
    if (known->peers && frontiers_of(known->peers)[first.wave].issued[first.queue] >= first.number) return true;
  }
  return false;
}

void first_values_on_access(struct race_group *group, const struct access *access, struct record *record) {
  if (record->traits & (TRAIT_POLL | TRAIT_FLAG) &&
      !follows_first_value(&group->lds, access, record->wave, &group->waves[record->wave].known))
    record->traits &= access->kind == ACCESS_LOAD ? TRAIT_READS : ~(TRAIT_POLL | TRAIT_FLAG);
  if (record->traits & TRAIT_FLAG && access->lowest != access->highest) record->traits |= TRAIT_SPREAD;
  if (access->kind != ACCESS_LOAD) note_write(&group->lds, access, record);
}
