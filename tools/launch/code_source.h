// What `info`, `sites` and `inject` take for FILE: any file of code, or a saved launch, which holds one code object.
#pragma once

#include "tools/launch/code_file.h"
#include "tools/launch/launch.h"

struct code_source {
  struct code_file file;
  struct launch launch; // has no kernel unless the file is one
};

// Call code_source_close either way.
bool code_source_open(struct code_source *source, const char *path, struct error *error);
void code_source_close(struct code_source *source);
