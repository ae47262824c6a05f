// The JSON file that Triton writes beside a code object.
#pragma once

#include "tools/common/json.h"
#include "tools/launch/launch.h"
#include "tools/options/options.h"

// Sets `metadata` to NULL where the code at `path` has none.
bool find_triton_metadata(const char *path, const struct launch *launch, const struct options *options,
                          json_t **metadata, struct error *error);

// The SPEC of an argument that Triton adds, for the caller to free; or NULL.
char *triton_argument(const struct launch *launch, const json_t *triton, u32 index);
