// What is known of a kernel's explicit arguments, from its metadata or else from its demangled name.
#pragma once

#include "loader/code_object.h"
#include "tools/launch/element.h"

enum argument_class { ARGUMENT_VALUE, ARGUMENT_BUFFER, ARGUMENT_LDS, ARGUMENT_OTHER };
enum argument_class argument_class_of(const struct kernel_argument *argument);

// The type of a value, or of what a pointer points at; NULL if it is unknown or none of ours.
const struct element_type *argument_element_type(const struct kernel *kernel, u32 index);

// The caller frees these two.
char *argument_text(const struct kernel *kernel, u32 index);          // "float* y", "buffer", "4-byte value n"
char *short_kernel_name(const char *plain_name, bool with_templates); // "void a::b<int>(int*)" is "a::b<int>" or "a::b"

// Adds the signature to the message that a callee left.
bool fail_with_signature(const struct kernel *kernel, struct error *error);
