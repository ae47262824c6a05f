// The program's device code: what its start-up registers, and what it loads as modules.
#pragma once

#include "tools/hip/runtime.h"
#include "tools/report/model.h"

// A code object on the device. It stays there to the end, since findings name it.
struct module {
  struct code_object *object;
  struct consan_module *loaded;
  struct map functions; // by index in the object
};

struct hip_function {
  const struct module *module;
  const struct kernel *kernel;
  struct consan_kernel *loaded;
  void *handle;
  bool is_selected; // by --kernel, or there is none
};

// One that we emulate and the program holds, or NULL.
const struct target *registered_target(void);

// By the address of its host stub, or by a hipFunction_t. Its code is loaded now if it was not. NULL if unknown.
const struct hip_function *find_function_on(const void *stub_or_handle, u32 gpu);
static inline const struct hip_function *find_function(const void *stub_or_handle) {
  return find_function_on(stub_or_handle, caller.gpu);
}
// By the address of its host shadow.
hip_status find_symbol(const void *shadow, u64 *address, u64 *bytes);

// For the HTML page.
void add_module_listings(struct report *report);

// Before each launch.
void load_managed_variables(void);

// kernels.c
u32 function_occupancy(const struct hip_function *function, u64 block, u64 lds); // workgroups in one compute unit
u64 dynamic_lds_room(const struct hip_function *function);

// capture.c: saves a launch that is about to be queued, if the options ask for it.
void capture_launch(const struct hip_function *function, const struct consan_launch *launch, u32 stream);
