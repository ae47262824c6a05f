// What other GPUs can see. A write-back of system scope publishes every write of its own GPU that its wave knows to be
// visible to the device. The clock then holds a second leaf for each workgroup concerned, under another key.
#pragma once

#include "checkers/race/stream_order.h"

static inline u64 system_leaf_of(u64 group) { return group | 1ULL << 46; }

// Those leaves, for all that `known` has of the workgroups on one GPU.
const struct clock *published_to_system(struct heap_cursor *cursor, const struct clock *known,
                                        const struct work_list *works, u32 gpu);
