// The record-replay engine. It only writes events down; all that it finds comes from replaying what it wrote.
// The device runs on one thread meanwhile, so the order of the records is the order of the calls.
#pragma once

#include "checkers/trace/format.h"

extern const struct checker recorder_checker;

// These take the checker's `self`.
void recorder_add_dispatch(void *self, const struct traced_dispatch *dispatch);
void recorder_dismiss(void *self, u64 first_group, u64 pair);
void recorder_end(void *self, u32 ending); // nothing is written to the trace afterwards
