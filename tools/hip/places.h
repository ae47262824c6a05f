// Where in the host's code something was queued, allocated or freed. The device knows a place by its number, its
// origin.
#pragma once

#include "tools/report/from_device.h"

// That of the current call: the one that a script has given, or else its call stack.
u64 place_of_call(void);
// `description` is a struct host_place, as JSON.
u64 place_described(const char *description);
u64 place_of_stack(void *const *addresses, u32 count); // return addresses, innermost first

const struct host_place *place_at(u64 origin); // which lasts until the next new place
