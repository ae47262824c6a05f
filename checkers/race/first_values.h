// LDS starts as garbage, so a flag is of use only to a wave that is ordered after its first value. Until then a load
// that looks like a poll, or feeds a branch, is plain data: the barrier before it is missing.
#pragma once

#include "checkers/race/lds_phase.h"

struct first_values {
  struct first_write *of_dword;
  struct hull hull;
  u32 solid; // all the dwords below this have a first write
};

void first_values_clear(struct first_values *values);
// Makes the record that of plain data if it reads what may be garbage.
void first_values_on_access(struct first_values *values, size_t lds_bytes, const struct access *access,
                            struct access_record *record, const struct wave_clocks *clocks, struct heap_cursor *cursor);
void first_values_on_store(struct first_values *values, size_t lds_bytes, const struct patterned_access *store,
                           const u32 *numbers);
