// Source lines of this process's own code.
#pragma once

#include "tools/report/model.h"

// The frames behind return addresses, inlined ones too, from the first outside this library up to `main`.
frame_list host_frames(struct arena *arena, void *const *addresses, u32 count);
