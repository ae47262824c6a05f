// Which wave's logged accesses cover each byte of LDS. Waves that fill a swizzled tile together have hulls that meet
// and bytes that do not; this tells the two apart at a fraction of the exact shadow's cost. It is filled on demand.
#pragma once

#include "checkers/race/lds_log.h"

struct lds_owners {
  i8 *of_byte;
  struct hull hull;
};

void owners_mark(struct lds_owners *owners, const struct logged_access *logged, size_t lds_bytes);
// Whether the access shares a byte with a marked one, but for one wave's own; -1 is none.
bool owners_meet(const struct lds_owners *owners, const struct logged_access *logged, i32 but_wave);
void owners_clear(struct lds_owners *owners);
