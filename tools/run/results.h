// A launch's memory on some device, ours or a real one: how it starts, and what the report says of it afterwards.
#pragma once

#include "tools/launch/launch.h"
#include "tools/report/report.h"

// For each of the launch's buffers. The bytes are borrowed, and NULL for an empty buffer.
struct launch_memory {
  u64 *addresses;
  u8 **bytes;
};
struct launch_memory launch_memory_create(const struct launch *launch);
void launch_memory_free(struct launch_memory *memory);

// Both need every address. The bytes of a buffer that is no device variable must be zeros at first.
void launch_memory_fill(const struct launch_memory *memory, const struct launch *launch, u32 buffer);
bool launch_memory_arguments(const struct launch_memory *memory, const struct launch *launch, struct blob *arguments,
                             struct error *error);
bool check_variable_size(const struct buffer *buffer, u64 declared, struct error *error);

const u8 *view_bytes(const struct launch_memory *memory, struct buffer_view view);

// Sets the expectations and the output, and decides the outcome again.
bool report_expectations(struct report *report, const struct launch *launch, const struct launch_memory *memory,
                         struct error *error);

// The two parts that `diff` compares: the launch, and the buffers with each one's hash and, if asked, its bytes. The
// launch's pointers differ between devices, so those that are still in place are hashed as zeros.
void report_launch(struct report *report, const struct launch *launch);
bool report_buffers(struct report *report, const struct launch *launch, const struct launch_memory *memory,
                    bool with_bytes, struct error *error);
