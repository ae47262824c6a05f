// Where in the host's code something was queued, allocated or freed. The device knows a place by its number, its
// origin.
#pragma once

#include "tools/common/json.h"

// That of the current call: the one that a script has given, or else its call stack.
u64 place_of_call(void);
// `description` is a JSON object. "host" has its frames, and "arguments" a name and a tensor for each; other members
// go to the sites as they are.
u64 place_described(const char *description);
u64 place_of_stack(void *const *addresses, u32 count); // return addresses, innermost first

// Puts places in the stead of origins.
void places_resolve(json_t *findings);
