// Launch files: a launch as one JSON document that runs on another machine. docs/reference.md has the format.
#pragma once

#include "tools/common/json.h"
#include "tools/launch/launch.h"

json_t *launch_to_json(const struct launch *launch, struct error *error);
bool launch_save(const struct launch *launch, const char *path, struct error *error);

// On failure both leave `launch` empty.
bool launch_from_json(struct launch *launch, const json_t *document, struct error *error);
bool launch_load(struct launch *launch, const char *path, struct error *error);
