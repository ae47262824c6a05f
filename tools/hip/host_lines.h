// Source lines of this process's own code.
#pragma once

#include "tools/common/json.h"

// The frames behind return addresses, inlined ones too, from the first outside this library up to `main`.
json_t *host_frames(void *const *addresses, u32 count);
