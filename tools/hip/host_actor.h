// The host's own loads and stores in pinned, registered and managed memory, held against the work that is queued.
#pragma once

#include "tools/hip/runtime.h"

// For a side of a copy that has just been queued, and that the host does not wait for.
void host_actor_watch_copy(u64 address, u64 bytes, bool is_destination);
// For the buffers that a launch's arguments point into.
void host_actor_watch_launch(const struct consan_launch *launch);
// At the start of a call: shows the race detector what the host has done since the last.
void host_actor_catch_up(void);
// The device is about to run, and so to touch the watched bytes itself.
void host_actor_stop_watching(void);
