// The map of owners, sixteen bytes at a time.
#include "checkers/race/owners.h"

typedef i8 owner_run __attribute__((vector_size(16), aligned(1)));

enum { NOBODY, SEVERAL = -1 }; // otherwise 1 + the wave

static owner_run first_bytes(u32 count) {
  return (owner_run){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} < (i8)MIN(count, sizeof(owner_run));
}

void owners_mark(struct lds_owners *owners, const struct logged_access *logged, size_t lds_bytes) {
  if (!owners->of_byte) owners->of_byte = allocate(lds_bytes + sizeof(owner_run));
  hull_widen(&owners->hull, hull_of(logged));
  i8 *of_byte = owners->of_byte;
  i8 owner = (i8)(logged->record.traits & TRAIT_ASYNC ? SEVERAL : logged->record.wave + 1);
  EACH_LOGGED_RUN (run, logged)
    for (u32 at = logged_offset(logged, run.lane), end = at + run.count * logged->record.bytes; at < end;
         at += sizeof(owner_run)) {
      owner_run old = *(owner_run *)&of_byte[at];
      *(owner_run *)&of_byte[at] = old | (first_bytes(end - at) & (owner | ((old != NOBODY) & (old != owner))));
    }
}

bool owners_meet(const struct lds_owners *owners, const struct logged_access *logged, i32 but_wave) {
  if (!hulls_meet(owners->hull, hull_of(logged))) return false;
  owner_run foreign = {0};
  EACH_LOGGED_RUN (run, logged)
    for (u32 at = logged_offset(logged, run.lane), end = at + run.count * logged->record.bytes; at < end;
         at += sizeof(owner_run)) {
      owner_run there = *(const owner_run *)&owners->of_byte[at];
      foreign |= there & (there != (i8)(but_wave + 1)) & first_bytes(end - at);
    }
  u64 halves[2];
  memcpy(halves, &foreign, sizeof halves);
  return halves[0] | halves[1];
}

void owners_clear(struct lds_owners *owners) {
  if (owners->hull.end) memset(owners->of_byte + owners->hull.start, NOBODY, owners->hull.end - owners->hull.start);
  owners->hull = NOWHERE;
}
