// Which wave's logged accesses cover each byte of LDS. Waves that fill a swizzled tile together have hulls that meet
// and bytes that do not; this tells the two apart at a fraction of the exact shadow's cost. It is filled on demand.
#include "checkers/race/race.h"

typedef i8 owner_run __attribute__((vector_size(16), aligned(1)));

enum { NOBODY, SEVERAL = -1 }; // otherwise 1 + the wave

static owner_run first_bytes(u32 count) {
  return (owner_run){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} < (i8)MIN(count, sizeof(owner_run));
}

static void mark(i8 *owners, const struct quiet_access *quiet) {
  i8 owner = (i8)(quiet->record.traits & TRAIT_ASYNC ? SEVERAL : quiet->record.wave + 1);
  EACH_QUIET_RUN (run, quiet)
    for (u32 at = quiet_offset(quiet, run.lane), end = at + run.count * quiet->record.bytes; at < end;
         at += sizeof(owner_run)) {
      owner_run old = *(owner_run *)&owners[at];
      *(owner_run *)&owners[at] = old | (first_bytes(end - at) & (owner | ((old != NOBODY) & (old != owner))));
    }
}

static void catch_up(struct race_group *group, u32 kind) {
  struct race_lds *lds = &group->lds;
  if (!lds->owners[kind]) lds->owners[kind] = allocate(lds->shadow.line_count * LINE_BYTES + sizeof(owner_run));
  hull_widen(&lds->owned[kind], lds->logged[kind]);
  EACH_BIT (wave, lds->logging_waves)
    for (struct quiet_log *log = &group->waves[wave].logs[kind]; log->marked < log->accesses.count;
         lds->cost += sizeof(struct quiet_access))
      mark(lds->owners[kind], log->accesses.items[log->marked++]);
}

bool owners_meet(struct race_group *group, u32 kind, const struct access *access, i32 but_wave) {
  catch_up(group, kind);
  const i8 *owners = group->lds.owners[kind];
  owner_run foreign = {0};
  EACH_RUN (run, access, access->repeats)
    for (u32 at = access->offset[run.lane], end = at + run.count * access->bytes; at < end; at += sizeof(owner_run)) {
      owner_run there = *(const owner_run *)&owners[at];
      foreign |= there & (there != (i8)(but_wave + 1)) & first_bytes(end - at);
    }
  u64 halves[2];
  memcpy(halves, &foreign, sizeof halves);
  return halves[0] | halves[1];
}

void owners_clear(struct race_group *group, u32 kind) {
  struct hull *owned = &group->lds.owned[kind];
  if (!owned->end) return;
  memset(group->lds.owners[kind] + owned->start, NOBODY, owned->end - owned->start);
  *owned = NOWHERE;
  EACH_BIT (wave, group->lds.logging_waves) group->waves[wave].logs[kind].marked = 0;
}
