// One launch with all that it needs: code, geometry, arguments and the memory that they reach. It holds no address,
// so it runs on any device, ours or a real one.
#pragma once

#include "loader/code_object.h"
#include "support/vec.h"
#include "tools/launch/array.h"

// Eight bytes, in the arguments or in a buffer, that are to hold an address in one of the launch's buffers.
struct pointer {
  u64 at;
  u32 buffer;
  i64 offset; // may lie outside the buffer
};
typedef VEC(struct pointer) pointer_list;

struct buffer {
  char *name;
  bool is_variable; // the code object's device variable of this name, not an allocation
  struct shape shape;
  struct fill fill;
  pointer_list pointers; // stored over the fill
};

// The part of a buffer from `offset` on, which is what an argument that points into its middle stands for.
struct buffer_view {
  u32 buffer;
  u64 offset;
};

struct expectation {
  struct buffer_view view;
  struct fill fill;
  f64 rtol, atol;
};

// Everything here is owned. Zero is each field's default.
struct launch {
  struct code_object *object;
  const struct kernel *kernel;
  u32 grid[3], block[3], cluster[3], last_block[3]; // as in struct consan_launch
  u32 global_offset[3], dimensions;
  u32 dynamic_lds, stack_bytes;
  // It is launched on each of so many GPUs, with the same buffers, and a 32-bit argument may get the number of each.
  u32 devices, rank_argument; // the second counts from 1

  struct blob arguments; // the explicit ones, at their offsets
  pointer_list pointers; // in the arguments
  VEC(struct buffer) buffers;
  VEC(struct expectation) expectations;
};

// Gives the launch its own copy of a code object in place of any that it had, and finds the kernel in it.
bool launch_set_code(struct launch *launch, const void *bytes, size_t size, const char *symbol, struct error *error);
// Takes the buffer's name, fill and pointers, and returns its index.
u32 launch_add_buffer(struct launch *launch, struct buffer buffer);
void launch_free(struct launch *launch);

// For memory copied from a live device, where `addresses[i]` is that of buffer i: each aligned 64-bit word that holds
// an address in a buffer, or just past its end, becomes a pointer, and is zeroed so that no address is stored.
void launch_find_pointers(struct launch *launch, const u64 *addresses);
void pointers_store(const pointer_list *pointers, const u64 *addresses, u8 *bytes);

// `selector` is an explicit argument's number or name, or a buffer's name.
bool launch_select(const struct launch *launch, const char *selector, struct buffer_view *view, struct error *error);
struct shape view_shape(const struct launch *launch, struct buffer_view view);

u64 explicit_argument_bytes(const struct kernel *kernel);
