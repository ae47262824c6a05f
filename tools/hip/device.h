// The devices that a program sees, which are all alike.
#pragma once

#include "tools/hip/runtime.h"

#define DEVICE_MEMORY_BYTES (64ULL << 30) // host memory is spent only on pages that are touched
enum { MAX_BLOCK = 1024, PITCH_ALIGNMENT = 256, DEFAULT_STACK_BYTES = 1024 };

// --target, or else one that the program holds code for.
const struct target *runtime_target(void);
// Whether the program was linked with libamdhip64.so.5, whose numbers for kinds of memory differ.
bool is_hip_5(void);
